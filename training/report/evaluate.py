"""What `shoulder-train evaluate` does."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path

from rich.progress import track

from pipelines.errors import InputError
from pipelines.findings import SOFTWARE_NAME, SOFTWARE_VERSION, ModelId, Thresholds
from pipelines.models import Models
from training.recipes.card import CURVES
from training.recipes.run import FOLDS, unseen_by
from training.report import page, tables
from training.report.ct import ct_scores, score_scan
from training.report.radiograph import radiograph_scores, score_radiograph
from training.report.rows import case_table
from training.report.scores import SHIPPED, TRAINED, Scores
from training.report.stated import score_stated, stated_scores
from training.sets.cases import Case, write_private


def _rounds(
    cases: Sequence[Case], folder: Path | None, cross_validate: bool
) -> Iterator[tuple[Path | None, list[Case]]]:
    """Each folder of models, with the cases that it may be judged on."""
    if folder is None and not cross_validate:
        yield None, list(cases)
    elif folder and not cross_validate:
        yield folder, unseen_by(folder, cases)
    elif folder and (folder / FOLDS).is_dir():
        left = {case for case in cases if not case.held_out}
        for fold in sorted((folder / FOLDS).iterdir()):
            yield fold, (own := [case for case in unseen_by(fold, cases) if case in left])
            left -= set(own)
    else:
        raise InputError("--cross-validate needs --models, from a recipe with more than one fold.")


def _score(
    cases: Sequence[Case],
    shipped: Models,
    trained: Models,
    scores: Mapping[str, Scores],
    thresholds: Thresholds,
) -> None:
    scans = [list(group) for _, group in itertools.groupby(cases, lambda case: case.fingerprint)]
    for group in track(scans, "Measuring", transient=True):
        kind = group[0].kind
        changed = getattr(trained, kind).ids != getattr(shipped, kind).ids
        candidates = {SHIPPED: shipped} | ({TRAINED: trained} if changed else {})
        if kind == "ct":
            findings = score_scan(group, candidates, scores[kind], thresholds)
        else:
            findings = score_radiograph(group[0], candidates, scores[kind])
        for case in group:
            score_stated(case, findings, scores["stated"])


def evaluate_set(
    cases: Sequence[Case], folder: Path | None, cross_validate: bool, out: Path, thresholds: Thresholds
) -> list[tables.ReportTable]:
    """Write the report, and return its main tables. No model is judged on a patient that it learnt from."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: The report’s name must end in .html.")
    out.parent.mkdir(parents=True, exist_ok=True)
    shipped = Models.load()
    scores = {"ct": ct_scores(thresholds), "radiograph": radiograph_scores(), "stated": stated_scores()}
    judged: list[Case] = []
    versions: dict[ModelId, None] = {}
    for models, own in _rounds(cases, folder, cross_validate):
        trained = Models.load(models) if models else shipped
        versions |= dict.fromkeys(model for model in trained.ids if model not in shipped.ids)
        _score(own, shipped, trained, scores, thresholds)
        judged += own
    if not judged:
        raise InputError(
            "These models learnt from every patient in the set. Hold some out, or cross-validate."
        )
    patients = {case.patient for case in judged}
    facts = {
        "Cases": f"{len(judged)} of the set’s {len(cases)}. Patients: {len(patients)}",
        "Chosen": _choice(folder, cross_validate),
        SHIPPED: ", ".join(f"{model.name} {model.version}" for model in shipped.ids),
        TRAINED: ", ".join(f"{model.name} {model.version}" for model in versions) or "none",
        "Made": f"{date.today()} by {SOFTWARE_NAME} {SOFTWARE_VERSION}. For research use only.",
    }
    filled = [each for each in scores.values() if each.rows or each.views]
    chapters = [(each.title, each.method, list(page.parts_of(each))) for each in filled]
    if curves := sorted(folder.glob(f"*/{CURVES}")) if folder else []:
        part = page.Part(
            "Learning curves", figures=[(path.parent.name, path.read_bytes()) for path in curves]
        )
        chapters.append(("Training", "Both losses are taken on augmented samples.", [part]))
    write_private(out, page.render(facts, chapters))
    write_private(table_path(out), "\ufeff" + case_table(judged, filled))
    return [
        table
        for each in filled
        for table in page.gains(each)
        or [tables.error_table(each, first) for first in each.scored(each.errors)[:1]]
    ]


def table_path(report: Path) -> Path:
    """Not the report's own name, which may well be that of the list of labels."""
    return report.with_name(f"{report.stem}-cases.csv")


def _choice(folder: Path | None, cross_validate: bool) -> str:
    if cross_validate:
        return "The training cases, each measured by the fold that left its patient out"
    return "The patients that the trained models did not learn from" if folder else "All of them"
