"""Attributes as plain values. One that is missing, empty or malformed reads as unknown."""

import math
import re
from collections.abc import MutableSequence
from functools import cache
from typing import Any

from pydicom import Dataset
from pydicom.charset import python_encoding
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.tag import BaseTag, Tag

TEXT_VRS = ("LO", "PN", "SH")
_ASCII_VRS = ("AS", "CS", "DA", "DS", "IS", "TM", "UI")

# pydicom would read these as Latin-1. The first two are not in the standard, but scanners write them.
python_encoding.update({"ISO_IR 149": "cp949", "ISO_IR 58": "GBK", "ISO_IR 203": "iso8859_15"})
# pydicom leaves this escape sequence in text that it has decoded.
_TO_GB_2312 = "\x1b$)A"


class Tags:
    """Looks in each dataset in turn, so that a frame's attributes can stand before its file's."""

    def __init__(self, *datasets: Dataset) -> None:
        self.datasets = datasets

    def values(self, keyword: str) -> list[Any]:
        tag, vr = _look_up(keyword)
        for dataset in self.datasets:
            element = dataset.get_item(tag, keep_deferred=True)
            if element is None:
                continue
            if isinstance(element.value, bytes) and (vr in _ASCII_VRS or _is_plain(vr, element.value)):
                # Splitting the bytes takes a tenth of the time that pydicom's checked types do.
                value: Any = element.value.decode("latin-1").strip(" \0").split("\\")
            else:
                try:
                    if vr in TEXT_VRS and isinstance(element, RawDataElement):
                        # The dataset keeps the bytes, which the results copy.
                        encoding = dataset.original_character_set
                        value = convert_raw_data_element(element, encoding=encoding, ds=dataset).value
                    else:
                        value = dataset[tag].value
                except Exception:  # pydicom parses a value on first use, and each VR fails in its own way
                    continue
            values = list(value) if isinstance(value, MutableSequence) else [value]
            if values and values[0] is not None and (isinstance(values[0], Dataset) or values != [""]):
                return values
        return []

    def text(self, keyword: str) -> str:
        return "\\".join(map(str, self.values(keyword))).replace(_TO_GB_2312, "").strip(" \0")

    def words(self, *keywords: str) -> list[str]:
        """The runs of letters and digits in these attributes, in capitals."""
        return re.findall(r"[A-Z0-9]+", " ".join(map(self.text, keywords)).upper())

    def numbers(self, keyword: str, count: int | None = None) -> tuple[float, ...]:
        """Empty unless all are finite and there are `count` of them. A decimal comma is understood."""
        try:
            numbers = tuple(float(str(value).replace(",", ".")) for value in self.values(keyword))
        except ValueError:
            return ()
        return numbers if count in (None, len(numbers)) and all(map(math.isfinite, numbers)) else ()

    def number(self, keyword: str) -> float | None:
        return next(iter(self.numbers(keyword)), None)

    def spacing(self, keyword: str) -> tuple[float, ...]:
        """Two positive numbers, or none."""
        pair = self.numbers(keyword, 2)
        return pair if pair and min(pair) > 0 else ()

    def items(self, keyword: str) -> list[Dataset]:
        return [item for item in self.values(keyword) if isinstance(item, Dataset)]


def _is_plain(vr: str, value: bytes) -> bool:
    """Whether this is a string that reads the same in every character set."""
    return vr in ("LO", "SH") and value.isascii() and b"\x1b" not in value


@cache
def _look_up(keyword: str) -> tuple[BaseTag, str]:
    return Tag(keyword), dictionary_VR(keyword)
