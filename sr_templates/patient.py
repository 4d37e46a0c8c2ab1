"""The patient and study attributes that every result takes from its source."""

import re
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Self

from pydicom import Dataset, config
from pydicom.charset import convert_encodings
from pydicom.dataelem import RawDataElement
from pydicom.tag import BaseTag
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR

from pipelines.dicom.tags import TEXT_VRS, Tags

UTF_8 = "ISO_IR 192"
# A lone code extension term is common, and for these alphabets it means the same as the plain one.
_WITHOUT_EXTENSIONS = {
    f"ISO 2022 IR {number}": f"ISO_IR {number}"
    for number in (100, 101, 109, 110, 126, 127, 138, 144, 148, 166)
}
_WRITTEN_FAITHFULLY = {
    *_WITHOUT_EXTENSIONS.values(),
    UTF_8,
    "GB18030",
    "GBK",
    "ISO_IR 58",
    "ISO_IR 149",
    "ISO_IR 203",
}


def _matching(pattern: str) -> Callable[[str], str]:
    return lambda text: text if re.fullmatch(pattern, text, re.ASCII) else ""


def _date(text: str) -> str:
    digits = _matching(r"[12]\d{7}")(re.sub(r"[-./]", "", text))
    try:
        date.fromisoformat(digits)
    except ValueError:
        return ""
    return digits


def _time(text: str) -> str:
    return _matching(r"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?")(text.replace(":", ""))


_NAME_GROUP = r"(?=[^=]{0,64}(=|$))[^\\^=\0-\x1a]*(\^[^\\^=\0-\x1a]*){0,4}"
_POSITIVE_DECIMAL = _matching(r"(?=.{1,16}$)(?=.*[1-9])\d+(\.\d*)?")

# A PACS files by these, so they are copied whole, even where they break the standard.
_FILED_BY = ("PatientName", "PatientID", "IssuerOfPatientID", "TypeOfPatientID", "StudyID", "AccessionNumber")
_FILED_BY_SEQUENCES = (
    "IssuerOfPatientIDQualifiersSequence",
    "OtherPatientIDsSequence",
    "IssuerOfAccessionNumberSequence",
)
# These are mended, or else left empty.
_CHECKED: dict[str, Callable[[str], str]] = {
    "PatientBirthDate": _date,
    "PatientSex": lambda text: _matching("[MFO]")(text.upper()),
    "StudyDate": _date,
    "StudyTime": _time,
    "ReferringPhysicianName": _matching(rf"{_NAME_GROUP}(={_NAME_GROUP}){{0,2}}"),
    "StudyDescription": _matching(r"[^\\\0-\x1a]{0,64}"),
    "PatientAge": _matching(r"(?!000Y|999Y)\d{3}[DWMY]"),
    "PatientSize": _POSITIVE_DECIMAL,
    "PatientWeight": _POSITIVE_DECIMAL,
}
# Every object has these, if only as empty attributes.
_REQUIRED = (
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
)


@dataclass(frozen=True)
class PatientAndStudy:
    """`encoded` has the source's own bytes for the texts in `attributes`, and `character_set` is its own
    label for them, valid or not. Under any other label the same bytes would be another name."""

    attributes: Dataset
    encoded: dict[BaseTag, RawDataElement]
    character_set: list[str]

    @classmethod
    def of(cls, header: Dataset) -> Self:
        tags, attributes = Tags(header), Dataset()
        encoded: dict[BaseTag, RawDataElement] = {}
        # pydicom's complaints about a value quote it, and would put a patient's details in the log.
        with config.disable_value_validation():
            for keyword in (*_FILED_BY, *_CHECKED, "StudyInstanceUID"):
                if keyword in header or keyword in _REQUIRED:
                    setattr(attributes, keyword, _CHECKED.get(keyword, str)(tags.text(keyword)))
            for keyword in _FILED_BY_SEQUENCES:
                if items := _intact(tags.items(keyword)):
                    setattr(attributes, keyword, items)
        character_set = [str(term).strip() for term in tags.values("SpecificCharacterSet")]
        # A correction may have given the header another character set since it was read.
        is_as_read = convert_encodings(character_set) == convert_encodings(header.original_character_set)
        for element in attributes if is_as_read else ():
            raw = header.get_item(element.tag)
            if element.VR in TEXT_VRS and element.value and isinstance(raw, RawDataElement):
                value = (raw.value or b"") + b" " * (raw.length % 2)
                encoded[element.tag] = RawDataElement(
                    element.tag, element.VR, len(value), value, 0, False, True
                )
        if len(character_set) == 1 and not _has_escapes(encoded):
            character_set = [_WITHOUT_EXTENSIONS.get(character_set[0], character_set[0])]
        return cls(attributes, encoded, character_set)

    @cached_property
    def texts(self) -> list[tuple[str, str]]:
        """Each keyword and value, to derive UIDs from."""
        return [(each.keyword, str(each.value)) for each in self.attributes.iterall() if each.VR != "SQ"]

    def put_in(self, ds: Dataset) -> None:
        """An object with non-ASCII text of its own has set `UTF_8`. That stays only if the text needs it."""
        is_ascii = all(text.isascii() for _, text in self.texts) and not _has_escapes(self.encoded)
        as_encoded = not is_ascii and (ds.get("SpecificCharacterSet") != UTF_8 or self._can_encode(ds))
        ds.update(deepcopy(self.attributes))
        if as_encoded:
            ds.pop("SpecificCharacterSet", None)
            if self.character_set:
                with config.disable_value_validation():
                    ds.SpecificCharacterSet = self.character_set
            ds.update(self.encoded)  # type: ignore[arg-type]
        # Lets pydicom write what is already encoded without parsing it.
        ds.set_original_encoding(False, True, ds._character_set)

    def _can_encode(self, ds: Dataset) -> bool:
        """Python's codecs for the Japanese and Chinese terms hold more than pydicom can write under them."""
        if len(self.character_set) != 1 or self.character_set[0] not in _WRITTEN_FAITHFULLY:
            return False
        own = "".join(str(each.value) for each in ds.iterall() if each.VR in CUSTOMIZABLE_CHARSET_VR)
        [codec] = convert_encodings(self.character_set)
        return own.encode(codec, "ignore").decode(codec) == own


def _has_escapes(encoded: dict[BaseTag, RawDataElement]) -> bool:
    return any(b"\x1b" in (raw.value or b"") for raw in encoded.values())


def _intact(items: list[Dataset]) -> list[Dataset]:
    """Parsed copies of a sequence's items, or none if one is malformed."""
    try:
        copies = deepcopy(items)
        for item in copies:
            list(item.iterall())
    except Exception:  # pydicom parses a value on first use, and each VR fails in its own way
        return []
    return copies
