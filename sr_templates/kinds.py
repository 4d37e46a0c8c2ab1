"""The kinds of result object, and how to know one that comes back."""

from collections.abc import Mapping
from enum import StrEnum
from typing import TYPE_CHECKING

from sr_templates.uids import is_own_uid

if TYPE_CHECKING:
    from pydicom import Dataset


class ResultKind(StrEnum):
    SECTION = "section"
    SEGMENTATION = "segmentation"
    REPORT = "report"
    KEY_IMAGE = "key_image"
    PRESENTATION_STATE = "presentation_state"
    REJECTION_NOTE = "rejection_note"


class RejectionTitle(StrEnum):
    """The DCM codes that make a Key Object Selection document a rejection note."""

    QUALITY = "113001"
    PATIENT_SAFETY = "113037"
    WORKLIST = "113038"

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    RejectionTitle.QUALITY: "Rejected for Quality Reasons",
    RejectionTitle.PATIENT_SAFETY: "Rejected for Patient Safety Reasons",
    RejectionTitle.WORKLIST: "Incorrect Modality Worklist Entry",
}
PRIVATE_SCHEME = "99SHOULDERNODE"
# The title of a report, and the third Image Type of a key image, that has no number.
NO_NUMBERS = "NO_MEASUREMENT"
# What a report says it was made from: CID 100, as the template asks. The finding sites name the shoulder.
PROCEDURES = {
    "ct": ("25045-6", "LN", "CT unspecified body region"),
    "radiograph": ("363679005", "SCT", "Imaging procedure"),
}


SOP_CLASSES: Mapping[ResultKind, str] = {
    ResultKind.SECTION: "1.2.840.10008.5.1.4.1.1.2",
    ResultKind.SEGMENTATION: "1.2.840.10008.5.1.4.1.1.66.4",
    ResultKind.REPORT: "1.2.840.10008.5.1.4.1.1.88.34",
    ResultKind.KEY_IMAGE: "1.2.840.10008.5.1.4.1.1.7",
    ResultKind.PRESENTATION_STATE: "1.2.840.10008.5.1.4.1.1.11.1",
    ResultKind.REJECTION_NOTE: "1.2.840.10008.5.1.4.1.1.88.59",
}
FALLBACK_REPORT_CLASS = "1.2.840.10008.5.1.4.1.1.88.33"

_KINDS = {uid: kind for kind, uid in SOP_CLASSES.items()} | {FALLBACK_REPORT_CLASS: ResultKind.REPORT}


def result_kind(ds: "Dataset") -> ResultKind:
    return _KINDS[ds.SOPClassUID]


def has_numbers(ds: "Dataset") -> bool:
    """False for a report or key image that only says why nothing was measured."""
    titles = [code.CodeValue for code in ds.get("ConceptNameCodeSequence", ())]
    return NO_NUMBERS not in (*titles, *ds.get("ImageType", ()))


def is_own_result(ds: "Dataset") -> bool:
    """Either sign is enough, since an anonymiser may replace the UIDs or remove the equipment."""
    # These load pydicom and numpy, which reading the settings does not need.
    from pipelines.dicom.tags import Tags
    from pipelines.findings import SOFTWARE_NAME

    tags = Tags(ds)
    return tags.text("ManufacturerModelName") == SOFTWARE_NAME or is_own_uid(tags.text("SOPInstanceUID"))
