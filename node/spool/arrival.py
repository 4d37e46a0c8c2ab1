"""What the node needs to know of a received file in order to keep track of it."""

import zlib
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from pydicom import Dataset
from pydicom.filereader import read_dataset
from pydicom.tag import Tag
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from node.admin.text import printable
from node.service.site import MEGABYTE
from node.spool.slots import PREAMBLE_BYTES, checksum_in_label
from pipelines.dicom.kinds import kind_of
from pipelines.dicom.tags import Tags
from sr_templates.kinds import SOP_CLASSES, RejectionTitle, ResultKind

UNCOMPRESSED = ""
_HEADER_BYTES = 8 * MEGABYTE
_BITS_ALLOCATED, _PIXEL_DATA = int(Tag("BitsAllocated")), int(Tag("PixelData"))


@dataclass(frozen=True)
class Rejection:
    """An IOCM rejection note: its title, and the series and instance UIDs that it lists."""

    title: RejectionTitle
    instances: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Arrival:
    """The columns of a `StoredInstance` that come from its file, and what it rejects if it is a note."""

    series_uid: str
    sop_instance_uid: str
    kind: str | None
    modality: str
    number: float | None
    laterality: str
    checksum: int | None
    pixel_checksum: int | None
    compression: str
    received_at: float
    rejection: Rejection | None


def read_arrival(path: Path) -> tuple[Arrival, Dataset]:
    """Also returns the header as far as Bits Allocated. A file of any size takes little memory."""
    with path.open("rb") as file:
        checksum = checksum_in_label(file.read(PREAMBLE_BYTES))
        file.seek(0)
        start = BytesIO(file.read(_HEADER_BYTES))
        start.seek(PREAMBLE_BYTES + len(b"DICM"))
        meta = Tags(read_dataset(start, False, True, stop_when=lambda tag, *_: tag.group != 2))
        syntax = UID(meta.text("TransferSyntaxUID"))
        header = _read_up_to(_BITS_ALLOCATED + 1, start, syntax)
        sop_class, pixel_checksum, rejection = meta.text("MediaStorageSOPClassUID"), None, None
        # An image whose header is damaged or enormous from here on is still taken, and judged when measured.
        with suppress(Exception):
            rest = _read_up_to(_PIXEL_DATA, start, syntax)
            if start.tell() < _HEADER_BYTES:
                file.seek(start.tell())
                pixel_checksum = _pixel_checksum(file, syntax)
            if sop_class == SOP_CLASSES[ResultKind.REJECTION_NOTE]:
                rejection = rejection_in(Tags(rest))
    tags = Tags(header)
    arrival = Arrival(
        series_uid=text_of(header, "SeriesInstanceUID"),
        sop_instance_uid=text_of(header, "SOPInstanceUID") or meta.text("MediaStorageSOPInstanceUID"),
        kind=kind_of(sop_class),
        modality=text_of(header, "Modality")[:16] if "Rows" in header else "",
        number=tags.number("InstanceNumber"),
        laterality=(tags.text("ImageLaterality") or tags.text("Laterality"))[:1],
        checksum=checksum,
        pixel_checksum=pixel_checksum,
        compression=UNCOMPRESSED
        if syntax in (ImplicitVRLittleEndian, ExplicitVRLittleEndian)
        else str(syntax),
        received_at=path.stat().st_mtime,
        rejection=rejection,
    )
    return arrival, header


def text_of(header: Dataset, keyword: str) -> str:
    return printable(Tags(header).text(keyword)[:256])


def _read_up_to(end: int, stream: BinaryIO, syntax: UID) -> Dataset:
    return read_dataset(
        stream, syntax.is_implicit_VR, syntax.is_little_endian, stop_when=lambda tag, *_: int(tag) >= end
    )


def _pixel_checksum(file: BinaryIO, syntax: UID) -> int:
    """The CRC-32 of the value of the element that `file` is at, or 0 at the file's end."""
    length = file.read(8 if syntax.is_implicit_VR else 12)[-4:]
    left, checksum = int.from_bytes(length, "little" if syntax.is_little_endian else "big"), 0
    while block := file.read(min(left, MEGABYTE)):
        left, checksum = left - len(block), zlib.crc32(block, checksum)
    return checksum


def rejection_in(note: Tags) -> Rejection | None:
    title = Tags(*note.items("ConceptNameCodeSequence"))
    if title.text("CodingSchemeDesignator") != "DCM" or title.text("CodeValue") not in set(RejectionTitle):
        return None
    listed = (
        (text_of(series, "SeriesInstanceUID"), text_of(instance, "ReferencedSOPInstanceUID"))
        for study in note.items("CurrentRequestedProcedureEvidenceSequence")
        for series in Tags(study).items("ReferencedSeriesSequence")
        for instance in Tags(series).items("ReferencedSOPSequence")
    )
    return Rejection(RejectionTitle(title.text("CodeValue")), tuple(dict.fromkeys(listed)))
