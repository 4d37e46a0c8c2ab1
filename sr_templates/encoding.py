"""Sequences of small items, written straight as Explicit VR Little Endian.

A result set has thousands of items, and a dataset for each costs more than all the rest of it. pydicom writes
these bytes as they are, and parses them if anyone looks inside.
"""

import struct
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.tag import BaseTag, Tag

_ITEM = b"\xfe\xff\x00\xe0"
_NUMBERS = {"US": "<u2", "UL": "<u4", "FL": "<f4", "FD": "<f8"}


@cache
def _entry(keyword: str) -> tuple[int, str]:
    return int(Tag(keyword)), dictionary_VR(keyword)


def element(keyword: str, value: Any) -> bytes:
    """`value` is a text, numbers, or a sequence's encoded items. Text is written as UTF-8."""
    tag, vr = _entry(keyword)
    if vr == "SQ":
        data = _items(value)
    elif vr in _NUMBERS:
        data = np.asarray(value, _NUMBERS[vr]).tobytes()
    else:
        data = value if isinstance(value, bytes) else str(value).encode()
        data += (b"\0" if vr == "UI" else b" ") * (len(data) % 2)
    layout = "<HH2s2xI" if vr in ("SQ", "UC", "UT") else "<HH2sH"
    return struct.pack(layout, *divmod(tag, 0x10000), vr.encode(), len(data)) + data


def encoded(**attributes: Any) -> bytes:
    """An item, without the attributes that are None."""
    return b"".join(
        element(keyword, attributes[keyword])
        for keyword in sorted(attributes, key=_entry)
        if attributes[keyword] is not None
    )


def raw_sequences(**sequences: Iterable[bytes]) -> dict[BaseTag, DataElement | RawDataElement]:
    """To update a dataset with."""
    values = {Tag(keyword): _items(items) for keyword, items in sequences.items()}
    return {tag: RawDataElement(tag, "SQ", len(data), data, 0, False, True) for tag, data in values.items()}


def _items(items: Iterable[bytes]) -> bytes:
    return b"".join(_ITEM + struct.pack("<I", len(item)) + item for item in items)
