"""The two objects that withdraw results: a report for people, and an IOCM rejection note for archives.

The node's own process writes them, so they do without highdicom, which is slow to load.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from pydicom import Dataset
from pydicom.uid import UID

from pipelines.findings import SOFTWARE_NAME
from sr_templates import wording
from sr_templates.datasets import item, new_object, put
from sr_templates.encoding import raw_sequence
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
    content = [
        *_observers(grounds.reader),
        *(_text(_code("121106", "DCM", "Comment"), statement) for statement in statements),
    ]
    title = _code("WITHDRAWAL", PRIVATE_SCHEME, "Results withdrawn")
    ds = _document(ResultKind.REPORT, WITHDRAWAL_REPORT, patient, sent, title, content, now)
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
    references = [
        item(
            RelationshipType="CONTAINS",
            ValueType="IMAGE" if each.sop_class_uid in _IMAGE_CLASSES else "COMPOSITE",
            ReferencedSOPSequence=[
                item(ReferencedSOPClassUID=each.sop_class_uid, ReferencedSOPInstanceUID=each.sop_instance_uid)
            ],
        )
        for each in sent
    ]
    description = _text(
        _code("113012", "DCM", "Key Object Description"), f"Results withdrawn. {grounds.words}"
    )
    title = _code(grounds.title.value, "DCM", grounds.title.meaning)
    content = [*_observers(grounds.reader), description, *references]
    ds = _document(ResultKind.REJECTION_NOTE, REJECTION_NOTE, patient, sent, title, content, now)
    _list_in(ds, "CurrentRequestedProcedureEvidenceSequence", sent)
    template = item(MappingResource="DCMR", TemplateIdentifier="2010")
    return put(ds, ContentTemplateSequence=[template])


def _document(
    kind: ResultKind,
    place: Series,
    patient: Dataset,
    sent: Sequence[SentResult],
    title: Dataset,
    content: Sequence[Dataset],
    now: datetime,
) -> Dataset:
    filed_under = PatientAndStudy.of(patient)
    uid = derive_uid(kind, filed_under.texts, title.CodeValue, [each.sop_instance_uid for each in sent], now)
    ds = put(
        new_object(kind, uid, place, derive_uid(uid, "series"), now, wording.versions(models=())),
        ReferencedPerformedProcedureStepSequence=[],
        ValueType="CONTAINER",
        ConceptNameCodeSequence=[title],
        ContinuityOfContent="SEPARATE",
        ContentSequence=list(content),
    )
    if not all(str(each.get("TextValue") or each.get("PersonName", "")).isascii() for each in content):
        ds.SpecificCharacterSet = UTF_8
    filed_under.put_in(ds)
    return ds


def _code(value: str, scheme: str, meaning: str) -> Dataset:
    return item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)


def _text(name: Dataset, text: str) -> Dataset:
    return item(
        RelationshipType="CONTAINS",
        ValueType="TEXT",
        ConceptNameCodeSequence=[name],
        TextValue=wording.without_symbols(text),
    )


def _observers(reader: str) -> list[Dataset]:
    """TID 1002: this software, and the reader if there is one."""

    def stated(value: str, meaning: str, **content: object) -> Dataset:
        name = _code(value, "DCM", meaning)
        return item(RelationshipType="HAS OBS CONTEXT", ConceptNameCodeSequence=[name], **content)

    def of_type(value: str, meaning: str) -> Dataset:
        code = _code(value, "DCM", meaning)
        return stated("121005", "Observer Type", ValueType="CODE", ConceptCodeSequence=[code])

    uid = stated("121012", "Device Observer UID", ValueType="UIDREF", UID=derive_uid(SOFTWARE_NAME))
    name = stated("121008", "Person Observer Name", ValueType="PNAME", PersonName=reader)
    return [of_type("121007", "Device"), uid, *([of_type("121006", "Person"), name] if reader else [])]


def _list_in(ds: Dataset, keyword: str, sent: Sequence[SentResult]) -> None:
    references = (Reference(each.sop_class_uid, each.sop_instance_uid, each.series_uid) for each in sent)
    ds.update(raw_sequence(keyword, [by_series(ds.StudyInstanceUID, references)]))
