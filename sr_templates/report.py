"""The TID 1500 report. Its words come before its numbers, for viewers that show only text."""

from collections.abc import Iterable, Iterator, Sequence

import highdicom as hd
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code

from pipelines.findings import (
    SOFTWARE_NAME,
    SOFTWARE_VERSION,
    AngleFinding,
    CuffFinding,
    Thresholds,
)
from sr_templates import codes, wording
from sr_templates.common import Header, put
from sr_templates.encoding import element, raw_sequence, reference, sequence
from sr_templates.history import IssuedReport
from sr_templates.kinds import SOP_CLASSES, ResultKind
from sr_templates.measurements import scapula_angles
from sr_templates.source import Instance
from sr_templates.summary import summarize
from sr_templates.uids import derive_uid

_REPORT_CLASS = SOP_CLASSES[ResultKind.REPORT]


def measurement_report(
    header: Header,
    groups: Sequence[Dataset],
    evidence: Iterable[Instance],
    replaces: IssuedReport | None,
    thresholds: Thresholds | None,
) -> Dataset:
    """highdicom's own report class cannot say that nothing was measured, so the root is put together here."""
    study_uid = header.source.study_uid
    device = sr.DeviceObserverIdentifyingAttributes(derive_uid(SOFTWARE_NAME), SOFTWARE_NAME)
    algorithm = sr.AlgorithmIdentification(SOFTWARE_NAME, SOFTWARE_VERSION, header.versions[1:])
    statements = [
        sr.TextContentItem(name, wording.to_ascii(text), "CONTAINS")
        for name, text in _statements(header, replaces, thresholds)
    ]
    for group in groups:
        group.ContinuityOfContent = "SEPARATE"  # Or a viewer runs a group's lines together.
    # Under the usual title OHIF draws the groups and nothing else. Under any other it shows the text.
    title = codes.MEASUREMENT_REPORT if groups else codes.EMPTY_REPORT
    root = sr.ContainerContentItem(title, is_content_continuous=False, template_id="1500")
    content = [
        *sr.LanguageOfContentItemAndDescendants(sr.CodedConcept.from_code(codes.ENGLISH)),
        *sr.ObserverContext(sr.CodedConcept.from_code(codes.DEVICE), device),
        sr.CodeContentItem(codes.PROCEDURE_REPORTED, codes.PROCEDURES[header.source.kind], "HAS CONCEPT MOD"),
        _container(codes.QUALITATIVE_EVALUATIONS, statements),
        *([_container(codes.IMAGING_MEASUREMENTS, [*algorithm, *groups])] if groups else []),
        *(
            _container(codes.SCAPULA_ANGLES, scapula_angles(finding))
            for finding in header.findings
            if isinstance(finding, CuffFinding) and finding.bone_angles_deg
        ),
    ]
    ds = hd.SOPClass(
        study_instance_uid=study_uid,
        sop_class_uid=_REPORT_CLASS,
        modality="SR",
        coding_schemes=[codes.private_scheme()],
        **header.arguments,
    )
    ds.update(put(root, ContentSequence=content))
    ds.CompletionFlag, ds.VerificationFlag, ds.PreliminaryFlag = "COMPLETE", "UNVERIFIED", "PRELIMINARY"
    ds.PerformedProcedureCodeSequence = []
    ds.ReferencedPerformedProcedureStepSequence = []
    ds.update(raw_sequence("CurrentRequestedProcedureEvidenceSequence", [_by_series(study_uid, evidence)]))
    if replaces:
        predecessor = Instance(_REPORT_CLASS, replaces.sop_instance_uid, replaces.series_uid)
        ds.update(raw_sequence("PredecessorDocumentsSequence", [_by_series(study_uid, [predecessor])]))
    return header.stamp(ds)


def _statements(
    header: Header, replaces: IssuedReport | None, thresholds: Thresholds | None
) -> Iterator[tuple[Code, str]]:
    findings = header.findings
    for finding in findings:
        for caution in wording.cautions(finding):
            yield codes.CAUTION, f"{wording.shoulder_name(finding)}: {caution}"
    if replaces:
        yield (
            codes.REPLACES,
            f"The report of {wording.moment(replaces.created_at)}, whose result has changed.",
        )
    yield codes.SUMMARY, summarize(findings)
    for finding in findings:
        for what, reason in wording.omissions(finding):
            yield codes.NOT_MEASURED, f"{wording.shoulder_name(finding)}, {what}: {reason}"
    if header.source.kind == "ct":
        limits = [f.thresholds for f in findings if isinstance(f, CuffFinding)]
        if limits:
            yield codes.COMMENT, f"{wording.RATIOS} {wording.thresholds(limits[0])}"
        elif thresholds:
            yield codes.COMMENT, wording.thresholds(thresholds)
    for finding in findings:
        if isinstance(finding, CuffFinding) and (signs := wording.further_values(finding)):
            yield codes.COMMENT, f"{wording.shoulder_name(finding)}: {' '.join(signs)}"
    if any(wording.has_margins(finding) for finding in findings):
        yield codes.COMMENT, wording.MARGINS
    if any(isinstance(finding, AngleFinding) for finding in findings):
        yield codes.COMMENT, wording.GROUP_MEANS
    yield codes.INTENDED_USE, f"{wording.NOTICE} Made by {', '.join(header.versions)}."


def _container(name: Code, children: Sequence[Dataset]) -> Dataset:
    container = sr.ContainerContentItem(name, is_content_continuous=False, relationship_type="CONTAINS")
    return put(container, ContentSequence=children)


def _by_series(study_uid: str, instances: Iterable[Instance]) -> bytes:
    series: dict[str, list[bytes]] = {}
    for instance in dict.fromkeys(instances):
        series.setdefault(instance.series_uid, []).append(reference(instance))
    items = (
        sequence("ReferencedSOPSequence", *own) + element("SeriesInstanceUID", uid)
        for uid, own in series.items()
    )
    return sequence("ReferencedSeriesSequence", *items) + element("StudyInstanceUID", study_uid)
