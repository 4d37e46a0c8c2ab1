"""The two objects that withdraw results: a report for people, and an IOCM rejection note for archives."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from pydicom import Dataset
from pydicom.uid import UID

from pipelines.findings import SOFTWARE_NAME
from sr_templates import codes, wording
from sr_templates.codes import Code
from sr_templates.datasets import item, new_object, put
from sr_templates.encoding import raw_sequences
from sr_templates.items import CONTAINS, content_item, observers, put_root, text
from sr_templates.kinds import PRIVATE_SCHEME, SOP_CLASSES, RejectionTitle, ResultKind
from sr_templates.patient import UTF_8, PatientAndStudy
from sr_templates.references import Reference, by_series
from sr_templates.series import Series
from sr_templates.uids import derive_uid

WITHDRAWAL_REPORT = Series(9091, "Results withdrawn (automatic, research use)")
REJECTION_NOTE = Series(9092, "Rejection note (automatic, research use)")
_IMAGE_CLASSES = [
    SOP_CLASSES[kind] for kind in (ResultKind.SECTION, ResultKind.SEGMENTATION, ResultKind.KEY_IMAGE)
]


@dataclass(frozen=True)
class Grounds:
    """`words` is a sentence for a radiologist. It goes in the audit log too, so it names no patient.

    `reader` is who rejected the results on review, if anybody did.
    """

    words: str
    title: RejectionTitle = RejectionTitle.QUALITY
    reader: str = ""


class SentResult(NamedTuple):
    sop_class_uid: str
    sop_instance_uid: str
    series_uid: str
    created_at: datetime


def withdrawal_report(
    patient: Dataset, sent: Sequence[SentResult], grounds: Grounds, now: datetime
) -> Dataset:
    """`patient` is the header of an image in the study."""
    times = dict.fromkeys(wording.moment(each.created_at) for each in sent)
    statements = [
        f"Do not use the results that {SOFTWARE_NAME} made for this study at {', '.join(times)}."
        " The report, the key images and all that came with them are withdrawn.",
        grounds.words,
        "Any results that take their place come with a report of their own.",
    ]
    title = Code("WITHDRAWAL", PRIVATE_SCHEME, "Results withdrawn")
    content = [text(codes.COMMENT, wording.without_symbols(each)) for each in statements]
    ds = _document(ResultKind.REPORT, WITHDRAWAL_REPORT, patient, sent, title, grounds, content, now)
    if reports := [each for each in sent if UID(each.sop_class_uid).name.endswith("SR Storage")]:
        _list_in(ds, "PredecessorDocumentsSequence", reports)
    return put(
        ds,
        CompletionFlag="COMPLETE",
        VerificationFlag="UNVERIFIED",
        PerformedProcedureCodeSequence=[],
        CodingSchemeIdentificationSequence=[item(CodingSchemeDesignator=PRIVATE_SCHEME)],
    )


def rejection_note(patient: Dataset, sent: Sequence[SentResult], grounds: Grounds, now: datetime) -> Dataset:
    """A Key Object Selection document, TID 2010."""
    description = wording.without_symbols(f"Results withdrawn. {grounds.words}")
    content = [text(codes.KEY_OBJECT_DESCRIPTION, description)]
    for each in sent:
        kind = "IMAGE" if each.sop_class_uid in _IMAGE_CLASSES else "COMPOSITE"
        content.append(
            content_item(CONTAINS, kind, None, ReferencedSOPSequence=[Reference(*each[:3]).encoded()])
        )
    title = Code(grounds.title.value, "DCM", grounds.title.meaning)
    ds = _document(ResultKind.REJECTION_NOTE, REJECTION_NOTE, patient, sent, title, grounds, content, now)
    _list_in(ds, "CurrentRequestedProcedureEvidenceSequence", sent)
    return ds


def _document(
    kind: ResultKind,
    place: Series,
    patient: Dataset,
    sent: Sequence[SentResult],
    title: Code,
    grounds: Grounds,
    content: Sequence[bytes],
    now: datetime,
) -> Dataset:
    filed_under = PatientAndStudy.of(patient)
    uid = derive_uid(kind, filed_under.texts, title.value, [each.sop_instance_uid for each in sent], now)
    ds = new_object(kind, uid, place, derive_uid(uid, "series"), now, wording.versions(models=()))
    template = "2010" if kind == ResultKind.REJECTION_NOTE else None
    put_root(ds, title, [*observers(grounds.reader), *content], template)
    if not (grounds.reader + wording.without_symbols(grounds.words)).isascii():
        ds.SpecificCharacterSet = UTF_8
    filed_under.put_in(ds)
    return ds


def _list_in(ds: Dataset, keyword: str, sent: Sequence[SentResult]) -> None:
    references = (Reference(*each[:3]) for each in sent)
    ds.update(raw_sequences(**{keyword: [by_series(ds.StudyInstanceUID, references)]}))
