"""Turning an outcome into rows: the study's state, its results, the outbox and the audit log."""

import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from sqlalchemy.orm import Session

from node.analysis.stored_finding import StoredFinding
from node.delivery.queue import enqueue
from node.records import audit
from node.records.tables import DeliveryState, InstanceState, Result, StoredInstance, Study, StudyState
from node.review import intake
from node.site import Site
from node.spool import holdings, result_files
from node.text import counted, sentences
from node.work.job import Failure, JobOutcome, WrittenResult
from node.work.unchanged import contexts, is_recomputed
from node.work.withdrawal import withdraw
from pipelines import __version__
from sr_templates.history import IssuedReport
from sr_templates.withdrawal import Grounds

_MEASURED_AGAIN = Grounds("The study has been measured again, and they no longer apply.")
_IMAGES_REPLACED = Grounds("They were made from images that have since been replaced.")
_NOTHING_NEW = "What came later adds nothing to the earlier results."
_ONLY_A_PART = (
    "The earlier report rests on images that the node has deleted, and a part of the study cannot replace it."
    " Send or pull the whole study again."
)


def publish(site: Site, session: Session, study: Study, outcome: JobOutcome | Failure) -> None:
    """All in the caller's transaction, so that after a crash a study has its whole result set or none."""
    study.finished_at = time.time()
    intake.end_void_verdicts(site, session, study)
    if isinstance(outcome, Failure):
        _fail(session, study, outcome.reason)
    else:
        _record_choices(session, study, outcome.choices)
        examined = [choice["source"] for choice in outcome.choices]
        unseen = holdings.findings_without_images(session, study, examined)
        if unseen and not outcome.results:
            study.state, study.reason = state_of(study.findings)
            audit.record(session, "finished", _NOTHING_NEW, study=study)
        elif any(finding.status != "declined" for finding in unseen):
            _fail(session, study, _ONLY_A_PART)
        else:
            _conclude(site, session, study, outcome, {finding.kind for finding in unseen})
    # Numbers must not outlast their images, even where no new ones take their place.
    stale = [result for result in study.results if result.current and result.lacks_findings]
    withdraw(site, session, study, stale, _IMAGES_REPLACED)


def issued_reports(study: Study) -> list[IssuedReport]:
    """Oldest first, for `build_results`."""
    withdrawn = frozenset(result.sop_instance_uid for result in study.results if result.withdrawn_at)
    return [
        replace(IssuedReport(**each.report), withdrawn=withdrawn) for each in study.results if each.report
    ]


def issue(
    site: Site,
    session: Session,
    study: Study,
    modality: str,
    written: Sequence[WrittenResult],
    grounds: Grounds,
    actor: str = "node",
) -> list[Result]:
    """Make these the study's results for one modality, and withdraw its others on these `grounds`.

    Returns those that are new, or in the outbox again.
    """
    known = {result.sop_instance_uid: result for result in study.results}
    new = []
    for each, context in zip(written, contexts(session, study, written), strict=True):
        result = known.get(each.sop_instance_uid)
        if not result:
            result = Result(
                sop_instance_uid=each.sop_instance_uid,
                series_uid=each.series_uid,
                kind=each.kind,
                has_numbers=each.has_numbers,
                created_at=time.time(),
                current=False,
                report=asdict(each.report) if each.report else None,
            )
            study.results.append(result)
        # What has been sent under a UID stays as it was, unless its file is damaged or gone.
        is_intact = each.sop_instance_uid in known and result_files.is_intact(site, result)
        if not is_intact:
            result_files.keep(site, result, each.path, each.checksum)
        if not (result.current and is_intact):
            served = {to.destination for to in result.deliveries if to.state == DeliveryState.DELIVERED}
            lacking = {
                name: to for name, to in site.settings.named_destinations.items() if name not in served
            }
            if enqueue(result, lacking) or not result.current:
                new.append(result)
        result.current, result.modality, result.context = True, modality, context
    kept = {each.sop_instance_uid for each in written}
    replaced = [
        each for each in study.results if each.modality == modality and each.sop_instance_uid not in kept
    ]
    withdraw(site, session, study, replaced, grounds, actor)
    return new


def _fail(session: Session, study: Study, reason: str) -> None:
    study.state, study.reason = StudyState.FAILED, reason
    audit.record(session, "failed", reason, study=study)


def _conclude(site: Site, session: Session, study: Study, outcome: JobOutcome, unseen: set[str]) -> None:
    """A modality whose images are `unseen` keeps its findings and results, unless there are new ones."""
    for finding in outcome.findings:
        detail = finding.as_json() | {"software": __version__}
        audit.record(session, finding.status, _describe(finding), study=study, detail=detail)
    made = {each.modality for each in outcome.results}
    # What the PACS has stays the record.
    recomputed = {modality for modality in made if is_recomputed(session, study, outcome, modality)}
    kept = recomputed | (unseen - made)
    outcome = replace(
        outcome,
        findings=[each for each in study.findings if each.kind in kept]
        + [each for each in outcome.findings if each.kind not in kept],
        results=[each for each in outcome.results if each.modality not in kept],
    )
    outcome, reviewed = intake.take_in(site, session, study, outcome)
    study.state, study.reason = state_of(outcome.findings, outcome.choices)
    taken_back = StoredInstance.state.in_((InstanceState.SUPERSEDED, InstanceState.REJECTED))
    if study.state == StudyState.NO_SHOULDER and holdings.instances_of(session, study, taken_back):
        study.state, study.reason = StudyState.WITHDRAWN, "The PACS has corrected or rejected its images."
    study.findings, study.seconds = outcome.findings, outcome.seconds
    earlier = {result.modality for result in study.results if result.modality} - unseen - reviewed - kept
    new = []
    for modality in sorted(earlier | {each.modality for each in outcome.results}):
        written = [each for each in outcome.results if each.modality == modality]
        new += issue(site, session, study, modality, written, _MEASURED_AGAIN)
    queued = sum(each.state == DeliveryState.PENDING for result in new for each in result.deliveries)
    if new:
        summary = f"Made {counted(len(new), 'result')}; {queued} in the outbox."
    elif outcome.results or recomputed:
        summary = "The results are unchanged, so nothing is sent."
    else:
        summary = "Nothing to send."
    detail = {"results": {result.sop_instance_uid: result.kind for result in new}, "seconds": outcome.seconds}
    audit.record(session, "finished", summary, study=study, detail=detail)


def _record_choices(session: Session, study: Study, choices: Sequence[dict[str, Any]]) -> None:
    used = [choice for choice in choices if choice["used"]]
    reasons = sentences(choice["reason"] for choice in used or choices)
    summary = f"Chose {len(used)} of {counted(len(choices), 'input')}. {reasons}".strip()
    audit.record(session, "routed", summary, study=study, detail={"choices": choices})


def subject_of(finding: StoredFinding) -> str:
    side = {"L": ", left", "R": ", right"}.get(finding.side or "", "")
    return f"{'CT' if finding.kind == 'ct' else 'Radiograph'} {finding.source}{side}"


def _describe(finding: StoredFinding) -> str:
    subject = subject_of(finding)
    models = ", ".join(f"{name} {version}" for name, version in finding.models.items())
    if finding.status == "measured":
        return f"{subject}: measured by {models}."
    return f"{subject}: {finding.reason}"


def state_of(
    findings: Sequence[StoredFinding], choices: Sequence[dict[str, Any]] = ()
) -> tuple[StudyState, str]:
    shoulders = holdings.of_shoulders(findings)
    if any(finding.status != "declined" for finding in shoulders):
        return StudyState.MEASURED, ""
    reasons = sentences(
        [each.reason for each in shoulders or findings] or [each["reason"] for each in choices]
    )
    return StudyState.DECLINED if shoulders else StudyState.NO_SHOULDER, reasons
