"""The model card's figures, as lines of text. Brackets hold 95% bootstrap intervals over images."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from pipelines.catalogue.radiograph import ACROMIOHUMERAL_DISTANCE, ACROMION_INDEX, CSA
from pipelines.files import read_picture
from pipelines.findings import AngleFinding, Finding, Points
from pipelines.images import Radiograph
from pipelines.radiograph.crops import apply
from pipelines.radiograph.geometry import glenoid_height
from pipelines.radiograph.networks import RadiographModels, examine, found_landmarks
from pipelines.radiograph.pipeline import measure_radiographs
from training.radiograph.examples import LABELS, Row, read_rows, row_gap, row_landmarks
from training.radiograph.projection_study import held_out_specimens, measures, projections, shifts
from training.radiograph.variants import VARIANTS
from training.statistics import bootstrap, f1

_VIEWS = {"ap": "ap", "axillary": "axillary", "y": "y", "negative": "other"}
# The real images have no scale, so each is given the one at which its glenoid has this height.
_USUAL_GLENOID_MM = 38.0
_TURNS_DEG = [(yaw, 0) for yaw in (-15, -5, 5, 10, 15, 20, 30, 40)] + [(0, -20), (0, 20)]


def _figure(values: Points, statistic: Callable = np.mean, digits: int = 2) -> str:
    if not len(values):
        return "none"
    low, high = bootstrap(lambda rows: statistic(values[rows]), range(len(values)))
    return f"{statistic(values):.{digits}f} [{low:.{digits}f}, {high:.{digits}f}]"


def _landmarks(image: Radiograph, models: RadiographModels) -> Points:
    """Of the clearest joint; NaN where none is found."""
    return next(iter(found_landmarks(image, models)), np.full((4, 2), np.nan))


def _accuracy(name: str, found: Sequence[Points], true: Sequence[Points]) -> str:
    pairs = list(zip(found, true, strict=True))
    distances = np.array([100 * np.linalg.norm(a - b, axis=1) / glenoid_height(b) for a, b in pairs])
    errors = np.abs([measures(a) - measures(b) for a, b in pairs if np.isfinite(a).all()]).reshape(-1, 2)
    return (
        f"{name}, n = {len(pairs)}, {len(pairs) - len(errors)} not found: median landmark error "
        f"{_figure(np.nan_to_num(distances, nan=1000), np.median, 1)}% of the glenoid's height, "
        f"CSA MAE {_figure(errors[:, 0])}°, AI MAE {_figure(errors[:, 1], digits=3)}"
    )


def _coverage(findings: Sequence[Finding], true: Sequence[Points]) -> str:
    pairs = [(f, measures(t)) for f, t in zip(findings, true, strict=True) if isinstance(f, AngleFinding)]
    csa, index = (
        np.array(
            [(abs(v.number - t[i]), v.uncertainty) for f, t in pairs if (v := f.value(row)).number]
        ).reshape(-1, 2)
        for i, row in enumerate((CSA, ACROMION_INDEX))
    )
    return "; ".join(
        f"{name} within its interval in {np.sum(rows[:, 0] <= rows[:, 1])} of {len(rows)}, "
        f"mean half-width {_figure(rows[:, 1], digits=3)}"
        for name, rows in (("CSA", csa), ("AI", index))
    )


def _gap_accuracy(findings: Sequence[Finding], true_mm: Sequence[float]) -> str:
    gaps = [
        (f.value(ACROMIOHUMERAL_DISTANCE), t)
        for f, t in zip(findings, true_mm, strict=True)
        if isinstance(f, AngleFinding)
    ]
    rows = [(gap.number - t, gap.uncertainty) for gap, t in gaps if gap.number is not None]
    errors, margins = np.array(rows).reshape(-1, 2).T
    return (
        f"Acromiohumeral distance given for {len(rows)} of {len(gaps)} measured shoulders: MAE "
        f"{_figure(np.abs(errors))} mm, bias {_figure(errors)} mm, within its interval in "
        f"{np.sum(np.abs(errors) <= margins)}, mean half-width {_figure(margins)} mm"
    )


def _real_gaps(
    images: Mapping[str, Radiograph], rows: Sequence[Row], models: RadiographModels
) -> Iterator[str]:
    ends = {row["file"]: row_gap(row) for row in read_rows(LABELS / "test" / "gaps.csv")}
    findings, true_mm, errors_mm = [], [], []
    for row in (row for row in rows if row["file"] in ends):
        pixel_mm = _USUAL_GLENOID_MM / glenoid_height(row_landmarks(row))
        image = replace(images[row["file"]], column_mm=pixel_mm)
        findings.append(measure_radiographs([image], models)[0])
        true_mm.append(math.dist(*ends[row["file"]]) * pixel_mm)
        seen, joints = examine(image, models)
        if joints and (gap := joints[0].gap):
            found_px = math.dist(*apply(seen.to_stored, gap.ends_px))
            errors_mm.append(found_px * pixel_mm - true_mm[-1])
    yield (
        f"Acromiohumeral distance before any declining, n = {len(errors_mm)} of {len(true_mm)}: "
        f"MAE {_figure(np.abs(errors_mm))} mm, bias {_figure(np.array(errors_mm))} mm"
    )
    yield _gap_accuracy(findings, true_mm)


def _view(finding: Finding) -> str | None:
    return getattr(finding, "view", "ap")


def evaluate_real(folder: Path, models: RadiographModels) -> Iterator[str]:
    rows = [row for row in read_rows(folder / "index.csv") if row["file"].startswith("test/")]
    images = {row["file"]: read_picture(folder / row["file"]) for row in rows}
    findings = {file: measure_radiographs([image], models) for file, image in images.items()}
    yield "Real test images"
    for kind, projection in sorted({(row["kind"], row["true_ap"]) for row in rows}):
        group = [findings[row["file"]] for row in rows if (row["kind"], row["true_ap"]) == (kind, projection)]
        measured = sum(any(isinstance(finding, AngleFinding) for finding in some) for some in group)
        views = dict(Counter(_view(some[0]) for some in group))
        yield f"{kind} {projection}".strip() + f": {measured} of {len(group)} measured; views {views}"
    yield _view_scores(
        [(_VIEWS[row["kind"]], _view(findings[row["file"]][0])) for row in rows if row["kind"] in _VIEWS]
    )

    labelled = [row for row in rows if row["kind"] == "ap" and row["x0"]]
    found = {row["file"]: _landmarks(images[row["file"]], models) for row in labelled}
    near = [row for row in labelled if row["true_ap"] in ("yes", "near")]
    groups: dict[str, Sequence[Row]] = {"True AP": [row for row in near if row["true_ap"] == "yes"]}
    for name, some in (groups | {"True and near AP": near, "All labelled": labelled}).items():
        yield _accuracy(name, [found[row["file"]] for row in some], list(map(row_landmarks, some)))
    yield _coverage([findings[row["file"]][0] for row in labelled], list(map(row_landmarks, labelled)))
    yield from _real_gaps(images, labelled, models)
    for name, vary in VARIANTS.items():
        changes = []
        for row in near:
            image = vary(images[row["file"]])
            again = _landmarks(image, models) * [1, image.pixel_aspect]
            changes.append(abs(measures(again) - measures(found[row["file"]]))[0])
        yield (
            f"{name}: CSA changes by {np.mean(changes):.2f}° on average "
            f"and {np.max(changes):.2f}° at most, n = {len(near)}"
        )


def _view_scores(pairs: Sequence[tuple[str, str | None]]) -> str:
    scores = {view: f1(pairs, view) for view in _VIEWS.values()}
    listed = ", ".join(f"{view} {score:.2f}" for view, score in scores.items())
    return f"View F1, n = {len(pairs)}: {listed}; mean {np.mean(list(scores.values())):.2f}"


def evaluate_projections(data: Path, models: RadiographModels, count: int) -> Iterator[str]:
    specimens, rng = held_out_specimens(data), np.random.default_rng(0)
    yield f"Projections of {len({scapula.name for scapula in specimens.scapulae})} test scapulae, reshaped"
    for (yaw, pitch), (csa, index) in zip(
        _TURNS_DEG, shifts(specimens, _TURNS_DEG, 30).mean(axis=0), strict=True
    ):
        yield f"Tube {yaw}° lateral and {pitch}° higher: exact CSA {csa:+.1f}°, AI {index:+.3f}, n = 30"

    for name, resurfaced in (("Generated glenoid", True), ("The CT’s own glenoid", False)):
        cases = list(projections(specimens, rng.uniform(-5, 5, count // 2), rng, resurfaced))
        found = [_landmarks(case.image, models) for case in cases]
        true = [case.landmarks_px for case in cases]
        yield _accuracy(f"{name}, within 5° of true AP", found, true)
        angles = np.array([(measures(b)[0], measures(a)[0]) for a, b in zip(found, true, strict=True)])
        angles = angles[np.isfinite(angles[:, 1])]
        slope = _figure(angles, lambda pairs: np.polyfit(pairs[:, 0], pairs[:, 1], 1)[0])
        yield f"Slope {slope} over CSA {angles[:, 0].min():.0f}° to {angles[:, 0].max():.0f}°"

    cases += projections(specimens, rng.uniform(-20, 45, count - len(cases)), rng)
    findings = [measure_radiographs([case.image], models)[0] for case in cases]
    obliquity = np.abs([case.yaw_deg for case in cases])
    accepted = np.array([isinstance(finding, AngleFinding) for finding in findings])
    edges = (0, 5, 10, models.limits.true_ap_deg, 20, 25, 45)
    for low, high in pairwise(edges):
        within = (obliquity >= low) & (obliquity < high)
        yield f"{low:.0f}° to {high:.0f}° from true AP: {accepted[within].sum()} of {within.sum()} measured"
    yield "Against the same shoulder's true AP: " + _coverage(
        findings, [case.true_ap_landmarks_mm for case in cases]
    )
    yield _gap_accuracy(findings, [case.gap_mm for case in cases])
