"""Where the slices of a CT lie within a box of its voxels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydicom import Dataset

from pipelines.findings import Points, VoxelLabels
from sr_templates.source import Instance, Source


@dataclass(frozen=True, eq=False)
class Slice:
    """An image, or a frame of one. `first_voxel` is its first pixel as (slice, row, column) of the box."""

    instance: Instance
    frame_number: int | None
    position_mm: Points
    first_voxel: tuple[int, int, int]
    shape: tuple[int, int]
    thickness_mm: float


def slices_through(labels: VoxelLabels, source: Source) -> list[Slice]:
    """In order along their normal, one for each position. A series may also hold slices of another grid."""
    to_box = np.linalg.inv(labels.to_patient)
    down, right = labels.to_patient[:3, 1], labels.to_patient[:3, 2]
    normal = np.cross(right, down) / np.linalg.norm(np.cross(right, down))
    found: dict[float, Slice] = {}
    for header, instance, number in _frames(source):
        position = _numbers(header, number, "PlanePositionSequence", "ImagePositionPatient")
        if len(position) != 3:
            continue
        index, row, column = np.rint(to_box[:3, :3] @ position + to_box[:3, 3]).astype(int).tolist()
        if not 0 <= index < len(labels.values):
            continue
        directions = _numbers(header, number, "PlaneOrientationSequence", "ImageOrientationPatient")
        spacing = _numbers(header, number, "PixelMeasuresSequence", "PixelSpacing")
        if len(directions) != 6 or len(spacing) != 2:
            continue
        shape = (header.Rows, header.Columns)
        same_grid = np.abs(directions * spacing[::-1].repeat(3) - [*right, *down]).max() < 1e-3
        inside = (
            0 <= -row <= shape[0] - labels.values.shape[1]
            and 0 <= -column <= shape[1] - labels.values.shape[2]
        )
        if same_grid and inside:
            thickness = _numbers(header, number, "PixelMeasuresSequence", "SliceThickness").sum()
            found.setdefault(
                round(float(position @ normal), 2),
                Slice(instance, number, position, (index, row, column), shape, float(thickness)),
            )
    slices = [found[height] for height in sorted(found)]
    return [each for each in slices if each.shape == slices[len(slices) // 2].shape]


def _frames(source: Source) -> Iterator[tuple[Dataset, Instance, int | None]]:
    for header, instance in zip(source.headers, source.instances, strict=True):
        count = len(header.get("PerFrameFunctionalGroupsSequence") or ())
        for number in range(1, count + 1) if count else [None]:
            yield header, instance, number


def _numbers(header: Dataset, frame_number: int | None, group: str, keyword: str) -> Points:
    """Empty where the attribute is missing or unreadable."""
    holder: Any = header
    if frame_number:
        shared = header.get("SharedFunctionalGroupsSequence") or ()
        groups = [header.PerFrameFunctionalGroupsSequence[frame_number - 1], *shared]
        holder = next((each.get(group)[0] for each in groups if each.get(group)), header)
    element = holder.get_item(keyword, keep_deferred=True)
    value = None if element is None else element.value
    if isinstance(value, bytes):
        # pydicom's checked types take ten times as long, and refuse a decimal comma.
        value = value.strip(b" \0").replace(b",", b".").split(b"\\")
    try:
        values = np.array(value, float, ndmin=1)
    except (TypeError, ValueError):
        return np.empty(0)
    return values if np.isfinite(values).all() else np.empty(0)
