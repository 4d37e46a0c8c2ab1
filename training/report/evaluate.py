"""What `shoulder-train evaluate` does."""

import inspect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from heapq import nlargest
from pathlib import Path

import numpy as np

from pipelines.errors import InputError
from pipelines.findings import SOFTWARE_NAME, SOFTWARE_VERSION, ModelId, Thresholds
from pipelines.models import Models
from pipelines.networks.store import store_verdict
from training.ct.evaluation.trials import SIMULATIONS as ON_CT
from training.radiograph.evaluation.simulated import SIMULATIONS as ON_RADIOGRAPHS
from training.recipes.card import CURVES
from training.report import page, tables
from training.report.intervals import refit_intervals
from training.report.scores import (
    CT,
    DECIDES,
    RADIOGRAPHS,
    SHIPPED,
    TRAINED,
    Bench,
    Overlay,
    Score,
    as_served,
    grouped,
)
from training.report.scoring import score_cases
from training.report.verdict import FEWEST_PATIENTS, Verdict, judge, overall_verdict
from training.sets.cases import Case, write_private
from training.sets.splits import FOLDS, unseen_by

SIMULATIONS = ON_CT | ON_RADIOGRAPHS
_WORST = 8
_NO_LABELS = "The set has no label of what it decides."


@dataclass
class Evaluation:
    """Of the shipped models, and of those in `folder`. No trained model is judged on a patient that it learnt
    from. `data` is the project's data folder, if the cases come from it."""

    cases: Sequence[Case]
    data: Path | None
    folder: Path | None
    cross_validate: bool
    thresholds: Thresholds
    shipped: Models = field(default_factory=Models.load)
    judged: list[Case] = field(default_factory=list)
    trained: dict[ModelId, None] = field(default_factory=dict)
    scores: list[Score] = field(default_factory=list)
    worst: dict[str, list[Overlay]] = field(default_factory=lambda: defaultdict(list))

    def _rounds(self) -> Iterator[tuple[Path | None, list[Case]]]:
        """Each folder of models, with the cases that it may be judged on."""
        if not self.cross_validate:
            # The shipped models have learnt from the project's other cases.
            cases = unseen_by(self.folder, self.cases) if self.folder else self.cases
            yield self.folder, [case for case in cases if case.held_out or not self.data]
        elif self.folder and (self.folder / FOLDS).is_dir():
            left = {case for case in self.cases if not case.held_out}
            for fold in sorted((self.folder / FOLDS).glob("[0-9]*")):
                yield fold, (own := [case for case in unseen_by(fold, self.cases) if case in left])
                left -= set(own)
        else:
            raise InputError("--cross-validate needs --models, from a recipe with more than one fold.")

    def measure(self) -> None:
        for folder, cases in self._rounds():
            trained = Models.load(folder) if folder else self.shipped
            self.trained |= dict.fromkeys(model for model in trained.ids if model not in self.shipped.ids)
            for kind, chapter in (("ct", CT), ("radiograph", RADIOGRAPHS)):
                changed = getattr(trained, kind).ids != getattr(self.shipped, kind).ids
                own = [case for case in cases if case.kind == kind and (changed or not self.cross_validate)]
                candidates = {SHIPPED: self.shipped} | ({TRAINED: trained} if changed else {})
                self.judged += own
                for each in score_cases(own, candidates, self.thresholds):
                    if isinstance(each, Score):
                        self.scores.append(each)
                    else:
                        shown = [*self.worst[chapter], each]
                        self.worst[chapter] = nlargest(_WORST, shown, key=lambda one: one.badness)
        if not self.judged:
            raise InputError(
                "These models learnt from every patient in the set. Hold some out, or cross-validate."
            )

    def simulate(self, name: str, repeats: int, seed: int) -> None:
        """With the trained models, if there are any."""
        assert self.data
        reader, models = (TRAINED, Models.load(self.folder)) if self.folder else (SHIPPED, self.shipped)
        rng = np.random.default_rng(seed)
        self.scores += SIMULATIONS[name](
            Bench(name, as_served(reader), models, self.cases, self.data, repeats, rng)
        )

    @property
    def _folders(self) -> list[Path]:
        """Of the trained models."""
        names = {model.name for model in self.trained}
        return [self.folder / name for name in DECIDES if self.folder and name in names]

    def calibrate(self, seed: int) -> list[str]:
        return [line for model in self._folders for line in refit_intervals(model, self.scores, seed)]

    def verdicts(self) -> dict[str, str]:
        """Each trained model's, and last that of them all. One from enough held-out patients is stored."""
        verdicts = {model: judge(model.name, self.scores) for model in self._folders}
        lines = {
            model.name: f"{verdict} {self._store(model, verdict)}" if verdict else _NO_LABELS
            for model, verdict in verdicts.items()
        }
        words = [verdict.word for verdict in verdicts.values() if verdict]
        return lines | {"Verdict": overall_verdict(words)} if self.folder else {}

    def _store(self, model: Path, verdict: Verdict) -> str:
        """Says whether the verdict is stored. A folder that cannot be written to must not cost the report."""
        if self.cross_validate or verdict.patients < FEWEST_PATIENTS:
            return f"It is not stored, which takes {FEWEST_PATIENTS} held-out patients."
        try:
            store_verdict(model, verdict.word, verdict.patients)
        except OSError as error:
            return f"It cannot be stored in {model}: {error.strerror}."
        return "It is stored with the model."

    def write(self, out: Path, verdicts: dict[str, str]) -> None:
        patients = {case.patient for case in self.judged}
        facts = {
            **verdicts,
            "Cases": f"{len(self.judged)} of the set’s {len(self.cases)}. Patients: {len(patients)}",
            "Chosen": self._choice,
            SHIPPED: ", ".join(f"{model.name} {model.version}" for model in self.shipped.ids),
            TRAINED: ", ".join(f"{model.name} {model.version}" for model in self.trained) or "none",
            "Made": f"{date.today()} by {SOFTWARE_NAME} {SOFTWARE_VERSION}. For research use only.",
        }
        methods = page.methods(self.thresholds) | {
            name: inspect.getdoc(each) or "" for name, each in SIMULATIONS.items()
        }
        chapters = [
            (title, methods[title], list(page.parts_of(own, self.worst[title])))
            for title, own in grouped(self.scores, lambda each: each.chapter).items()
        ]
        if curves := sorted(self.folder.glob(f"*/{CURVES}")) if self.folder else []:
            plots = [(path.parent.name, path.read_bytes()) for path in curves]
            part = page.Part("Learning curves", figures=plots)
            chapters.append(("Training", "Both losses are taken on augmented samples.", [part]))
        write_private(out, page.render(facts, chapters))
        write_private(table_path(out), "\ufeff" + tables.case_table(self.judged, self.scores))

    @property
    def _choice(self) -> str:
        if self.cross_validate:
            return "The training cases, each measured by the fold that left its patient out"
        return (
            "The patients that the models did not learn from" if self.folder or self.data else "All of them"
        )


def table_path(report: Path) -> Path:
    """Not the report's own name, which may well be that of the list of labels."""
    return report.with_name(f"{report.stem}-cases.csv")
