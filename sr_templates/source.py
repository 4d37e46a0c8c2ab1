"""What a result takes from the images that it describes, made fit to write."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

from pydicom import Dataset
from pydicom.charset import python_encoding
from pydicom.errors import BytesLengthException
from pydicom.multival import MultiValue
from pydicom.uid import ComputedRadiographyImageStorage, CTImageStorage

from pipelines.findings import Kind
from sr_templates.uids import derive_uid

LATIN_1, UTF_8 = "ISO_IR 100", "ISO_IR 192"
_USUAL_CLASSES = {"ct": CTImageStorage, "radiograph": ComputedRadiographyImageStorage}
_CONTROLS = re.compile(r"[\x00-\x1f\x7f]")


class Instance(NamedTuple):
    sop_class_uid: str
    sop_instance_uid: str
    series_uid: str


@dataclass(frozen=True, eq=False)
class Source:
    """A CT series or one radiograph."""

    kind: Kind
    headers: Sequence[Dataset]

    def values(self, keyword: str) -> list[Any]:
        """An attribute of the first image, as a list that is empty where it is missing or unreadable."""
        try:
            value = self.headers[0].get(keyword)
        except (ValueError, BytesLengthException):
            return []
        if value is None or value == "":
            return []
        return list(value) if isinstance(value, MultiValue | list) else [value]

    def text(self, keyword: str) -> str:
        return _CONTROLS.sub("", "\\".join(map(str, self.values(keyword)))).strip()

    def number(self, keyword: str) -> float | None:
        first = self.text(keyword).split("\\")[0]
        return float(first) if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?)?", first) else None

    @cached_property
    def study_uid(self) -> str:
        patient = self.text("PatientID"), self.text("PatientName")
        return _uid(self.text("StudyInstanceUID"), "study", patient, self.text("StudyDate"))

    @cached_property
    def series_uid(self) -> str:
        return _uid(self.text("SeriesInstanceUID"), "series", self.study_uid)

    @cached_property
    def frame_of_reference_uid(self) -> str:
        return _uid(self.text("FrameOfReferenceUID"), "frame of reference", self.series_uid)

    @cached_property
    def instances(self) -> list[Instance]:
        sop_class = self.text("SOPClassUID")
        sop_class = sop_class if _is_uid(sop_class) else _USUAL_CLASSES[self.kind]
        uids = (_uid(str(h.get("SOPInstanceUID")), self.series_uid, n) for n, h in enumerate(self.headers))
        return [Instance(sop_class, uid, self.series_uid) for uid in uids]

    @property
    def is_lossy(self) -> bool:
        return self.text("LossyImageCompression") == "01"

    @property
    def uid(self) -> str:
        """Names the input wherever it is stored. A late slice that changes no finding leaves it alone."""
        return self.series_uid if self.kind == "ct" else self.instances[0].sop_instance_uid

    @property
    def subject(self) -> tuple[str, ...]:
        """Sources with the same subject share a report."""
        return self.kind, self.study_uid, self.text("PatientID"), self.text("PatientName")

    @cached_property
    def patient_and_study(self) -> dict[str, Any]:
        """Invalid values are left empty, but name and ID stay as they are: the PACS files by them."""
        attributes: dict[str, Any] = {key: clean(self.text(key)) for key, clean in _REQUIRED.items()}
        optional = {key: clean(self.text(key)) for key, clean in _OPTIONAL.items() if key in self.headers[0]}
        attributes |= optional
        if character_set := self._character_set("".join(attributes.values())):
            attributes["SpecificCharacterSet"] = character_set
        return attributes | {"StudyInstanceUID": self.study_uid}

    def _character_set(self, text: str) -> list[str]:
        """The source's own, which its PACS is known to read, if that is valid and can hold the text."""
        terms = [str(term) for term in self.values("SpecificCharacterSet")]
        if terms and all(term in python_encoding and term.isupper() for term in terms if term):
            if len(terms) == 1:
                terms = [_WITHOUT_EXTENSIONS.get(terms[0], terms[0])]
            codecs = [python_encoding[term] for term in terms if term]
            if all(
                any(char.encode(codec, "ignore") for codec in codecs) for char in text if not char.isascii()
            ):
                return [term for term in terms if term != "ISO_IR 6"] or self._undeclared(text)
            return [UTF_8]
        return self._undeclared(text)

    @staticmethod
    def _undeclared(text: str) -> list[str]:
        return [] if text.isascii() else [LATIN_1 if max(text) <= "\xff" else UTF_8]


# A lone code extension term is common, and means the same as the plain one.
_WITHOUT_EXTENSIONS = {
    term.replace("ISO_IR", "ISO 2022 IR"): term for term in python_encoding if term.startswith("ISO_IR")
}


def _is_uid(text: str) -> bool:
    """Leading zeros are against the standard, but a PACS holds the study under them, so they pass."""
    return len(text) <= 64 and bool(re.fullmatch(r"[0-9]+(\.[0-9]+)+", text))


def _uid(text: str, *context: object) -> str:
    return text if _is_uid(text) else derive_uid(text, context)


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


def _sex(text: str) -> str:
    return _matching("[MFO]")(text.upper())


_SHORT_STRING = _matching(r"[^\\]{0,16}")
_LONG_STRING = _matching(r"[^\\]{0,64}")
_NAME_GROUP = r"(?=[^=]{0,64}(=|$))[^\\^=]*(\^[^\\^=]*){0,4}"
_POSITIVE_DECIMAL = _matching(r"(?=.{1,16}$)(?=.*[1-9])\d+(\.\d*)?")

_REQUIRED: dict[str, Callable[[str], str]] = {
    "PatientName": str,
    "PatientID": str,
    "PatientBirthDate": _date,
    "PatientSex": _sex,
    "StudyDate": _date,
    "StudyTime": _time,
    "StudyID": _SHORT_STRING,
    "AccessionNumber": _SHORT_STRING,
    "ReferringPhysicianName": _matching(rf"{_NAME_GROUP}(={_NAME_GROUP}){{0,2}}"),
}
_OPTIONAL: dict[str, Callable[[str], str]] = {
    "IssuerOfPatientID": _LONG_STRING,
    "StudyDescription": _LONG_STRING,
    "PatientAge": _matching(r"(?!000Y|999Y)\d{3}[DWMY]"),
    "PatientSize": _POSITIVE_DECIMAL,
    "PatientWeight": _POSITIVE_DECIMAL,
}
