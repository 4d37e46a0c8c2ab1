"""The model card's figures, as lines of text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pipelines.catalogue.ct import RATIOS
from pipelines.ct.bone_angles import ANGLES
from pipelines.ct.models import CtModels
from pipelines.ct.pipeline import measure_ct
from pipelines.findings import Muscle, Thresholds
from training.ct.cases import Shoulder, with_volumes
from training.ct.evaluation.labels import Row, compare_section, compare_whole_muscles, finding_for
from training.ct.evaluation.trials import Trial
from training.statistics import regression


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
    every_angle = {**models.landmarker.settings, "angles": [row.key for row in ANGLES]}
    models = replace(models, landmarker=replace(models.landmarker, settings=every_angle))
    rows: dict[str, list[Row]] = defaultdict(list)
    for volume, group in with_volumes(shoulders, images):
        findings = measure_ct(volume, models, Thresholds())
        for shoulder in group:
            finding, trial = finding_for(shoulder, findings), Trial(shoulder, volume, models, rng)
            rows["all"].append(compare_section(shoulder, finding))
            rows["whole"] += compare_whole_muscles(shoulder, finding, volume) if finding else []
            if shoulder.case in arms_down:
                rows["down"].append(rows["all"][-1])
            if repeats:
                rows["reshaped"] += trial.reshaped(repeats // 4)
            if repeats and shoulder.case in arms_down:
                rows["diseased"] += trial.diseased(repeats)
                rows["rescanned"] += trial.rescanned()
    yield from section_lines("Real scans", rows["all"])
    yield from section_lines("Real scans, arms down", rows["down"])
    healthy = [value for row in rows["down"] for value in row.get("degeneration", {}).values()]
    yield f"  degeneration: median {np.median(healthy):.3f}, most {max(healthy):.3f} (n = {len(healthy)})"
    yield from _whole_muscle_lines(rows["whole"])
    if repeats:
        yield from _disease_lines(rows["diseased"])
        yield from _rescan_lines(rows["rescanned"])
        yield from _angle_lines(rows["reshaped"])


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
        outlined = [score for score in scores if score is not None]
        yield f"  Dice, {name}: {np.mean(outlined):.3f} (n = {len(outlined)}, {scores.count(None)} declined)"


def _whole_muscle_lines(rows: Sequence[Row]) -> Iterator[str]:
    yield "Real scans, 3D muscles on the further labelled sections"
    for muscle, group in _grouped(rows, "muscle"):
        dice, errors = (np.array([row[key] for row in group]) for key in ("dice", "area_error"))
        area = f"{errors.min():+.0%} to {errors.max():+.0%}"
        yield f"  {muscle}: Dice {dice.mean():.2f}, area {area} (n = {len(group)})"


def _disease_lines(rows: Sequence[Row]) -> Iterator[str]:
    measured = [row for row in rows if "measured" in row]
    dice = np.mean([row["dice"] for row in rows if row["dice"] is not None])
    yield f"Simulated disease, arms down: {len(measured)} of {len(rows)} with ratios; Dice {dice:.3f}"
    true, ours, margins = (
        np.array([row[key] for row in measured]).T for key in ("true", "measured", "margins")
    )
    for ratio, x, y, margin in zip(RATIOS, true, ours, margins, strict=True):
        slope, _, r2 = regression(x, y)
        errors = np.abs(y - x)
        yield (
            f"  {ratio.key} (true up to {x.max():.2f}): R² {r2:.3f}, slope {slope:.2f}, "
            f"MAE {errors.mean():.3f}, margin {margin.mean():.3f}, covered {(errors <= margin).mean():.0%}"
        )


def _rescan_lines(rows: Sequence[Row]) -> Iterator[str]:
    yield "Simulated rescans, arms down: change in degeneration"
    for name, group in _grouped(rows, "state", "rescan"):
        changes = np.array([row["change"] for row in group if "change" in row])
        spread = f"median {np.median(changes):.3f}, most {changes.max():.3f}; " if len(changes) else ""
        covered = sum(row.get("covered", False) for row in group)
        within = f"{(changes <= 0.03).sum()} of {len(changes)} within 0.03, {covered} within the margin"
        yield f"  {name}: {spread}{within}, {len(group) - len(changes)} declined"


def _angle_lines(rows: Sequence[Row]) -> Iterator[str]:
    yield "Bone angles in degrees, against labelled landmarks"
    for name, group in _grouped(rows, "angle", "shape"):
        x, y = (
            np.array([(row["true"], row["measured"]) for row in group if row["measured"] is not None])
            .reshape(-1, 2)
            .T
        )
        errors = np.abs(y - x)
        spread = (
            f"MAE {errors.mean():.1f}, most {errors.max():.1f}, slope {regression(x, y)[0]:.2f} "
            if len(x)
            else ""
        )
        yield f"  {name}: {spread}(n = {len(x)}, {len(group) - len(x)} declined)"
