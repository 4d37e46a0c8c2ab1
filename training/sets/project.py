"""The project's own labels and data folder as a set. Its development images are the held-out cases."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pipelines.catalogue.ct import DEGENERATION, FAT_FRACTION, FAT_FRACTION_3D
from pipelines.catalogue.radiograph import ACROMIOHUMERAL_DISTANCE
from pipelines.errors import InputError
from pipelines.findings import Muscle, View
from pipelines.radiograph.geometry import glenoid_height
from training.ct.cases import LABELS, Shoulder, bones_path, image_path, read_landmarks, read_shoulders
from training.radiograph import examples
from training.radiograph.examples import Row, read_rows, row_gap, row_landmarks, training_rows
from training.rebuild.manifest import is_data_folder
from training.sets.cases import Case, load_set
from training.sets.images import fingerprint_of

RATER = "model-labelled"
ARMS_DOWN = "arms down"
_VIEWS: dict[str, View] = {"ap": "ap", "axillary": "axillary", "y": "y", "negative": "other"}
_PROJECTIONS = {"yes": "true AP", "near": "near AP", "no": "ordinary AP"}
# The real radiographs have no scale, so each labelled one is given that at which its glenoid has this height.
_USUAL_GLENOID_MM = 38.0


def open_cases(path: Path) -> tuple[list[Case], Path | None]:
    """From a set's file, or from the data folder, which is then returned too."""
    if not path.is_dir():
        return load_set(path), None
    if not is_data_folder(path):
        raise InputError(f"{path} is a folder. Name a set, which shoulder-train import makes.")
    return [*_ct_cases(path / "ct"), *_radiograph_cases(path / "radiographs")], path


def _ct_cases(folder: Path) -> Iterator[Case]:
    for shoulder in read_shoulders():
        yield _ct_case(folder / "train", replace(shoulder, bones_mm=read_landmarks(shoulder)))
    if (folder / "test").is_dir():
        arms_down = {
            row["path"].partition(".")[0] for row in read_rows(folder / "index.csv") if row["arms"] == "down"
        }
        for shoulder in read_shoulders(folder / "test" / "labels"):
            case = replace(
                _ct_case(folder / "test", _with_test_marks(shoulder)), held_out=True, group="arms raised"
            )
            yield _healthy(case) if f"test/{shoulder.case}" in arms_down else case


def _ct_case(folder: Path, shoulder: Shoulder) -> Case:
    image = image_path(folder, shoulder.case)
    labels = {RATER: shoulder}
    return Case(
        "ct", shoulder.name, shoulder.case, image, fingerprint_of(image), shoulders=labels, side=shoulder.side
    )


def _with_test_marks(shoulder: Shoulder) -> Shoulder:
    """Only the shoulders whose bones are labelled have a labelled head."""
    marks = read_landmarks(shoulder, LABELS / "test_landmarks")
    if bones_path(shoulder.case, LABELS / "test").exists():
        more = read_landmarks(shoulder, LABELS / "test" / "landmarks")
        marks |= {name: more[name] for name in ("head_centre_mm", "head_radius_mm")}
    return replace(shoulder, bones_mm=marks)


def _healthy(case: Case) -> Case:
    zeros = {
        row.column(muscle): 0.0 for row in (DEGENERATION, FAT_FRACTION, FAT_FRACTION_3D) for muscle in Muscle
    }
    return replace(case, group=ARMS_DOWN, stated={RATER: zeros})


def _radiograph_cases(folder: Path) -> Iterator[Case]:
    gaps = {row["file"]: row_gap(row) for row in read_rows(examples.LABELS / "test" / "gaps.csv")}
    tested = [row for row in read_rows(folder / "index.csv") if row["file"].startswith("test/")]
    for row in [*training_rows(folder), *tested]:
        if (image := folder / row["file"]).exists():
            case = Case("radiograph", row["file"], row["file"], image, fingerprint_of(image))
            yield _labelled(
                replace(case, held_out=row["file"].startswith("test/")), row, gaps.get(row["file"])
            )


def _labelled(case: Case, row: Row, gap_px: np.ndarray | None) -> Case:
    group = _PROJECTIONS.get(row.get("true_ap", ""), "AP") if row["kind"] == "ap" else row["kind"]
    case, points = replace(case, view=_VIEWS.get(row["kind"]), group=group), row_landmarks(row)
    if row["kind"] != "ap" or np.isnan(points).any():
        return case
    pixel_mm = _USUAL_GLENOID_MM / glenoid_height(points)
    gap = {} if gap_px is None else {RATER: {ACROMIOHUMERAL_DISTANCE.column(): math.dist(*gap_px) * pixel_mm}}
    return replace(case, landmarks_px={RATER: points}, pixel_mm=pixel_mm, stated=gap)
