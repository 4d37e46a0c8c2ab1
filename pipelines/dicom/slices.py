"""CT slices, alike whether each has its own file or is a frame of an enhanced one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from pydicom import Dataset

from pipelines.dicom.reconstruction import Reconstruction, is_localizer, reconstruction_of
from pipelines.dicom.tags import Tags
from pipelines.findings import Points

if TYPE_CHECKING:
    from pipelines.dicom.instance import Instance

_FUNCTIONAL_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "FrameContentSequence",
    "CTImageFrameTypeSequence",
    "CTReconstructionSequence",
    "CTXRayDetailsSequence",
    "UnassignedPerFrameConvertedAttributesSequence",
    "UnassignedSharedConvertedAttributesSequence",
)
_FURTHEST_MM = 100_000
_PASS_MARKS = (
    "AcquisitionNumber",
    "TemporalPositionIdentifier",
    "TemporalPositionIndex",
    "StackID",
    "ConvolutionKernel",
)


@dataclass(frozen=True, eq=False)
class Slice:
    """`steps_mm` has two rows: the vectors from a pixel to the one below it and to the one on its right."""

    instance: "Instance"
    frame: int
    tags: Tags
    position_mm: Points
    steps_mm: Points

    @cached_property
    def reconstruction(self) -> Reconstruction:
        return reconstruction_of(self.tags)

    @cached_property
    def thickness_mm(self) -> float:
        return max(self.tags.number("SliceThickness") or 0.0, 0.0)

    @cached_property
    def number(self) -> float:
        return (self.instance.tags.number("InstanceNumber") or 0) + self.frame

    @cached_property
    def scan_pass(self) -> tuple[object, ...]:
        """Equal for slices that one pass of the scanner and one reconstruction gave."""
        return (*map(self.tags.text, _PASS_MARKS), self.reconstruction)


def slices_of(instance: "Instance") -> Iterator[Slice]:
    """Localizers, and images that do not say where they lie, are left out."""
    shared = [
        item for group in instance.tags.items("SharedFunctionalGroupsSequence") for item in _opened(group)
    ]
    for frame, own in enumerate(instance.tags.items("PerFrameFunctionalGroupsSequence") or [Dataset()]):
        tags = Tags(*_opened(own), *shared, instance.header)
        position = tags.numbers("ImagePositionPatient", 3)
        orientation = tags.numbers("ImageOrientationPatient", 6)
        spacing = tags.spacing("PixelSpacing")
        if (
            not (position and orientation and spacing)
            or max(map(abs, position)) > _FURTHEST_MM
            or is_localizer(tags)
        ):
            continue
        down_right = np.reshape(orientation, (2, 3))[::-1]
        if np.abs(down_right @ down_right.T - np.eye(2)).max() < 0.02:
            yield Slice(instance, frame, tags, np.array(position), down_right * np.reshape(spacing, (2, 1)))


def _opened(groups: Dataset) -> list[Dataset]:
    return [item for keyword in _FUNCTIONAL_GROUPS for item in Tags(groups).items(keyword)] if groups else []
