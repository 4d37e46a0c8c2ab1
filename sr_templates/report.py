"""The TID 1500 report. Its words come before its numbers, for viewers that show only text."""

from collections.abc import Iterable, Iterator

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code

from pipelines.catalogue import reported
from pipelines.findings import SOFTWARE_NAME, SOFTWARE_VERSION, Review, Thresholds
from sr_templates import codes, wording
from sr_templates.datasets import item
from sr_templates.encoding import encoded, raw_sequence
from sr_templates.header import Header
from sr_templates.history import IssuedReport
from sr_templates.kinds import ResultKind
from sr_templates.measurements import Content, container
from sr_templates.modalities import MODALITIES
from sr_templates.patient import UTF_8
from sr_templates.references import Reference, by_series
from sr_templates.summary import summarize
from sr_templates.uids import derive_uid


def measurement_report(
    header: Header,
    content: Content,
    evidence: Iterable[Reference],
    replaces: IssuedReport | None,
    thresholds: Thresholds | None,
) -> Dataset:
    """highdicom's own report class cannot say that nothing was measured, so the root is put together here."""
    study_uid, groups = header.source.study_uid, content.groups
    device = sr.DeviceObserverIdentifyingAttributes(derive_uid(SOFTWARE_NAME), SOFTWARE_NAME)
    algorithm = sr.AlgorithmIdentification(SOFTWARE_NAME, SOFTWARE_VERSION, header.versions[1:])
    review = wording.review_of(header.findings)
    spell = wording.without_symbols if review else wording.to_ascii
    statements = [
        sr.TextContentItem(name, spell(text), "CONTAINS")
        for name, text in _statements(header, replaces, thresholds)
    ]
    for group in groups:
        group.ContinuityOfContent = "SEPARATE"  # Or a viewer runs a group's lines together.
    # Under the usual title OHIF draws the groups and nothing else. Under any other it shows the text.
    title = codes.MEASUREMENT_REPORT if groups else codes.EMPTY_REPORT
    root = sr.ContainerContentItem(title, is_content_continuous=False, template_id="1500")
    children = [
        *sr.LanguageOfContentItemAndDescendants(sr.CodedConcept.from_code(codes.ENGLISH)),
        *sr.ObserverContext(sr.CodedConcept.from_code(codes.DEVICE), device),
        sr.CodeContentItem(codes.PROCEDURE_REPORTED, codes.PROCEDURES[header.source.kind], "HAS CONCEPT MOD"),
        container(codes.QUALITATIVE_EVALUATIONS, statements),
        *([container(codes.IMAGING_MEASUREMENTS, [*algorithm, *groups])] if groups else []),
        *content.containers,
    ]
    ds = header.new_object(ResultKind.REPORT)
    ds.CodingSchemeIdentificationSequence = [codes.private_scheme()]
    ds.update(root)
    if all(each.TextValue.isascii() for each in statements):
        ds.update(raw_sequence("ContentSequence", map(encoded, children)))
    else:
        ds.SpecificCharacterSet, ds.ContentSequence = UTF_8, children
    ds.CompletionFlag, ds.VerificationFlag, ds.PreliminaryFlag = "COMPLETE", "UNVERIFIED", "PRELIMINARY"
    if review:
        _verify(ds, review, header)
    ds.PerformedProcedureCodeSequence = []
    ds.ReferencedPerformedProcedureStepSequence = []
    ds.update(raw_sequence("CurrentRequestedProcedureEvidenceSequence", [by_series(study_uid, evidence)]))
    if replaces:
        predecessor = Reference(ds.SOPClassUID, replaces.sop_instance_uid, replaces.series_uid)
        ds.update(raw_sequence("PredecessorDocumentsSequence", [by_series(study_uid, [predecessor])]))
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
