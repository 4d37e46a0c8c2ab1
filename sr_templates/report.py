"""The TID 1500 report. Its words come before its numbers, for viewers that show only text."""

from collections.abc import Iterable, Iterator

from pydicom import Dataset

from pipelines.catalogue import reported
from pipelines.findings import SOFTWARE_NAME, SOFTWARE_VERSION, Review, Thresholds
from sr_templates import codes, wording
from sr_templates.codes import Code
from sr_templates.datasets import item
from sr_templates.encoding import raw_sequences
from sr_templates.header import Header
from sr_templates.history import IssuedReport
from sr_templates.items import MODIFIES, coded, container, observers, put_root, text
from sr_templates.kinds import PRIVATE_SCHEME, ResultKind
from sr_templates.measurements import Content
from sr_templates.modalities import MODALITIES
from sr_templates.patient import UTF_8
from sr_templates.references import Reference, by_series
from sr_templates.summary import summarize


def measurement_report(
    header: Header,
    content: Content,
    evidence: Iterable[Reference],
    replaces: IssuedReport | None,
    thresholds: Thresholds | None,
) -> Dataset:
    study_uid, groups = header.source.study_uid, content.groups
    algorithm = [
        text(codes.ALGORITHM_NAME, SOFTWARE_NAME, MODIFIES),
        text(codes.ALGORITHM_VERSION, SOFTWARE_VERSION, MODIFIES),
        *(text(codes.ALGORITHM_PARAMETERS, model, MODIFIES) for model in header.versions[1:]),
    ]
    review = wording.review_of(header.findings)
    spell = wording.without_symbols if review else wording.to_ascii
    statements = [(name, spell(words)) for name, words in _statements(header, replaces, thresholds)]
    children = [
        coded(codes.LANGUAGE, codes.ENGLISH, MODIFIES),
        *observers(),
        coded(codes.PROCEDURE_REPORTED, codes.PROCEDURES[header.source.kind], MODIFIES),
        container(codes.QUALITATIVE_EVALUATIONS, [text(*each) for each in statements]),
        *([container(codes.IMAGING_MEASUREMENTS, [*algorithm, *groups])] if groups else []),
        *content.containers,
    ]
    ds = header.new_object(ResultKind.REPORT)
    ds.CodingSchemeIdentificationSequence = [
        item(
            CodingSchemeDesignator=PRIVATE_SCHEME,
            CodingSchemeName=f"{SOFTWARE_NAME} measurements",
            CodingSchemeResponsibleOrganization=SOFTWARE_NAME,
        )
    ]
    # Under the usual title OHIF draws the groups and nothing else. Under any other it shows the text.
    put_root(ds, codes.MEASUREMENT_REPORT if groups else codes.EMPTY_REPORT, children, template="1500")
    if not all(words.isascii() for _, words in statements):
        ds.SpecificCharacterSet = UTF_8
    ds.CompletionFlag, ds.VerificationFlag, ds.PreliminaryFlag = "COMPLETE", "UNVERIFIED", "PRELIMINARY"
    if review:
        _verify(ds, review, header)
    ds.PerformedProcedureCodeSequence = []
    ds.update(raw_sequences(CurrentRequestedProcedureEvidenceSequence=[by_series(study_uid, evidence)]))
    if replaces:
        predecessor = Reference(ds.SOPClassUID, replaces.sop_instance_uid, replaces.series_uid)
        ds.update(raw_sequences(PredecessorDocumentsSequence=[by_series(study_uid, [predecessor])]))
    return header.with_patient(ds)


def _verify(ds: Dataset, review: Review, header: Header) -> None:
    ds.VerificationFlag, ds.PreliminaryFlag = "VERIFIED", "FINAL"
    organization = header.source.tags.text("InstitutionName").replace("\\", " ")[:64] or "Unknown"
    if not (review.by + organization).isascii():
        ds.SpecificCharacterSet = UTF_8
    ds.VerifyingObserverSequence = [
        item(
            VerifyingObserverName=review.by,
            VerifyingOrganization=organization,
            VerificationDateTime=f"{review.at:%Y%m%d%H%M%S}",
            VerifyingObserverIdentificationCodeSequence=[],
        )
    ]


def _statements(
    header: Header, replaces: IssuedReport | None, thresholds: Thresholds | None
) -> Iterator[tuple[Code, str]]:
    findings = header.findings
    for finding in findings:
        for caution in wording.cautions(finding):
            yield codes.CAUTION, f"{wording.shoulder_name(finding)}: {caution}"
    if replaces:
        why = "which a reader has reviewed" if wording.review_of(findings) else "whose result has changed"
        yield codes.REPLACES, f"The report of {wording.moment(replaces.created_at)}, {why}."
    yield codes.SUMMARY, summarize(findings)
    for finding in findings:
        for what, reason in wording.omissions(finding):
            yield codes.NOT_MEASURED, f"{wording.shoulder_name(finding)}, {what}: {reason}"
    for comment in MODALITIES[header.source.kind].comments(findings, thresholds):
        yield codes.COMMENT, comment
    values = reported(value for finding in findings for value in finding.values if value.number is not None)
    if rows := dict.fromkeys(value.measurement for value in values):
        yield codes.COMMENT, " ".join(f"{row.label}: {wording.phrase(row.data_definition)}" for row in rows)
    if any(wording.has_margins(finding) for finding in findings):
        yield codes.COMMENT, wording.MARGINS
    yield codes.INTENDED_USE, f"{wording.notice(*findings)} Made by {', '.join(header.versions)}."
