"""Long sequences of small items, written straight as Explicit VR Little Endian.

A scan has hundreds of slices, and building and writing a dataset for each costs more than all the rest of
a result set. pydicom writes these bytes as they are, and parses them if anyone looks inside.
"""

import struct
from collections.abc import Iterable
from functools import cache

from pydicom import Dataset
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element
from pydicom.tag import BaseTag, Tag

_ITEM = b"\xfe\xff\x00\xe0"


@cache
def _start(keyword: str) -> tuple[bytes, str]:
    tag, vr = Tag(keyword), dictionary_VR(keyword)
    return struct.pack("<HH2s", tag.group, tag.element, vr.encode()), vr


def element(keyword: str, value: str | bytes) -> bytes:
    """For value representations with a two-byte length. An item's elements go in tag order."""
    start, vr = _start(keyword)
    data = value.encode("ascii") if isinstance(value, str) else value
    data += (b"\0" if vr == "UI" else b" ") * (len(data) % 2)
    return start + struct.pack("<H", len(data)) + data


def sequence(keyword: str, *items: bytes) -> bytes:
    data = _items(items)
    return _start(keyword)[0] + struct.pack("<HI", 0, len(data)) + data


def encoded(item: Dataset) -> bytes:
    """An item whose text is ASCII. Sequences and plain strings, of which a report has thousands, are written
    here, and everything else by pydicom."""
    parts = []
    for each in item:
        if each.VR == "SQ":
            parts.append(sequence(each.keyword, *map(encoded, each.value)))
        elif each.VR in ("CS", "LO", "SH", "UI") and isinstance(each.value, str) and each.value.isascii():
            parts.append(element(each.keyword, each.value))
        else:
            buffer = DicomBytesIO()
            buffer.is_little_endian, buffer.is_implicit_VR = True, False
            write_data_element(buffer, each)
            parts.append(buffer.getvalue())
    return b"".join(parts)


def raw_sequence(keyword: str, items: Iterable[bytes]) -> dict[BaseTag, DataElement | RawDataElement]:
    """To update a dataset with."""
    data = _items(items)
    return {Tag(keyword): RawDataElement(Tag(keyword), "SQ", len(data), data, 0, False, True)}


def _items(items: Iterable[bytes]) -> bytes:
    return b"".join(_ITEM + struct.pack("<I", len(item)) + item for item in items)
