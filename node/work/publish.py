"""Turning an outcome into rows: the study's state, its results, the outbox and the audit log."""

import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from sqlalchemy.orm import Session

from node.admin.text import counted
from node.delivery.queue import enqueue
from node.records import audit
from node.records.tables import UNDELIVERED, InstanceState, Result, StoredInstance, Study, StudyState
from node.review import intake
from node.service.site import Site
from node.spool import holdings, result_files
from node.work.job import Failure, JobOutcome, WrittenResult
from node.work.unchanged import contexts, is_recomputed
from node.work.withdrawal import withdraw
from pipelines import __version__
from sr_templates.history import IssuedReport
from sr_templates.withdrawal import Grounds

_MEASURED_AGAIN = Grounds("The study has been measured again, and they no longer apply.")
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
        return
    _record_choices(session, study, outcome.choices)
    examined = [choice["source"] for choice in outcome.choices]
    unseen = holdings.findings_without_images(session, study, examined)
    if unseen and not outcome.results:
        study.state, study.reason = state_of(study.findings)
        audit.record(session, "finished", "What came later adds nothing to the earlier results.", study=study)
    elif any(finding["status"] != "declined" for finding in unseen):
        _fail(session, study, _ONLY_A_PART)
    else:
        _conclude(site, session, study, outcome, {finding["kind"] for finding in unseen})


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

    Returns those that were not current before, which are now in the outbox.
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
        if each.sop_instance_uid not in known or not result_files.is_intact(site, result):
            result_files.keep(site, result, each.path, each.checksum)
            lacking = {
                delivery.destination for delivery in result.deliveries if delivery.state in UNDELIVERED
            }
            enqueue(
                result, {name: to for name, to in site.settings.named_destinations.items() if name in lacking}
            )
        if not result.current:
            enqueue(result, site.settings.named_destinations)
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
    """The results of a modality whose images are `unseen` stay, unless there are new ones."""
    for finding in outcome.findings:
        detail = finding | {"software": __version__}
        audit.record(session, finding["status"], _describe(finding), study=study, detail=detail)
    made = {each.modality for each in outcome.results}
    # What the PACS has stays the record.
    kept = {modality for modality in made if is_recomputed(session, study, outcome, modality)}
    outcome = replace(
        outcome,
        findings=[each for each in study.findings if each["kind"] in kept]
        + [each for each in outcome.findings if each["kind"] not in kept],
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
    queued = sum(len(result.deliveries) for result in new)
    if new:
        summary = f"Made {counted(len(new), 'result')}; {queued} in the outbox."
    else:
        summary = (
            "The results are unchanged, so nothing is sent."
            if outcome.results or kept
            else "Nothing to send."
        )
    detail = {"results": {result.sop_instance_uid: result.kind for result in new}, "seconds": outcome.seconds}
    audit.record(session, "finished", summary, study=study, detail=detail)


def _record_choices(session: Session, study: Study, choices: Sequence[dict[str, Any]]) -> None:
    used = [choice for choice in choices if choice["used"]]
    reasons = " ".join(dict.fromkeys(choice["reason"] for choice in used or choices))
    summary = f"Chose {len(used)} of {counted(len(choices), 'input')}. {reasons}".strip()
    audit.record(session, "routed", summary, study=study, detail={"choices": choices})


def subject_of(finding: dict[str, Any]) -> str:
    side = {"L": ", left", "R": ", right"}.get(finding.get("side") or "", "")
    return f"{'CT' if finding['kind'] == 'ct' else 'Radiograph'} {finding['source']}{side}"


def _describe(finding: dict[str, Any]) -> str:
    subject = subject_of(finding)
    models = ", ".join(f"{name} {version}" for name, version in finding["models"].items())
    if finding["status"] == "measured":
        return f"{subject}: measured by {models}."
    return f"{subject}: {finding['reason']}"


def _shoulders(findings: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    return [finding for finding in findings if finding.get("shows_shoulder", True)]


def state_of(
    findings: Sequence[dict[str, Any]], choices: Sequence[dict[str, Any]] = ()
) -> tuple[StudyState, str]:
    shoulders = _shoulders(findings)
    if any(finding["status"] != "declined" for finding in shoulders):
        return StudyState.MEASURED, ""
    reasons = dict.fromkeys(each["reason"] for each in shoulders or findings or choices)
    return StudyState.DECLINED if shoulders else StudyState.NO_SHOULDER, " ".join(reasons)
