"""What the networks make of an image, and lines of text on many. Brackets hold 95% bootstrap intervals."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pipelines.catalogue.measurement import Measurement
from pipelines.catalogue.radiograph import (
    ACROMIOHUMERAL_DISTANCE,
    CSA,
    PROJECTED_ACROMION_INDEX,
    PROJECTED_CSA,
)
from pipelines.findings import Finding, Points, Value
from pipelines.images import Radiograph
from pipelines.radiograph.crops import apply
from pipelines.radiograph.geometry import glenoid_height
from pipelines.radiograph.landmarks import JointPrediction
from pipelines.radiograph.networks import RadiographModels, examine
from pipelines.radiograph.pipeline import judge
from training.radiograph.evaluation.projections import measures
from training.statistics import bootstrap


@dataclass(frozen=True, eq=False)
class Examination:
    """The clearest joint of one image. `landmarks_px` are from before any declining, or NaN."""

    finding: Finding
    joint: JointPrediction | None
    landmarks_px: Points

    @staticmethod
    def on(image: Radiograph, models: RadiographModels) -> "Examination":
        seen, joints = examine(image, models)
        finding = next(judge(image, seen, joints, models)).finding
        if not joints:
            return Examination(finding, None, np.full((4, 2), np.nan))
        return Examination(finding, joints[0], apply(seen.to_stored, joints[0].landmarks_px))

    def given(self, row: Measurement) -> Value | None:
        return next((v for v in self.finding.values if v.measurement == row and v.number is not None), None)


def figure(values: ArrayLike, statistic: Callable = np.mean, digits: int = 2) -> str:
    rows = np.asarray(values)
    if not len(rows):
        return "none"
    low, high = bootstrap(lambda drawn: statistic(rows[drawn]), range(len(rows)))
    return f"{statistic(rows):.{digits}f} [{low:.{digits}f}, {high:.{digits}f}]"


def landmark_errors(name: str, exams: Sequence[Examination], true: Sequence[Points]) -> str:
    pairs = [(exam.landmarks_px, points) for exam, points in zip(exams, true, strict=True)]
    distances = np.array([100 * np.linalg.norm(a - b, axis=1) / glenoid_height(b) for a, b in pairs])
    errors = np.abs([measures(a) - measures(b) for a, b in pairs if np.isfinite(a).all()]).reshape(-1, 2)
    return (
        f"{name}, n = {len(pairs)}, {len(pairs) - len(errors)} not found: median landmark error "
        f"{figure(np.nan_to_num(distances, nan=1000), np.median, 1)}% of the glenoid's height, "
        f"CSA MAE {figure(errors[:, 0])}°, AI MAE {figure(errors[:, 1], digits=3)}"
    )


def value_errors(row: Measurement, exams: Sequence[Examination], true: Sequence[float]) -> str:
    """Of the values that are given, with their intervals."""
    values = [(exam.given(row), number) for exam, number in zip(exams, true, strict=True)]
    errors, margins = np.reshape(
        [(v.number - t, v.uncertainty) for v, t in values if v and v.number], (-1, 2)
    ).T
    digits = max(2, row.decimals + 1)
    return (
        f"{row.label} given for {len(errors)} of {len(exams)}: MAE {figure(np.abs(errors), digits=digits)}, "
        f"bias {figure(errors, digits=digits)}, within its interval in {np.sum(np.abs(errors) <= margins)}, "
        f"median half-width {figure(margins, np.median, digits)}"
    )


def shares(name: str, exams: Sequence[Examination]) -> str:
    """How many images get each number, and why the others are declined."""
    rows = (CSA, PROJECTED_CSA, PROJECTED_ACROMION_INDEX, ACROMIOHUMERAL_DISTANCE)
    counts = ", ".join(f"{row.key} {sum(bool(exam.given(row)) for exam in exams)}" for row in rows)
    declined = Counter(t.finding.reason.code for t in exams if t.finding.reason and not t.finding.values)
    return f"{name}, n = {len(exams)}: {counts}; declined {dict(declined)}"
