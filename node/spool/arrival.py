"""What the node needs to know of a received file in order to keep track of it."""

from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

from isal import isal_zlib
from pydicom import Dataset
from pydicom.filereader import read_dataset
from pydicom.tag import Tag
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from node.records.identity import text_of
from node.site import MEGABYTE
from node.storage.slots import PREAMBLE_BYTES, labelled_checksum
from pipelines.dicom.kinds import kind_of
from pipelines.dicom.tags import Tags
from sr_templates.kinds import SOP_CLASSES, RejectionTitle, ResultKind
from sr_templates.uids import is_own_uid

UNCOMPRESSED = ""
HEADER_BYTES = 8 * MEGABYTE
_PLAIN_SYNTAXES = (ImplicitVRLittleEndian, ExplicitVRLittleEndian)
_BITS_ALLOCATED, _PIXEL_DATA = Tag("BitsAllocated"), Tag("PixelData")
_TITLES = {("DCM", each.value): each for each in RejectionTitle} | {("99DCM4CHEE", "REVOKE_REJECTION"): None}


@dataclass(frozen=True)
class Rejection:
    """An IOCM rejection note: the series and instance UIDs that it lists. Without a title, it revokes one."""

    title: RejectionTitle | None
    instances: tuple[tuple[str, str], ...]

    @property
    def own_results(self) -> list[str]:
        return [uid for _, uid in self.instances if is_own_uid(uid)]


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
    adopted: bool = False


class FileMeta(NamedTuple):
    """`data_at` is where the data set begins in the file."""

    sop_class: str
    sop_instance: str
    syntax: UID
    checksum: int | None
    data_at: int


def read_arrival(path: Path) -> tuple[Arrival, Dataset]:
    with path.open("rb") as file:
        file.seek(PREAMBLE_BYTES + len(b"DICM"))
        tags = Tags(read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2))
        uids = tags.text("MediaStorageSOPClassUID"), tags.text("MediaStorageSOPInstanceUID")
        meta = FileMeta(*uids, UID(tags.text("TransferSyntaxUID")), labelled_checksum(path), file.tell())
        return parse_arrival(path, meta, BytesIO(file.read(HEADER_BYTES)))


def parse_arrival(path: Path, meta: FileMeta, start: BytesIO) -> tuple[Arrival, Dataset]:
    """`start` has the data set, or its first `HEADER_BYTES`. The header ends with Bits Allocated."""
    start.seek(0)
    syntax, pixel_checksum, rejection = meta.syntax, None, None
    header = _read_up_to(int(_BITS_ALLOCATED) + 1, start, syntax)
    # An image whose header is damaged or enormous from here on is still taken, and judged when measured.
    with suppress(Exception):
        rest = _read_up_to(int(_PIXEL_DATA), start, syntax)
        if start.tell() < HEADER_BYTES:
            pixel_checksum = _pixel_checksum(path, meta, start)
        if meta.sop_class == SOP_CLASSES[ResultKind.REJECTION_NOTE]:
            rejection = _rejection_in(Tags(rest))
    tags = Tags(header)
    arrival = Arrival(
        series_uid=text_of(header, "SeriesInstanceUID"),
        sop_instance_uid=text_of(header, "SOPInstanceUID") or meta.sop_instance,
        kind=kind_of(meta.sop_class),
        modality=text_of(header, "Modality")[:16] if _BITS_ALLOCATED in header else "",
        number=tags.number("InstanceNumber"),
        laterality=(tags.text("ImageLaterality") or tags.text("Laterality"))[:1],
        checksum=meta.checksum,
        pixel_checksum=pixel_checksum,
        compression=UNCOMPRESSED if syntax in _PLAIN_SYNTAXES else str(syntax),
        received_at=path.stat().st_mtime,
        rejection=rejection,
    )
    return arrival, header


def _read_up_to(end: int, stream: BinaryIO, syntax: UID) -> Dataset:
    return read_dataset(
        stream, syntax.is_implicit_VR, syntax.is_little_endian, stop_when=lambda tag, *_: int(tag) >= end
    )


def _pixel_checksum(path: Path, meta: FileMeta, start: BytesIO) -> int:
    """The CRC-32 of the value of the element that `start` is at, or 0 at the data set's end."""
    length = start.read(8 if meta.syntax.is_implicit_VR else 12)[-4:]
    left = int.from_bytes(length, "little" if meta.syntax.is_little_endian else "big")
    with start.getbuffer() as held:
        checksum, size = isal_zlib.crc32(held[start.tell() :][:left]), len(held)
    left -= size - start.tell()
    if left > 0 and size >= HEADER_BYTES:
        with path.open("rb") as file:
            file.seek(meta.data_at + size)
            while block := file.read(min(left, MEGABYTE)):
                left, checksum = left - len(block), isal_zlib.crc32(block, checksum)
    return checksum


def _rejection_in(note: Tags) -> Rejection | None:
    title = Tags(*note.items("ConceptNameCodeSequence"))
    code = title.text("CodingSchemeDesignator"), title.text("CodeValue")
    if code not in _TITLES:
        return None
    listed = (
        (text_of(series, "SeriesInstanceUID"), text_of(instance, "ReferencedSOPInstanceUID"))
        for study in note.items("CurrentRequestedProcedureEvidenceSequence")
        for series in Tags(study).items("ReferencedSeriesSequence")
        for instance in Tags(series).items("ReferencedSOPSequence")
    )
    return Rejection(_TITLES[code], tuple(dict.fromkeys(listed)))
