"""Landmarks in the files of the VGG Image Annotator, versions 1 and 2."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pipelines.errors import InputError
from pipelines.findings import Points
from pipelines.radiograph.geometry import (
    ACROMION,
    TUBEROSITY,
    acromion_index,
    critical_shoulder_angle,
    glenoid_coordinates,
    glenoid_height,
)
from pipelines.tables import column_key, read_json, read_table, table_text

COLUMNS = ("filename", "region_shape_attributes")
LANDMARKS = ("glenoid_inferior", "glenoid_superior", "acromion", "tuberosity")
WRONG_ORDER = "The points are not a shoulder’s inferior glenoid, superior glenoid, acromion and tuberosity."
_KEYWORDS = ("inferior", "superior", "acromion", "tuberosity")


@dataclass
class Annotation:
    """One image's regions as VIA has them, in order, and its file attributes."""

    regions: list[Any] = field(default_factory=list)
    attributes: dict[str, str] = field(default_factory=dict)

    def landmarks_px(self) -> Points | None:
        """None where nothing is marked. Points go by their names if all have one, and else by their order."""
        try:
            shapes = [region["shape_attributes"] for region in self.regions]
            points = np.array([point for shape in shapes for point in _points(shape)], float)
            names = [_named(region.get("region_attributes")) for region in self.regions]
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError("A region is not a point, or is damaged.") from error
        if not len(points):
            return None
        if len(points) != len(LANDMARKS) or not np.isfinite(points).all():
            raise InputError(f"There are {np.isfinite(points).all(axis=1).sum()} points, not four.")
        if len(names) == len(LANDMARKS) and any(name is not None for name in names):
            if len(set(names)) < len(LANDMARKS):
                raise InputError("Some points have the same name, or no name.")
            unnamed = next(iter(set(range(len(LANDMARKS))) - set(names)), 0)
            points = points[np.argsort([unnamed if name is None else name for name in names])]
        _check_order(points)
        return points


def _points(shape: Mapping[str, Any]) -> list[tuple[float, float]]:
    if shape["name"] == "polyline":
        return list(zip(shape["all_points_x"], shape["all_points_y"], strict=True))
    return [(shape["cx"], shape["cy"])]


def _named(attributes: Mapping[str, Any] | None) -> int | None:
    text = " ".join(map(str, (attributes or {}).values())).casefold()
    return max((index for index, word in enumerate(_KEYWORDS) if word in text), default=None)


def _check_order(points: Points) -> None:
    """Far looser than any shoulder."""
    if glenoid_height(points) > 0:
        (across, up), (reach, level) = glenoid_coordinates(points)[[ACROMION, TUBEROSITY]]
        if 0.2 < across < 2 and 0.7 < up < 2.4 and 0.7 < reach < 2.6 and -0.4 < level < up - 0.1:
            return
    raise InputError(WRONG_ORDER)


def read_via(path: Path) -> dict[str, Annotation]:
    """By the images' file names."""
    try:
        return _read_json(path) if path.suffix.lower() == ".json" else _read_csv(path)
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not a file of VIA 1 or 2.") from error


def _read_json(path: Path) -> dict[str, Annotation]:
    document = read_json(path)
    annotations: dict[str, Annotation] = defaultdict(Annotation)
    for entry in document.get("_via_img_metadata", document).values():
        regions, annotation = entry["regions"], annotations[str(entry["filename"])]
        annotation.regions += (
            [regions[key] for key in sorted(regions, key=int)] if isinstance(regions, dict) else regions
        )
        annotation.attributes |= _attributes(entry.get("file_attributes") or {})
    return dict(annotations)


def _read_csv(path: Path) -> dict[str, Annotation]:
    table = read_table(path, COLUMNS)
    annotations: dict[str, Annotation] = defaultdict(Annotation)
    ids = table.numbers("region_id")
    for _, row in sorted(zip(ids, table.rows, strict=True), key=lambda pair: pair[0] or 0):
        try:
            shape, region, file = (
                json.loads(row[f"{part}_attributes"] or "{}") for part in ("region_shape", "region", "file")
            )
        except ValueError as error:
            raise InputError(
                f"{path}, row {row.number}: The attributes are not JSON, as VIA writes them."
            ) from error
        annotation = annotations[row["filename"]]
        annotation.regions += [{"shape_attributes": shape, "region_attributes": region}] if shape else []
        annotation.attributes |= _attributes(file)
    return dict(annotations)


def _attributes(attributes: Mapping[str, Any]) -> dict[str, str]:
    return {column_key(name): str(value).strip() for name, value in attributes.items()}


def angles_table(path: Path) -> str:
    rows: list[dict[str, object]] = []
    for name, annotation in read_via(path).items():
        try:
            if (points := annotation.landmarks_px()) is None:
                raise InputError("There are no points.")
            csa_deg, index = critical_shoulder_angle(points), acromion_index(points)
            rows.append({"image": name, "csa_deg": round(csa_deg, 4), "acromion_index": round(index, 6)})
        except InputError as error:
            rows.append({"image": name, "fault": str(error)})
    return table_text(("image", "csa_deg", "acromion_index", "fault"), rows)


def write_project(path: Path, landmarks_px: Mapping[str, Points | None]) -> None:
    """A VIA 2 project, for images that lie beside it."""
    entries = {}
    for name, points in landmarks_px.items():
        regions = [
            {
                "shape_attributes": {"name": "point", "cx": x, "cy": y},
                "region_attributes": {"landmark": landmark},
            }
            for landmark, (x, y) in zip(
                LANDMARKS, [] if points is None else points.round(1).tolist(), strict=False
            )
        ]
        entries[f"{name}-1"] = {"filename": name, "size": -1, "regions": regions, "file_attributes": {}}
    choice = {
        "type": "dropdown",
        "description": "",
        "options": dict.fromkeys(LANDMARKS, ""),
        "default_options": {},
    }
    project = {
        "_via_settings": {
            "core": {"default_filepath": f"{path.resolve().parent}/"},
            "project": {"name": path.stem},
            "ui": {"image": {"region_label": "landmark"}},
        },
        "_via_img_metadata": entries,
        "_via_attributes": {"region": {"landmark": choice}, "file": {}},
        "_via_data_format_version": "2.0.10",
        "_via_image_id_list": list(entries),
    }
    path.write_text(json.dumps(project, indent=1) + "\n")
