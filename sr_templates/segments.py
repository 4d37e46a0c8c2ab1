"""What the two segmentations share: how a segment is described, and how its frames are written."""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.tag import Tag

from pipelines.findings import SOFTWARE_NAME, SOFTWARE_VERSION, CuffFinding, Mask, Points
from sr_templates import codes, palette, wording
from sr_templates.ct.wording import thresholds
from sr_templates.datasets import decimals, item, put
from sr_templates.encoding import element, raw_sequence, sequence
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
    """A binary segmentation without empty frames. Its frames are written here and not by highdicom, which
    takes a millisecond for each."""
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
        SegmentSequence=[_description(finding, each, n) for n, each in enumerate(segments, start=1)],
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
    ds.update(raw_sequence("PerFrameFunctionalGroupsSequence", _frame_groups(segments, stack.slices)))
    images = dict.fromkeys(each.reference.encoded() for each in stack.slices)
    series = element("SeriesInstanceUID", first.reference.series_uid)
    ds.update(
        raw_sequence("ReferencedSeriesSequence", [sequence("ReferencedInstanceSequence", *images) + series])
    )
    ds.add_new("PixelData", "OB", _packed(segments, stack.slices))
    return header.with_patient(ds)


def _description(finding: CuffFinding, segment: Segment, number: int) -> Dataset:
    name, uid = (None, None) if segment.tissue else tracking(finding, segment.structure)
    description = hd.seg.SegmentDescription(
        segment_number=number,
        segment_label=f"{finding.side} {segment.label}",
        segmented_property_category=codes.TISSUE if segment.tissue else codes.ANATOMICAL_STRUCTURE,
        segmented_property_type=segment.tissue or codes.STRUCTURES[segment.structure],
        algorithm_type="SEMIAUTOMATIC" if wording.is_corrected([finding]) else "AUTOMATIC",
        algorithm_identification=hd.AlgorithmIdentificationSequence(
            SOFTWARE_NAME, codes.ARTIFICIAL_INTELLIGENCE, SOFTWARE_VERSION
        ),
        tracking_id=name,
        tracking_uid=uid,
        anatomic_regions=[codes.STRUCTURES[segment.structure] if segment.tissue else codes.SHOULDER],
        display_color=hd.color.CIELabColor.from_rgb(*segment.colour),
    )
    if segment.tissue:
        description.SegmentDescription = thresholds(finding.thresholds)
    side = hd.sr.CodedConcept.from_code(codes.LATERALITIES[finding.side])
    description.AnatomicRegionSequence[0].AnatomicRegionModifierSequence = [side]
    return description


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
    ranks = dict(zip(sorted({index for segment in segments for index in segment.masks}), count(1)))
    derivations = {index: _derivation(slices[index]) for index in ranks}
    positions = {index: "\\".join(decimals(slices[index].position_mm)) for index in ranks}
    for number, segment in enumerate(segments, start=1):
        which = sequence(
            "SegmentIdentificationSequence", element("ReferencedSegmentNumber", struct.pack("<H", number))
        )
        for index in segment.masks:
            order = element("DimensionIndexValues", struct.pack("<II", number, ranks[index]))
            place = sequence("PlanePositionSequence", element("ImagePositionPatient", positions[index]))
            yield derivations[index] + sequence("FrameContentSequence", order) + place + which


def _derivation(image: SourceFrame) -> bytes:
    frame = element("ReferencedFrameNumber", str(image.frame_number)) if image.frame_number else b""
    source = image.reference.encoded() + frame + element("SpatialLocationsPreserved", "YES") + _PURPOSE
    return sequence("DerivationImageSequence", sequence("SourceImageSequence", source) + _DERIVED_BY)


def _coded(keyword: str, code: Code) -> bytes:
    parts = {
        "CodeValue": code.value,
        "CodingSchemeDesignator": code.scheme_designator,
        "CodeMeaning": code.meaning,
    }
    return sequence(keyword, b"".join(map(element, parts, parts.values())))


_PURPOSE = _coded("PurposeOfReferenceCodeSequence", codes.SOURCE_IMAGE)
_DERIVED_BY = _coded("DerivationCodeSequence", codes.SEGMENTATION)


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
