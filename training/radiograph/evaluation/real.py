"""The model card's figures on the real test images."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pipelines.catalogue.radiograph import (
    ACROMIOHUMERAL_DISTANCE,
    ACROMION_INDEX,
    CSA,
    PROJECTED_CSA,
)
from pipelines.files import read_picture
from pipelines.images import Radiograph
from pipelines.radiograph.geometry import glenoid_height
from pipelines.radiograph.networks import RadiographModels
from training.radiograph.evaluation.figures import Examination, figure, landmark_errors, shares, value_errors
from training.radiograph.evaluation.projections import measures
from training.radiograph.evaluation.variants import VARIANTS, fluoroscopic_close_up
from training.radiograph.examples import LABELS, Row, read_rows, row_gap, row_landmarks
from training.statistics import deviation, f1

_VIEWS = {"ap": "ap", "axillary": "axillary", "y": "y", "negative": "other"}
# The real images have no scale, so each labelled one is given that at which its glenoid has this height.
_USUAL_GLENOID_MM = 38.0


def evaluate_real(folder: Path, models: RadiographModels) -> Iterator[str]:
    rows = [row for row in read_rows(folder / "index.csv") if row["file"].startswith("test/")]
    images = {row["file"]: _scaled(read_picture(folder / row["file"]), row) for row in rows}
    exams = {file: Examination.on(image, models) for file, image in images.items()}

    def of(some: Sequence[Row]) -> list[Examination]:
        return [exams[row["file"]] for row in some]

    yield "Real test images"
    for group in sorted({(row["kind"], row["true_ap"]) for row in rows}):
        yield shares(" ".join(group).strip(), of([r for r in rows if (r["kind"], r["true_ap"]) == group]))
    pairs = [
        (_VIEWS[row["kind"]], getattr(exams[row["file"]].finding, "view", "ap"))
        for row in rows
        if row["kind"] in _VIEWS
    ]
    yield f"View F1, n = {len(pairs)}: " + ", ".join(f"{v} {f1(pairs, v):.2f}" for v in _VIEWS.values())
    others = [images[row["file"]] for row in rows if row["kind"] == "negative"]
    yield shares(
        "Close-ups of other body parts", [Examination.on(fluoroscopic_close_up(i), models) for i in others]
    )

    labelled = [row for row in rows if row["kind"] == "ap" and row["x0"]]
    for name, kinds in {"True AP": "yes", "True and near AP": "yes near", "All APs": "yes near no"}.items():
        some = [row for row in labelled if row["true_ap"] in kinds.split()]
        yield landmark_errors(name, of(some), list(map(row_landmarks, some)))
    true = np.array([measures(row_landmarks(row)) for row in labelled])
    yield value_errors(CSA, of(labelled), true[:, 0].tolist())
    yield value_errors(ACROMION_INDEX, of(labelled), true[:, 1].tolist())

    ends = {row["file"]: row_gap(row) for row in read_rows(LABELS / "test" / "gaps.csv")}
    for name, kinds in {"All APs": "yes near no", "Ordinary APs": "no"}.items():
        some = [row for row in labelled if row["file"] in ends and row["true_ap"] in kinds.split()]
        true_mm = [math.dist(*ends[row["file"]]) * (images[row["file"]].column_mm or 0) for row in some]
        yield f"{name}: {value_errors(ACROMIOHUMERAL_DISTANCE, of(some), true_mm)}"
    ordinary = of([row for row in rows if row["true_ap"] == "no" and row["kind"] == "ap"])
    angles = [value.number for exam in ordinary if (value := exam.given(PROJECTED_CSA)) and value.number]
    yield f"Projected CSA on {len(angles)} ordinary APs: {figure(angles)}°, SD {deviation(angles):.2f}°"
    near = [row["file"] for row in labelled if row["true_ap"] != "no"]
    yield from _invariance({exams[file]: images[file] for file in near}, models)


def _scaled(image: Radiograph, row: Row) -> Radiograph:
    if not row["x0"]:
        return image
    return replace(image, column_mm=_USUAL_GLENOID_MM / glenoid_height(row_landmarks(row)))


def _invariance(images: Mapping[Examination, Radiograph], models: RadiographModels) -> Iterator[str]:
    for name, vary in VARIANTS.items():
        changes = []
        for exam, image in images.items():
            varied = vary(image)
            again = Examination.on(varied, models).landmarks_px * [1, varied.pixel_aspect]
            changes.append(abs(measures(again) - measures(exam.landmarks_px))[0])
        yield (
            f"{name}: CSA changes by {np.mean(changes):.2f}° on average "
            f"and {np.max(changes):.2f}° at most, n = {len(changes)}"
        )
