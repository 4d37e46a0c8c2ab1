"""Real and synthetic radiographs in one form, placed in joint space, with what is known of them."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from pipelines.errors import InputError
from pipelines.findings import Points, View
from pipelines.radiograph.crops import Picture, apply, cut, inverse, similarity
from pipelines.radiograph.landmarks import EXTRA_SIGNS, SIGNS
from training.radiograph.exposure import box
from training.radiograph.library import Library
from training.radiograph.scene import Scene, arrange, pick, render

LABELS = Path(__file__).parent.parent / "labels" / "radiographs"
UNKNOWN = np.full((2, 2), np.nan)

Row = Mapping[str, str]

_WEIGHTS = {"high": (1, 1, 1, 1), "medium": (0.7, 0.7, 1, 1), "low": (0.3, 0.3, 0.7, 0.8)}
_GAP_WEIGHTS = {"high": 0.8, "medium": 0.6, "low": 0.25}
_LONGEST_PX = 640
_USUAL_ABDUCTION_DEG = 8.0
_AS_STORED = cv2.IMREAD_GRAYSCALE | cv2.IMREAD_IGNORE_ORIENTATION


@dataclass(frozen=True, eq=False)
class Example:
    """`draw` takes the affine from a square's pixels to joint space, and that square's size.

    Whatever is unknown is None or NaN, and a sign left out of `signs` is unknown. Where no joint is
    `located`, joint space is only a way to address the picture. `extent` is a real picture's outline.
    `gap` holds the ends of the acromiohumeral distance. `abduction_deg` may be a guess: it only places
    implants and fractures.
    """

    draw: Callable[[Points, int], Picture]
    view: View | None
    located: bool = False
    extent: Points | None = None
    landmarks: Points = field(default_factory=lambda: UNKNOWN.repeat(2, axis=0))
    weights: Sequence[float] = (1, 1, 1, 1)
    gap: Points = field(default_factory=UNKNOWN.copy)
    gap_weight: float = 0.4
    signs: Mapping[str, bool] = field(default_factory=dict)
    obliquity_deg: float = np.nan
    pitch_deg: float = np.nan
    abduction_deg: float = np.nan


def read_rows(path: Path) -> list[dict[str, str]]:
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def row_landmarks(row: Row, indices: Sequence[int] = range(4)) -> Points:
    return np.array([[float(row.get(f"{axis}{index}") or "nan") for axis in "xy"] for index in indices])


def row_gap(row: Row) -> Points:
    return row_landmarks(row, (4, 5))


def training_rows(folder: Path) -> list[Row]:
    """Training images that have labels or need none. Figures from a test image's article are left out."""
    index = read_rows(folder / "index.csv")
    labels = {row["file"]: row for path in sorted(LABELS.glob("*.csv")) for row in read_rows(path)}
    tested = {
        id for row in index if row["file"].startswith("test/") for id in re.findall(r"PMC\d+", row["file"])
    }
    return [
        row | labels.get(row["file"], {})
        for row in index
        if row["file"].startswith("train/")
        and tested.isdisjoint(re.findall(r"PMC\d+", row["file"]))
        and (row["file"] in labels or row["kind"] in ("axillary", "y", "prosthesis", "negative"))
    ]


def real_examples(folder: Path) -> dict[str, list[Example]]:
    """By group: ap, abducted, altered, axillary, y, prosthesis and negative."""
    groups: dict[str, list[Example]] = defaultdict(list)
    for row in training_rows(folder):
        picture = cv2.imread(folder / row["file"], _AS_STORED) / np.float32(255)
        if "head_x" in row:
            example = _labelled(picture, row)
            # The few close-up views are the only sharp ones, and the few rare signs the only real ones.
            copies = 3 if float(row["head_radius"]) > 45 and row["kind"] == "ap" else 1
            copies *= 2 if example.signs["child"] or example.signs["dislocated"] else 1
            group = (
                "abducted" if example.signs["abducted"] else "altered" if "fracture" in row["flags"] else "ap"
            )
            groups[group] += [example] * copies
        elif row["kind"] == "prosthesis":
            example = placed(picture, _metal(picture), "axillary" if row.get("view") else None)
            groups["prosthesis"].append(replace(example, signs={"prosthesis": True}))
        else:
            view: View = "other" if row["kind"] == "negative" else "y" if row["kind"] == "y" else "axillary"
            groups[row["kind"]].append(placed(picture, whole_picture(picture), view))
    return groups


def whole_picture(picture: Picture) -> Points:
    """Joint space for a picture in which no joint is located."""
    return similarity(np.array(picture.shape[::-1]) / 2, max(picture.shape) / 10)


def placed(picture: Picture, to_picture: Points, view: View | None) -> Example:
    rows, columns = picture.shape
    extent = apply(inverse(to_picture), box(0, 0, columns - 1, rows - 1))
    if (factor := _LONGEST_PX / max(rows, columns)) < 1:
        picture = cv2.resize(picture, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
        to_picture = similarity(((factor - 1) / 2,) * 2, factor) @ to_picture
    return Example(lambda to_joint, size: cut(picture, to_picture @ to_joint, size, 3), view, extent=extent)


def _labelled(picture: Picture, row: Row) -> Example:
    x, y, radius = (float(row[f"head_{part}"]) for part in ("x", "y", "radius"))
    to_picture = similarity((x, y), radius, mirrored=row["image_side"] == "R")
    flags = row["flags"].replace("dislocation", "dislocated").replace("implant", "humeral_implant").split()
    signs = {sign: sign in flags for sign in (*SIGNS, *EXTRA_SIGNS)}
    if signs["fracture"] and "displaced" not in flags:
        del signs["fracture"]
    return replace(
        placed(picture, to_picture, None if "y_like" in flags else "ap"),
        located=True,
        landmarks=apply(inverse(to_picture), row_landmarks(row)),
        weights=_WEIGHTS[row["confidence"]],
        gap=apply(inverse(to_picture), row_gap(row)),
        gap_weight=_GAP_WEIGHTS.get(row.get("gap_confidence", ""), 0),
        signs=signs,
        abduction_deg=np.nan if signs["abducted"] else _USUAL_ABDUCTION_DEG,
    )


def _metal(picture: Picture) -> Points:
    """The thickest of the brightest parts, which is usually a prosthesis's head."""
    bright = picture >= np.percentile(picture, 93)
    depth = cv2.distanceTransform(np.pad(bright, 1).astype(np.uint8), cv2.DIST_L2, 3)
    row, column = np.unravel_index(depth.argmax(), depth.shape)
    return similarity((float(column), float(row)), max(1.4 * depth.max(), max(picture.shape) / 11))


def from_scene(scene: Scene, rng: np.random.Generator) -> Example:
    to_scene = similarity(scale=scene.head_radius_mm)
    example = Example(
        lambda to_joint, size: render(scene, to_scene @ to_joint, size, rng),
        scene.view,
        abduction_deg=np.nan if scene.view == "other" else scene.abduction_deg,
    )
    if scene.view != "ap":
        return replace(example, signs={"prosthesis": bool(scene.humerus.prosthesis)})
    landmarks, abducted = scene.landmarks_mm / scene.head_radius_mm, scene.abduction_deg > 35
    if abducted or scene.fracture:
        landmarks[3] = np.nan
    signs = {"prosthesis": bool(scene.humerus.prosthesis), "child": bool(scene.humerus.child)}
    signs |= {"dislocated": scene.dislocated, "abducted": abducted, "cut_off": False}
    signs |= {"humeral_implant": False, "glenoid_implant": False, "fracture": scene.fracture}
    if not (abducted or scene.dislocated or scene.fracture):
        example = replace(example, gap=scene.gap_mm / scene.head_radius_mm)
    return replace(
        example,
        located=True,
        landmarks=landmarks,
        signs=signs,
        obliquity_deg=abs(scene.scapula.yaw_deg),
        pitch_deg=scene.scapula.pitch_deg,
    )


class ExampleSource:
    """Draws examples. A real group's name begins with "real "."""

    def __init__(self, library: Library, real: Mapping[str, Sequence[Example]]) -> None:
        self._library, self._real = library, real

    def draw(self, shares: Mapping[str, float], rng: np.random.Generator) -> Example:
        chances = np.array(list(shares.values()))
        group = list(shares)[rng.choice(len(shares), p=chances / chances.sum())]
        if group.startswith("real "):
            return pick(self._real[group.removeprefix("real ")], rng)
        if group == "steep":
            steep = replace(self._library, ap=self._library.steep)
            scene = arrange(steep, "abducted" if rng.random() < 0.5 else "ap", rng)
            return replace(from_scene(scene, rng), view=None, weights=(0.2,) * 4, gap_weight=0)
        return from_scene(arrange(self._library, group, rng), rng)
