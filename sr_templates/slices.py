"""Where the slices of a CT lie within a box of its voxels."""

from dataclasses import dataclass

import numpy as np

from pipelines.findings import Points, VoxelLabels
from sr_templates.references import Reference
from sr_templates.source import Source


@dataclass(frozen=True, eq=False)
class SourceFrame:
    """An image, or a frame of one. `first_voxel` is its first pixel as (slice, row, column) of the box."""

    reference: Reference
    frame_number: int | None
    position_mm: Points
    first_voxel: tuple[int, int, int]
    shape: tuple[int, int]
    thickness_mm: float


def slices_through(labels: VoxelLabels, source: Source) -> list[SourceFrame]:
    """In order along their normal, one for each position. A series may also hold slices of another grid."""
    to_box = np.linalg.inv(labels.to_patient)
    down, right = labels.to_patient[:3, 1], labels.to_patient[:3, 2]
    normal = np.cross(right, down) / np.linalg.norm(np.cross(right, down))
    found: dict[float, SourceFrame] = {}
    for image, reference in zip(source.images, source.references, strict=True):
        is_multi_frame = "PerFrameFunctionalGroupsSequence" in image.header
        for frame in image.ct_frames:
            index, row, column = np.rint(to_box[:3] @ [*frame.position_mm, 1]).astype(int).tolist()
            if (
                0 <= index < len(labels.values)
                and 0 <= -row <= image.shape[0] - labels.values.shape[1]
                and 0 <= -column <= image.shape[1] - labels.values.shape[2]
                and np.abs(frame.steps_mm - [down, right]).max() < 1e-3
            ):
                number, first_voxel = frame.index + 1 if is_multi_frame else None, (index, row, column)
                found.setdefault(
                    round(float(frame.position_mm @ normal), 2),
                    SourceFrame(
                        reference, number, frame.position_mm, first_voxel, image.shape, frame.thickness_mm
                    ),
                )
    slices = [found[height] for height in sorted(found)]
    return [each for each in slices if each.shape == slices[len(slices) // 2].shape]
