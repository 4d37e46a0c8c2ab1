"""One instance on its way from the network to a file."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from math import prod
from pathlib import Path
from typing import Any, BinaryIO, Literal

from isal import isal_zlib
from pydicom import Dataset
from pydicom.tag import Tag
from pydicom.uid import UID, ExplicitVRLittleEndian
from pynetdicom import PYNETDICOM_IMPLEMENTATION_UID

from node.site import MEGABYTE, Site
from node.spool.arrival import HEADER_BYTES, Arrival, FileMeta, parse_arrival
from node.storage.slots import PREAMBLE_BYTES
from node.text import cause
from pipelines.dicom.tags import Tags
from sr_templates.encoding import element

OUT_OF_RESOURCES = 0xA700
DOES_NOT_MATCH_CLASS = 0xA900
CANNOT_UNDERSTAND = 0xC000

_SIZE_TAGS = [Tag(keyword) for keyword in ("Rows", "Columns", "SamplesPerPixel", "BitsAllocated")]
_META_VERSION = struct.pack("<HH2sxxI2B", 2, 1, b"OB", 2, 0, 1)


@dataclass
class StoreRefusal(Exception):
    """An instance that we do not take, with the C-STORE status that says so."""

    status: int
    reason: str


class IncomingInstance(BytesIO):
    """Takes a data set in pieces and writes it to a slot. Only its beginning stays in memory.

    After a fault it drops what follows, so that the sender can finish and hear the refusal.
    """

    def __init__(self, site: Site, sop_class: str, sop_instance: str, syntax: UID) -> None:
        super().__init__()
        self._site = site
        self.sop_class = sop_class
        self.sop_instance = sop_instance
        self._syntax = syntax
        self._file: BinaryIO | None = None
        self._inflater: Any = None
        self._size = 0
        self._checksum = 0
        self._refusal: StoreRefusal | None = None

    def write(self, piece: Any) -> int:
        if not self._refusal:
            try:
                self._write(piece)
            except (StoreRefusal, OSError, zlib.error, struct.error, ValueError) as error:
                self._refusal = refusal_for(error)
                self.discard()
        return len(piece)

    def finish(self) -> tuple[Arrival, Dataset]:
        """Close the file, and read what is needed to file it."""
        if self._refusal or not self._file:
            raise self._refusal or StoreRefusal(CANNOT_UNDERSTAND, "The data set is empty.")
        self._file.close()
        meta = FileMeta(self.sop_class, self.sop_instance, self._syntax, self._checksum, self._data_at)
        arrival, header = parse_arrival(self._slot, meta, self)
        limit_mb = self._site.settings.limits.decoded_mb
        if _decoded_bytes(header, self._syntax) > limit_mb * MEGABYTE:
            raise StoreRefusal(
                OUT_OF_RESOURCES, f"The pixels exceed the limit of {limit_mb:g} MB once decoded."
            )
        return arrival, header

    def commit(self, target: Path) -> Path:
        """Make the finished instance durable as `target`, and hand over its slot."""
        self._site.folder.slots.commit(self._slot, self._checksum, target)
        self._file = None
        return self._slot

    def discard(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()
            self._slot.unlink(missing_ok=True)

    def _write(self, piece: bytes) -> None:
        file = self._file or self._begin()
        limit_mb = self._site.settings.limits.instance_mb
        for data in self._inflate(piece) if self._inflater else (piece,):
            if self._size < HEADER_BYTES:
                super().write(data)
            self._size += len(data)
            if self._size > limit_mb * MEGABYTE:
                raise StoreRefusal(OUT_OF_RESOURCES, f"The instance exceeds the limit of {limit_mb:g} MB.")
            file.write(data)
            self._checksum = isal_zlib.crc32(data, self._checksum)

    def _begin(self) -> BinaryIO:
        if self._site.database.is_lost:
            raise StoreRefusal(OUT_OF_RESOURCES, "The database cannot be written.")
        if not self._site.has_room():
            raise StoreRefusal(OUT_OF_RESOURCES, "The disk is full.")
        # Inflated here, against the limit, so that no later reader meets an unbounded stream.
        if self._syntax.is_deflated:
            self._syntax, self._inflater = ExplicitVRLittleEndian, zlib.decompressobj(-zlib.MAX_WBITS)
        opening = b"DICM" + self._file_meta()
        self._slot = self._site.folder.slots.take()
        self._file = self._slot.open("wb")
        self._file.write(bytes(PREAMBLE_BYTES) + opening)
        self._checksum, self._data_at = isal_zlib.crc32(opening), PREAMBLE_BYTES + len(opening)
        return self._file

    def _file_meta(self) -> bytes:
        """Building a data set for these few elements would add a sixth to an image's time."""
        elements = [
            _META_VERSION,
            element("MediaStorageSOPClassUID", self.sop_class.encode("ascii", "replace")),
            element("MediaStorageSOPInstanceUID", self.sop_instance.encode("ascii", "replace")),
            element("TransferSyntaxUID", self._syntax),
            element("ImplementationClassUID", PYNETDICOM_IMPLEMENTATION_UID),
        ]
        length = element("FileMetaInformationGroupLength", struct.pack("<I", sum(map(len, elements))))
        return b"".join([length, *elements])

    def _inflate(self, piece: bytes) -> Iterator[bytes]:
        while not self._inflater.eof and (data := self._inflater.decompress(piece, MEGABYTE)):
            yield data
            piece = self._inflater.unconsumed_tail


def refusal_for(error: Exception) -> StoreRefusal:
    if isinstance(error, StoreRefusal):
        return error
    # pydicom also reports a cut-off sequence as an OSError, but gives it no number.
    if isinstance(error, OSError) and error.errno:
        return StoreRefusal(OUT_OF_RESOURCES, f"The disk cannot be written: {cause(error)}.")
    return StoreRefusal(CANNOT_UNDERSTAND, "The data set cannot be read.")


def _decoded_bytes(header: Dataset, syntax: UID) -> float:
    """Read from the raw values: pydicom's conversion of them would add a sixth to an image's time."""
    values = (header.get_item(tag) for tag in _SIZE_TAGS)
    order: Literal["little", "big"] = "little" if syntax.is_little_endian else "big"
    sizes = [
        int.from_bytes(each.value[:2], order) for each in values if each and isinstance(each.value, bytes)
    ]
    return prod(sizes) * (Tags(header).number("NumberOfFrames") or 1) / 8
