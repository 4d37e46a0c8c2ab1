"""The frames of a CT image, alike whether it has one or is an enhanced image with many."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from pipelines.dicom.reconstruction import Reconstruction, is_localizer, reconstruction_of
from pipelines.dicom.tags import Tags
from pipelines.findings import Points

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
class CtFrame:
    """`steps_mm` has two rows: the vectors from a pixel to the one below it and to the one on its right.

    `scan_pass` is equal for frames that one pass of the scanner and one reconstruction gave.
    """

    index: int
    tags: Tags
    position_mm: Points
    steps_mm: Points
    thickness_mm: float
    number: float
    reconstruction: Reconstruction
    scan_pass: tuple[object, ...]


def frames_of(header: Dataset) -> Iterator[CtFrame]:
    """Localizers, and frames that do not say where they lie, are left out."""
    image = Tags(header)
    shared = [item for group in image.items("SharedFunctionalGroupsSequence") for item in _opened(group)]
    for index, own in enumerate(image.items("PerFrameFunctionalGroupsSequence") or [Dataset()]):
        tags = Tags(*_opened(own), *shared, header)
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
            reconstruction = reconstruction_of(tags)
            yield CtFrame(
                index=index,
                tags=tags,
                position_mm=np.array(position),
                steps_mm=down_right * np.reshape(spacing, (2, 1)),
                thickness_mm=max(tags.number("SliceThickness") or 0.0, 0.0),
                number=(image.number("InstanceNumber") or 0) + index,
                reconstruction=reconstruction,
                scan_pass=(*map(tags.text, _PASS_MARKS), reconstruction),
            )


def _opened(groups: Dataset) -> list[Dataset]:
    return [item for keyword in _FUNCTIONAL_GROUPS for item in Tags(groups).items(keyword)] if groups else []
