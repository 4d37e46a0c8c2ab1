"""A DICOM file's header, and where its pixels start."""

import struct
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from numpy.typing import NDArray
from pydicom import Dataset, dcmread
from pydicom.filereader import read_dataset, read_preamble
from pydicom.pixels import as_pixel_options
from pydicom.uid import (
    UID,
    DeflatedExplicitVRLittleEndian,
    ExplicitVRBigEndian,
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
)
from pydicom.valuerep import VR

from pipelines.dicom.frames import CtFrame, frames_of
from pipelines.dicom.identity import Patient, patient_of, repair_uids
from pipelines.dicom.kinds import LOSSY_SYNTAXES, SECONDARY_CAPTURE, kind_of
from pipelines.dicom.tags import Tags
from pipelines.errors import InputError
from pipelines.findings import Kind
from pipelines.limits import MAX_INFLATED_BYTES
from pipelines.reading import reading

_KIND_OF_MODALITY: dict[str, Kind] = {"CT": "ct", "CR": "radiograph", "DX": "radiograph"}
_KNOWN_VRS = {vr.value for vr in VR}
_BARE_SYNTAXES = {
    (True, True): ImplicitVRLittleEndian,
    (False, True): ExplicitVRLittleEndian,
    (False, False): ExplicitVRBigEndian,
}


@dataclass(frozen=True, eq=False)
class Instance:
    """`header` has usable study, series and instance UIDs. `pixels_at` is None where there are no pixels.

    `decoded` holds a single slice’s HU from when they are read ahead until they are used.
    """

    path: Path
    header: Dataset
    pixels_at: int | None
    decoded: list[NDArray] = field(default_factory=list)

    @cached_property
    def tags(self) -> Tags:
        return Tags(self.header, self.header.file_meta)

    @property
    def uid(self) -> str:
        return self.tags.text("SOPInstanceUID")

    @cached_property
    def series_uid(self) -> str:
        return self.tags.text("SeriesInstanceUID")

    @cached_property
    def sop_class(self) -> str:
        return self.tags.text("SOPClassUID") or self.tags.text("MediaStorageSOPClassUID")

    @cached_property
    def syntax(self) -> UID:
        return UID(self.tags.text("TransferSyntaxUID"))

    @cached_property
    def kind(self) -> Kind | None:
        if self.sop_class in ("", SECONDARY_CAPTURE):
            return _KIND_OF_MODALITY.get(self.tags.text("Modality").upper())
        return kind_of(self.sop_class)

    @cached_property
    def shape(self) -> tuple[int, int]:
        return int(self.tags.number("Rows") or 0), int(self.tags.number("Columns") or 0)

    @cached_property
    def patient(self) -> Patient:
        return patient_of(self.tags)

    @cached_property
    def ct_frames(self) -> list[CtFrame]:
        return list(frames_of(self.header)) if self.kind == "ct" else []

    @cached_property
    def pixel_options(self) -> dict[str, Any]:
        """What pydicom's decoders need. Use this within `reading`."""
        return as_pixel_options(self.header, pixel_keyword="PixelData")

    @cached_property
    def is_lossy(self) -> bool:
        stated = self.tags.text("LossyImageCompression")
        return stated == "01" or (stated != "00" and self.syntax in LOSSY_SYNTAXES)


def looks_like_dicom(path: Path) -> bool:
    """True with the DICM mark, and for a bare data set, which starts with an element of group 2 or 8."""
    try:
        with path.open("rb") as file:
            start = file.read(132)
    except OSError:
        return False
    return start[128:] == b"DICM" or (start[:2] in (b"\x02\0", b"\x08\0") and start[3:4] == b"\0")


def read_instance(path: Path) -> Instance:
    with reading("The DICOM file"), path.open("rb") as file:
        if not looks_like_dicom(path):
            raise InputError("The file is not DICOM.")
        deflated = _check_inflation(file)
        header = dcmread(file, stop_before_pixels=True, force=True)
        if not header.file_meta.get("TransferSyntaxUID"):
            header.file_meta.TransferSyntaxUID = _BARE_SYNTAXES[header.original_encoding]  # type: ignore[index]
        for garbled in [tag for tag, raw in header.items() if raw.VR and raw.VR not in _KNOWN_VRS]:
            del header[garbled]  # pydicom would raise wherever it was first used
        header.buffer = None  # of a deflated file, this holds all the pixels
        instance = Instance(path, header, 0 if deflated else _find_pixels(file))
        if not (instance.sop_class or instance.kind):
            raise InputError("The DICOM file is damaged: it does not say what it holds.")
        if instance.kind and (instance.pixels_at is None or not all(instance.shape)):
            raise InputError("The DICOM file is damaged or cut short: it has no pixels.")
        repair_uids(header, path)
    return instance


def _find_pixels(file: BinaryIO) -> int | None:
    """The offset of the value of Pixel Data, before whose tag the header's parser has stopped."""
    start, element = file.tell(), file.read(8)
    if element[:4] not in (struct.pack("<2H", 0x7FE0, 0x10), struct.pack(">2H", 0x7FE0, 0x10)):
        return None
    return start + (12 if element[4:] in (b"OB\0\0", b"OW\0\0", b"UN\0\0") else 8)


def _check_inflation(file: BinaryIO) -> bool:
    """Whether the file is deflated. pydicom inflates such a file whole, so its size is counted first."""
    read_preamble(file, force=True)
    meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    deflated = Tags(meta).text("TransferSyntaxUID") == DeflatedExplicitVRLittleEndian
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while deflated and not inflater.eof and (chunk := file.read(2**14)):
        size += len(inflater.decompress(chunk))
        if size > MAX_INFLATED_BYTES:
            raise InputError(f"The DICOM file inflates past the limit of {MAX_INFLATED_BYTES:,} bytes.")
    file.seek(0)
    return deflated
