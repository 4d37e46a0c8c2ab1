"""The step that ends every event: it makes a study's derived columns and its outbox follow the rule."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict

from sqlalchemy.orm import Session

from node.lifecycle import files, outbox
from node.lifecycle.notices import notify
from node.lifecycle.rule import CORRECTED_SINCE, ExamRuling, is_taken_back, rule
from node.records import audit
from node.records.database import after_commit, number_change
from node.records.tables import (
    IN_PROGRESS,
    NOTE,
    UNDELIVERED,
    UNSENT,
    Delivery,
    Fault,
    Progress,
    Result,
    StoredExam,
    StoredInstance,
    Study,
)
from node.site import Site
from node.text import counted
from pipelines.findings import KIND_NAMES
from sr_templates.withdrawal import Grounds


def reconcile(site: Site, session: Session, study: Study, actor: str = "node") -> None:
    """In the transaction that has stored the event. Repeating it changes nothing."""
    session.flush()
    _give_up_deleted(study)
    ruling = rule(study)
    for exam in study.exams:
        _follow_review(session, study, exam, ruling.exams[exam.kind])
        _follow_results(site, session, study, exam, ruling.exams[exam.kind], actor)
    study.state, study.reason = ruling.state, ruling.reason
    study.findings = [finding for each in ruling.exams.values() for finding in each.findings]
    study.disputed = any(each.doubt for each in study.conflicts)
    study.held_since = (study.held_since or time.time()) if any(each.held for each in study.exams) else None
    if study.progress == Progress.DUE:
        held = session.query(StoredInstance).filter_by(
            study=study, deleted=False, superseded=False, rejected=""
        )
        study.images = held.filter(StoredInstance.kind.is_distinct_from(NOTE)).count()
    notify(site, session, study, is_measuring=study.state in IN_PROGRESS and study.images > 0)
    for delivery in study.deliveries if study.disputed else ():
        # It now waits for the choice, and no longer for its destination.
        if delivery.state in UNSENT and delivery.fault == Fault.UNREACHABLE:
            outbox.queue_afresh(delivery)
    number_change(session, study)
    after_commit(session, lambda: files.sweep(site, study))


def reconcile_all(site: Site, session: Session, deliveries: Iterable[Delivery]) -> None:
    for study in dict.fromkeys(each.result.study for each in deliveries):
        reconcile(site, session, study)


def _give_up_deleted(study: Study) -> None:
    """A purged study keeps each notice until that has been delivered."""
    for result in study.results:
        undelivered = [each for each in result.deliveries if each.state in UNDELIVERED]
        if study.purged and not (result.is_notice and undelivered):
            result.deleted = True
        for delivery in undelivered if result.deleted else ():
            is_owed = delivery.state in UNSENT and not delivery.refusals
            outbox.cancel(delivery, Fault.DAMAGED if is_owed else "")


def _follow_review(session: Session, study: Study, exam: StoredExam, ruling: ExamRuling) -> None:
    """What no longer holds is forgotten, so it does not come back with its images."""
    ended = [] if ruling.verdicts else study.verdicts(exam.kind)
    void = [each for each in study.proposals_of(exam.kind) if each not in ruling.proposals]
    for verdict in ended:
        verdict.current = False
    for proposal in void:
        study.proposals.remove(proposal)
    if (ended or void) and not ruling.verdicts:
        exam.automatic, exam.verified = [], []
    if ended:
        summary = f"The verdict of {ended[0].by} no longer applies. {CORRECTED_SINCE}"
        audit.record(session, "reopened", summary, study=study, detail={"kind": exam.kind})
    if ruling.held and not exam.held:
        summary = f"{KIND_NAMES[exam.kind]}: the results wait for a reader. {ruling.doubt}"
        audit.record(session, "held", summary.strip(), study=study)
    exam.waiting, exam.held, exam.doubt = ruling.waiting, ruling.held, ruling.doubt


def _follow_results(
    site: Site, session: Session, study: Study, exam: StoredExam, ruling: ExamRuling, actor: str
) -> None:
    new = [each for each in ruling.live if not each.current]
    for result in ruling.live:
        result.current, result.corrected_to_id = True, None
    for result in new:
        outbox.send(result, site.settings.named_destinations)
    own = [each for each in study.results if each.modality == exam.kind and not each.withdrawn_at]
    stale = [each for each in own if each not in ruling.live]
    # Release 0.2.0 withdrew nothing. What it left goes with the next change, and not with the upgrade.
    if stale and (new or any(each.current for each in stale) or is_taken_back(study)):
        _withdraw(session, study, stale, ruling.grounds, actor)


def _withdraw(
    session: Session, study: Study, results: Sequence[Result], grounds: Grounds, actor: str
) -> None:
    now = time.time()
    for result in results:
        result.current, result.withdrawn_at, result.grounds = False, now, asdict(grounds)
        for delivery in result.deliveries:
            if delivery.state in UNDELIVERED:
                outbox.cancel(delivery)
    sent = sum(any(each.offered for each in result.deliveries) for result in results)
    summary = f"Withdrew {counted(len(results), 'result')}, of which {sent} had been sent. {grounds.words}"
    detail = {"results": {result.sop_instance_uid: result.kind for result in results}}
    audit.record(session, "withdrawn", summary, study=study, actor=actor, detail=detail)
