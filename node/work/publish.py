"""Turning an outcome into rows: the study's state, its results, the outbox and the audit log."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from sqlalchemy.orm import Session

from node.admin.text import counted
from node.delivery.enqueue import enqueue
from node.records import audit
from node.records.tables import Result, Study, StudyState
from node.service.site import Site
from node.spool import durable
from node.spool.retention import findings_without_images
from node.work.job import Failure, Outcome, WrittenResult
from pipelines import __version__

_ONLY_A_PART = (
    "The earlier report rests on images that the node has deleted, and a part of the study cannot replace it."
    " Send or pull the whole study again."
)


def publish(site: Site, session: Session, study: Study, outcome: Outcome | Failure) -> None:
    """All in the caller's transaction, so that after a crash a study has its whole result set or none."""
    study.finished_at = time.time()
    if isinstance(outcome, Failure):
        _fail(session, study, outcome.reason)
        return
    _record_choices(session, study, outcome.choices)
    examined = [choice["source"] for choice in outcome.choices]
    unseen = _shoulders(findings_without_images(session, study, examined))
    if unseen and not outcome.results:
        study.state, study.reason = _verdict(Outcome(study.findings))
        audit.record(session, "finished", "What came later adds nothing to the earlier results.", study=study)
    elif any(finding["status"] != "declined" for finding in unseen):
        _fail(session, study, _ONLY_A_PART)
    else:
        _issue(site, session, study, outcome)


def _fail(session: Session, study: Study, reason: str) -> None:
    study.state, study.reason = StudyState.FAILED, reason
    audit.record(session, "failed", reason, study=study)


def _issue(site: Site, session: Session, study: Study, outcome: Outcome) -> None:
    for finding in outcome.findings:
        detail = finding | {"software": __version__}
        audit.record(session, finding["status"], _describe(finding), study=study, detail=detail)
    study.state, study.reason = _verdict(outcome)
    study.findings, study.seconds = outcome.findings, outcome.seconds
    new = _keep_results(site, study, outcome.results)
    queued = sum(enqueue(result, site.settings.named_destinations) for result in new)
    if new:
        summary = f"Made {counted(len(new), 'result')}; {queued} in the outbox."
    else:
        summary = "The results are unchanged, so nothing is sent." if outcome.results else "Nothing to send."
    detail = {"results": {result.sop_instance_uid: result.kind for result in new}, "seconds": outcome.seconds}
    audit.record(session, "finished", summary, study=study, detail=detail)


def _record_choices(session: Session, study: Study, choices: Sequence[dict[str, Any]]) -> None:
    used = [choice for choice in choices if choice["used"]]
    reasons = " ".join(dict.fromkeys(choice["reason"] for choice in used or choices))
    summary = f"Chose {len(used)} of {counted(len(choices), 'input')}. {reasons}".strip()
    audit.record(session, "routed", summary, study=study, detail={"choices": choices})


def _describe(finding: dict[str, Any]) -> str:
    side = {"L": ", left", "R": ", right"}.get(finding.get("side") or "", "")
    subject = f"{'CT' if finding['kind'] == 'ct' else 'Radiograph'} {finding['source']}{side}"
    models = ", ".join(f"{name} {version}" for name, version in finding["models"].items())
    if finding["status"] == "measured":
        return f"{subject}: measured by {models}."
    return f"{subject}: {finding['reason']}"


def _shoulders(findings: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    return [finding for finding in findings if finding.get("shows_shoulder", True)]


def _verdict(outcome: Outcome) -> tuple[StudyState, str]:
    shoulders = _shoulders(outcome.findings)
    if any(finding["status"] != "declined" for finding in shoulders):
        return StudyState.MEASURED, ""
    reasons = dict.fromkeys(each["reason"] for each in shoulders or outcome.findings or outcome.choices)
    return StudyState.DECLINED if shoulders else StudyState.NO_SHOULDER, " ".join(reasons)


def _keep_results(site: Site, study: Study, written: Sequence[WrittenResult]) -> list[Result]:
    """Store the results, and return those that no earlier run has made."""
    known = {result.sop_instance_uid: result for result in study.results}
    for uid, result in known.items():
        result.current = any(each.sop_instance_uid == uid for each in written)
    new = []
    if written:
        durable.make_folder(site.folder.results(study.key))
    for each in written:
        path = site.folder.result(study.key, each.sop_instance_uid)
        # What has been sent under a UID stays as it was.
        if each.sop_instance_uid not in known or not path.exists():
            durable.move(each.path, path)
        if each.sop_instance_uid not in known:
            report = asdict(each.report) if each.report else None
            new.append(
                Result(
                    sop_instance_uid=each.sop_instance_uid,
                    kind=each.kind,
                    created_at=time.time(),
                    report=report,
                )
            )
    study.results.extend(new)
    return new
