"""The model card's figures, as lines of text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from pipelines.catalogue.ct import DEGENERATION, FAT_FRACTION, FAT_FRACTION_3D
from pipelines.ct.models import CtModels
from pipelines.ct.pipeline import measure_ct
from pipelines.findings import Muscle, Thresholds
from training.ct.cases import Shoulder, with_volumes
from training.ct.evaluation.labels import Row, compare_section, compare_whole_muscles, finding_for
from training.ct.evaluation.trials import Comparison, Trial
from training.statistics import regression

_HEALTHY, _READ = "Real scans, arms down, against zero", (DEGENERATION, FAT_FRACTION, FAT_FRACTION_3D)


def score_sections(shoulders: Sequence[Shoulder], images: Path, models: CtModels) -> list[Row]:
    rows = []
    for volume, group in with_volumes(shoulders, images):
        findings = measure_ct(volume, models, Thresholds())
        rows += [compare_section(shoulder, finding_for(shoulder, findings)) for shoulder in group]
    return rows


def evaluate(
    shoulders: Sequence[Shoulder], arms_down: set[str], images: Path, models: CtModels, repeats: int
) -> Iterator[str]:
    """With no `repeats`, only the real scans are scored."""
    rng = np.random.default_rng(0)
    rows: dict[str, list[Row]] = defaultdict(list)
    simulated: dict[str, list[Comparison]] = defaultdict(list)
    postures: dict[str, Counter[str]] = defaultdict(Counter)
    for volume, group in with_volumes(shoulders, images):
        findings = measure_ct(volume, models, Thresholds())
        for shoulder in group:
            finding, trial = finding_for(shoulder, findings), Trial(shoulder, volume, models, rng)
            is_down = shoulder.case in arms_down
            rows["all"].append(compare_section(shoulder, finding))
            rows["whole"] += compare_whole_muscles(shoulder, finding, volume) if finding else []
            if is_down:
                rows["down"].append(rows["all"][-1])
                values = finding.values if finding else ()
                simulated[_HEALTHY] += [
                    Comparison("", 0, each) for each in values if each.measurement in _READ
                ]
            if repeats:
                postures["down" if is_down else "raised"].update(
                    str(arm or "declined") for arm in trial.postures()
                )
            if repeats and is_down:
                simulated["Simulated disease"] += trial.diseased(repeats)
                simulated["Simulated diffuse and marbled fat"] += trial.fatty()
                simulated["Simulated marbling, against thin slices"] += trial.marbled(repeats // 2)
                simulated["Simulated rescans, against the first scan"] += trial.rescanned()
                simulated["Simulated joints, against the plain scan"] += trial.with_joints()
    yield from section_lines("Real scans", rows["all"])
    yield from section_lines("Real scans, arms down", rows["down"])
    yield from _whole_muscle_lines(rows["whole"])
    for title, comparisons in simulated.items():
        yield from _comparison_lines(title, comparisons)
    for posture, counts in postures.items():
        yield f"Arms {posture}, cut above the shaft: {dict(counts)}"


def _grouped(rows: Iterable[Row], *keys: str) -> Iterable[tuple[str, list[Row]]]:
    groups = defaultdict(list)
    for row in rows:
        groups[", ".join(str(row[key]) for key in keys)].append(row)
    return groups.items()


def section_lines(title: str, rows: Sequence[Row]) -> Iterator[str]:
    found = [row for row in rows if row["found"]]
    yield f"{title}: {len(found)} of {len(rows)} shoulders measured on the labelled side"
    if not found:
        return
    for key, unit in (("along_mm", "mm along the axis"), ("direction_deg", "degrees in direction")):
        errors = [row[key] for row in found]
        yield f"  section, {unit}: median {np.median(errors):.1f}, most {max(errors):.1f}"
    for name, muscles in [("all muscles", list(Muscle)), *((muscle.label, [muscle]) for muscle in Muscle)]:
        scores = [row["dice"][muscle] for row in found for muscle in muscles if muscle in row["dice"]]
        if outlined := [score for score in scores if score is not None]:
            counts = f"n = {len(outlined)}, {scores.count(None)} declined"
            yield f"  Dice, {name}: {np.mean(outlined):.3f} ({counts})"
        elif scores:
            yield f"  Dice, {name}: all {len(scores)} declined"


def _whole_muscle_lines(rows: Sequence[Row]) -> Iterator[str]:
    yield "Real scans, 3D muscles on the further labelled sections"
    for muscle, group in _grouped(rows, "muscle"):
        dice, errors = (np.array([row[key] for row in group]) for key in ("dice", "area_error"))
        area = f"{errors.min():+.0%} to {errors.max():+.0%}"
        yield f"  {muscle}: Dice {dice.mean():.2f}, area {area} (n = {len(group)})"


def _comparison_lines(title: str, comparisons: Sequence[Comparison]) -> Iterator[str]:
    yield title
    for row in dict.fromkeys(each.value.measurement for each in comparisons):
        group = [each for each in comparisons if each.value.measurement is row]
        yield f"  {row.label}: {_agreement(group)}"
        if len(conditions := dict.fromkeys(each.condition for each in group)) > 1:
            for name in conditions:
                yield f"    {name}: {_agreement([each for each in group if each.condition == name])}"


def _agreement(comparisons: Sequence[Comparison]) -> str:
    given = [each for each in comparisons if each.value.number is not None]
    counts = f"n = {len(given)}, {len(comparisons) - len(given)} declined"
    if not given:
        return counts
    true, ours, errors, margins = np.array(
        [(each.true, each.value.number, each.error, each.value.uncertainty or 0) for each in given]
    ).T
    slope, _, r2 = regression(true, ours) if np.ptp(true) else (np.nan, 0, np.nan)
    return (
        f"{counts}; MAE {errors.mean():.3f}, most {errors.max():.3f}, {(errors <= 0.05).sum()} within 0.05; "
        f"R² {r2:.3f}, slope {slope:.2f}; "
        f"margin {margins.mean():.3f}, covered {(errors <= margins).mean():.0%}"
    )
