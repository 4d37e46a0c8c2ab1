"""Telling destinations of withdrawn results: a rejection note for archives, and a report for people."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime

from pydicom import Dataset
from sqlalchemy.orm import Session

from node.lifecycle import files, outbox
from node.records.identity import header_for
from node.records.restore import newest_header
from node.records.tables import UNDELIVERED, Delivery, DeliveryState, Fault, Result, Study
from node.site import Site
from node.work.job import write_result
from sr_templates.kinds import SOP_CLASSES, RejectionTitle, ResultKind, result_kind
from sr_templates.withdrawal import Grounds, SentResult, rejection_note, withdrawal_report


def notify(site: Site, session: Session, study: Study, *, is_measuring: bool) -> None:
    """Queue what each destination is owed. One that has left the settings may only have been renamed."""
    withdrawn = [to for each in study.results if each.withdrawn_at for to in each.deliveries if to.offered]
    now, archives = datetime.now(), _possible_archives(site, study)
    for name in dict.fromkeys(each.destination for each in withdrawn):
        sent = [each for each in withdrawn if each.destination == name]
        _cancel_outdated(study, name, sent)
        sent = [each for each in sent if not each.in_flight]
        kinds = each.kinds if (each := site.settings.named_destinations.get(name)) else set(ResultKind)

        # A new report says itself what it replaces, so the words wait until it is known whether one comes.
        reports = [
            each.result for each in study.deliveries if each.destination == name and _is_successor(each)
        ]
        replaced = {each.modality for each in reports}
        unexplained = [each for each in sent if not each.explained and each.result.modality not in replaced]
        if unexplained and not is_measuring:
            # An archive shows a study that it has rejected again as soon as a report arrives.
            would_revive = name in archives and any(each.result.rejected for each in unexplained)
            if ResultKind.REPORT in kinds and not would_revive:
                _queue(site, session, withdrawal_report, unexplained, now)
            for delivery in unexplained:
                delivery.explained = True

        unnoted = [each for each in sent if not each.noted]
        listed = [each for each in unnoted if not (each.result.rejected and archives == [name])]
        for group in _by_note(study, listed) if ResultKind.REJECTION_NOTE in kinds else ():
            _queue(site, session, rejection_note, group, now)
        for delivery in unnoted:
            delivery.noted = True


def _possible_archives(site: Site, study: Study) -> list[str]:
    """The destination that has sent the study and its notes, or all if no AE title tells which that is."""
    destinations, title = site.settings.named_destinations, study.caller.rpartition("@")[0]
    named = [name for name, each in destinations.items() if getattr(each, "ae_title", None) == title]
    return named or list(destinations)


def _is_successor(delivery: Delivery) -> bool:
    is_report = delivery.result.current and delivery.result.kind == ResultKind.REPORT
    return is_report and (delivery.state != DeliveryState.CANCELLED or bool(delivery.refusals))


def _cancel_outdated(study: Study, name: str, sent: Sequence[Delivery]) -> None:
    """An undelivered notice is made afresh once the patient is corrected, or the archive rejects a result."""
    for notice in (each for each in study.results if each.is_notice):
        listed = [each for each in sent if each.result.sop_instance_uid in notice.listed]
        for delivery in notice.deliveries if listed else ():
            if delivery.destination != name or delivery.state not in UNDELIVERED or delivery.in_flight:
                continue
            is_unknown = delivery.fault == Fault.NOTHING_TO_REJECT
            is_rejected = any(each.result.rejected for each in listed)
            is_outdated = (_latest(listed).corrected_to_id, is_rejected) != (
                notice.corrected_to_id,
                bool(notice.rejected),
            )
            if is_unknown or is_outdated:
                outbox.cancel(delivery, delivery.fault if is_unknown else "")
            for each in listed if is_outdated or (is_unknown and len(listed) > 1) else ():
                setattr(each, "explained" if notice.kind == ResultKind.REPORT else "noted", False)


def _by_note(study: Study, sent: Sequence[Delivery]) -> list[list[Delivery]]:
    """An archive stops at the first listed object that it lacks, so each doubtful one has its own note."""
    lacking = {each.destination for each in study.deliveries if each.fault == Fault.NOTHING_TO_REJECT}
    groups = defaultdict(list)
    for each in sent:
        may_lack = not each.delivered_at or each.destination in lacking
        groups[each.result.withdrawn_at, each.result.id if may_lack else None].append(each)
    return list(groups.values())


def _latest(sent: Sequence[Delivery]) -> Result:
    return max((each.result for each in sent), key=lambda each: (each.withdrawn_at or 0, each.id))


def _queue(
    site: Site, session: Session, build: Callable[..., Dataset], sent: Sequence[Delivery], now: datetime
) -> None:
    """On the grounds, and under the patient, of the latest withdrawal. Destinations share equal notices."""
    latest = _latest(sent)
    study, stated = latest.study, latest.grounds or {}
    filed_under = session.get_one(Study, latest.corrected_to_id or study.id)
    patient = newest_header(site.folder, filed_under) or header_for(filed_under.identity or study.identity)
    patient.StudyInstanceUID = study.study_uid
    grounds = Grounds(stated["words"], RejectionTitle(stated["title"]), stated.get("reader", ""))
    dataset = build(patient, list(map(_as_sent, sent)), grounds, now)
    notice = next((each for each in study.results if each.sop_instance_uid == dataset.SOPInstanceUID), None)
    if not notice:
        written = site.folder.scratch()
        notice = Result(
            sop_instance_uid=str(dataset.SOPInstanceUID),
            series_uid=str(dataset.SeriesInstanceUID),
            kind=result_kind(dataset),
            created_at=time.time(),
            checksum=write_result(dataset, written),
            listed=[each.result.sop_instance_uid for each in sent],
            corrected_to_id=latest.corrected_to_id,
            rejected=max(each.result.rejected for each in sent),
        )
        study.results.append(notice)
        files.put_in_place(site, study, {written: files.result_file(site, notice)})
    outbox.delivery_to(sent[0].destination, notice)


def _as_sent(delivery: Delivery) -> SentResult:
    result = delivery.result
    return SentResult(
        delivery.sent_class_uid or SOP_CLASSES[ResultKind(result.kind)],
        delivery.sent_uid or result.sop_instance_uid,
        result.series_uid,
        datetime.fromtimestamp(result.created_at),
    )
