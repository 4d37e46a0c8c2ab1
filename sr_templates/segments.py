"""What the two segmentations share: how a segment is described, and how its frames are written."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
from pydicom import Dataset
from pydicom.tag import Tag

from pipelines.findings import SOFTWARE_NAME, SOFTWARE_VERSION, CuffFinding, Mask, Points
from sr_templates import codes, palette, wording
from sr_templates.codes import Code
from sr_templates.ct.wording import thresholds
from sr_templates.datasets import decimals, item, put
from sr_templates.encoding import element, encoded, raw_sequences
from sr_templates.header import Header
from sr_templates.kinds import ResultKind
from sr_templates.slices import SourceFrame
from sr_templates.uids import derive_uid


class Band(NamedTuple):
    """Some rows of a mask that is empty above and below them."""

    first_row: int
    mask: Mask


@dataclass(frozen=True, eq=False)
class Segment:
    """`masks` maps indices into the slices to what the segment covers there. `tissue` is None for a whole
    structure, which the report can name by its tracking UID."""

    label: str
    structure: str
    tissue: Code | None
    colour: palette.Colour
    masks: dict[int, Band]


@dataclass(frozen=True, eq=False)
class FrameStack:
    """The slices that a segmentation lies on, and the steps from one pixel to the next."""

    slices: Sequence[SourceFrame]
    right_mm: Points
    down_mm: Points
    spacing_mm: float


def tracking(finding: CuffFinding, structure: str) -> tuple[str, str]:
    """The identifier and UID by which the report and both segmentations name a muscle or bone."""
    name = f"{wording.SIDES[finding.side].capitalize()} {structure.replace('_', ' ')}"
    return name, derive_uid(finding.source, finding.frame, name)


def segmentation(
    finding: CuffFinding, segments: Sequence[Segment], stack: FrameStack, header: Header
) -> Dataset:
    """A binary segmentation without empty frames."""
    source, first = header.source, stack.slices[0]
    ds = header.new_object(ResultKind.SEGMENTATION)
    put(
        ds,
        ImageType=["DERIVED", "PRIMARY"],
        ContentLabel="ROTATOR_CUFF",
        ContentDescription=wording.short_notice(finding),
        ContentCreatorName=None,
        SegmentationType="BINARY",
        SegmentsOverlap="YES" if any(segment.tissue for segment in segments) else "NO",
        FrameOfReferenceUID=source.frame_of_reference_uid,
        PositionReferenceIndicator=None,
        SharedFunctionalGroupsSequence=[_shared_groups(stack)],
        LossyImageCompression="01" if source.is_lossy else "00",
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        NumberOfFrames=sum(len(segment.masks) for segment in segments),
        Rows=first.shape[0],
        Columns=first.shape[1],
        BitsAllocated=1,
        BitsStored=1,
        HighBit=0,
        PixelRepresentation=0,
    )
    ds.update(_dimensions(derive_uid(header.uid, "dimensions")))
    images = dict.fromkeys(each.reference.encoded() for each in stack.slices)
    ds.update(
        raw_sequences(
            SegmentSequence=(_description(finding, each, n) for n, each in enumerate(segments, start=1)),
            PerFrameFunctionalGroupsSequence=_frame_groups(segments, stack.slices),
            ReferencedSeriesSequence=[
                encoded(ReferencedInstanceSequence=images, SeriesInstanceUID=first.reference.series_uid)
            ],
        )
    )
    ds.add_new("PixelData", "OB", _packed(segments, stack.slices))
    return header.with_patient(ds)


def _description(finding: CuffFinding, segment: Segment, number: int) -> bytes:
    name, uid = (None, None) if segment.tissue else tracking(finding, segment.structure)
    structure, side = codes.STRUCTURES[segment.structure], codes.LATERALITIES[finding.side]
    category, region = (
        (codes.TISSUE, structure) if segment.tissue else (codes.ANATOMICAL_STRUCTURE, codes.SHOULDER)
    )
    algorithm = encoded(
        AlgorithmFamilyCodeSequence=[codes.ARTIFICIAL_INTELLIGENCE.encoded()],
        AlgorithmName=SOFTWARE_NAME,
        AlgorithmVersion=SOFTWARE_VERSION,
    )
    return encoded(
        SegmentNumber=number,
        SegmentLabel=f"{finding.side} {segment.label}",
        SegmentDescription=segment.tissue and thresholds(finding.thresholds),
        SegmentedPropertyCategoryCodeSequence=[category.encoded()],
        SegmentedPropertyTypeCodeSequence=[(segment.tissue or structure).encoded()],
        AnatomicRegionSequence=[region.encoded(AnatomicRegionModifierSequence=[side.encoded()])],
        SegmentAlgorithmType="SEMIAUTOMATIC" if wording.is_corrected([finding]) else "AUTOMATIC",
        SegmentAlgorithmName=SOFTWARE_NAME,
        SegmentationAlgorithmIdentificationSequence=[algorithm],
        TrackingID=name,
        TrackingUID=uid,
        RecommendedDisplayCIELabValue=palette.cielab(segment.colour),
    )


def _shared_groups(stack: FrameStack) -> Dataset:
    right, down = np.linalg.norm([stack.right_mm, stack.down_mm], axis=1)
    thickness = stack.slices[0].thickness_mm
    measures = item(
        PixelSpacing=decimals([down, right]),
        SliceThickness=decimals([thickness if thickness > 0 else stack.spacing_mm]),
        SpacingBetweenSlices=decimals([stack.spacing_mm]),
    )
    orientation = item(ImageOrientationPatient=decimals([*stack.right_mm / right, *stack.down_mm / down]))
    return item(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[orientation])


def _dimensions(uid: str) -> Dataset:
    indices = [
        item(
            DimensionOrganizationUID=uid, DimensionIndexPointer=Tag(index), FunctionalGroupPointer=Tag(group)
        )
        for index, group in [
            ("ReferencedSegmentNumber", "SegmentIdentificationSequence"),
            ("ImagePositionPatient", "PlanePositionSequence"),
        ]
    ]
    return item(
        DimensionOrganizationSequence=[item(DimensionOrganizationUID=uid)], DimensionIndexSequence=indices
    )


def _frame_groups(segments: Sequence[Segment], slices: Sequence[SourceFrame]) -> Iterable[bytes]:
    """What many frames share is encoded once, so the parts are joined here in the order of their tags."""
    ranks = dict(zip(sorted({index for segment in segments for index in segment.masks}), count(1)))
    purpose, derived_by = [codes.SOURCE_IMAGE.encoded()], [codes.SEGMENTATION.encoded()]
    derivations, places = {}, {}
    for index in ranks:
        image = slices[index]
        source = image.reference.encoded(
            ReferencedFrameNumber=image.frame_number,
            SpatialLocationsPreserved="YES",
            PurposeOfReferenceCodeSequence=purpose,
        )
        derivations[index] = _macro(
            "DerivationImage", SourceImageSequence=[source], DerivationCodeSequence=derived_by
        )
        places[index] = _macro("PlanePosition", ImagePositionPatient="\\".join(decimals(image.position_mm)))
    for number, segment in enumerate(segments, start=1):
        which = _macro("SegmentIdentification", ReferencedSegmentNumber=number)
        for index in segment.masks:
            order = _macro("FrameContent", DimensionIndexValues=(number, ranks[index]))
            yield derivations[index] + order + places[index] + which


def _macro(name: str, **attributes: object) -> bytes:
    return element(f"{name}Sequence", [encoded(**attributes)])


def _packed(segments: Sequence[Segment], slices: Sequence[SourceFrame]) -> bytes:
    """Frames follow each other without padding, so a band may start anywhere in a byte."""
    bands = [(slices[index], band) for segment in segments for index, band in segment.masks.items()]
    rows, columns = slices[0].shape
    packed = np.zeros(2 * -(-len(bands) * rows * columns // 16), np.uint8)
    for number, (image, (first_row, mask)) in enumerate(bands):
        _, row, column = image.first_voxel
        start, lead = divmod((number * rows + first_row - row) * columns, 8)
        bits = np.zeros(lead + len(mask) * columns, bool)
        bits[lead:].reshape(-1, columns)[:, -column : mask.shape[1] - column] = mask
        octets = np.packbits(bits, bitorder="little")
        packed[start : start + len(octets)] |= octets
    return packed.tobytes()
