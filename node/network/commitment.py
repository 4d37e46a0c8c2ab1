"""Storage commitment: asking a PACS whether it keeps our results, and hearing its answer."""

import time
from collections.abc import Collection, Sequence

from pydicom import Dataset
from pydicom.uid import generate_uid
from pynetdicom import build_context, evt
from sqlalchemy import select, update

from node.lifecycle import outbox
from node.lifecycle.outbox import Attempt
from node.lifecycle.reconcile import reconcile_all
from node.network.calling import associate
from node.network.contexts import COMMITMENT, UNCOMPRESSED
from node.records.tables import Delivery, DeliveryState, Fault
from node.settings import DicomDestination
from node.site import Site
from pipelines.errors import InputError

ASK_AGAIN_SECONDS = 600
_INSTANCE = "1.2.840.10008.1.20.1.1"
_RESULTS_AT_ONCE = 500
# Some answer on the association that asked. Most call back.
_LINGER_SECONDS = 1
# Failure Reasons, PS3.3 C.14.1.1. Processing failure, duplicate transaction and resource limitation say
# nothing about the result, so the node asks again.
_ASK_AGAIN = (0x0110, 0x0131, 0x0213)
_CLASS_NOT_SUPPORTED = 0x0122


def ask(site: Site, name: str, destination: DicomDestination) -> None:
    """Ask about the results that are sent and not yet confirmed."""
    unconfirmed = (Delivery.state == DeliveryState.UNCONFIRMED, Delivery.destination == name)
    with site.database.reading() as session:
        due = select(Delivery).where(*unconfirmed, Delivery.due_at <= time.time()).limit(_RESULTS_AT_ONCE)
        deliveries = session.scalars(due).all()
    if not deliveries:
        return
    try:
        _request(site, name, destination, deliveries)
        attempt, wait_seconds = Attempt(), ASK_AGAIN_SECONDS
    except InputError as error:
        attempt, wait_seconds = Attempt(Fault.UNREACHABLE, str(error)), outbox.LONGEST_WAIT_SECONDS
    with site.database.writing() as session:
        asked = update(Delivery).where(*unconfirmed, Delivery.id.in_([each.id for each in deliveries]))
        session.execute(asked.values(due_at=time.time() + wait_seconds))
        # An answer of "not yet" may have come while we asked, and must stay on record.
        session.execute(asked.where(Delivery.fault != Fault.NOT_COMMITTED_YET).values(attempt._asdict()))


def answer_report(event: evt.Event, site: Site, destinations: Collection[str]) -> tuple[int, None]:
    """Results are matched by UID, not by transaction, so a late answer to an earlier request counts."""
    report = event.event_information
    kept = [item.ReferencedSOPInstanceUID for item in report.get("ReferencedSOPSequence", ())]
    failed = {
        item.ReferencedSOPInstanceUID: item.get("FailureReason")
        for item in report.get("FailedSOPSequence", ())
    }
    unconfirmed = select(Delivery).where(
        Delivery.state == DeliveryState.UNCONFIRMED, Delivery.destination.in_(destinations)
    )
    with site.database.writing() as session:
        doubted = session.scalars(unconfirmed.where(Delivery.sent_uid.in_(failed))).all()
        outbox.record(session, [each for each in doubted if _not_committed(each, failed[each.sent_uid])])
        confirmed = session.scalars(unconfirmed.where(Delivery.sent_uid.in_(kept))).all()
        for delivery in confirmed:
            delivery.state, delivery.fault, delivery.reason = DeliveryState.DELIVERED, "", ""
        outbox.record(session, confirmed, confirmed=True)
        reconcile_all(site, session, [*doubted, *confirmed])
    return 0, None


def _not_committed(delivery: Delivery, code: int | None) -> bool:
    """Move the delivery on, and say whether that is news."""
    if code in _ASK_AGAIN:
        before, delivery.fault = delivery.reason, Fault.NOT_COMMITTED_YET
        delivery.reason = f"It cannot commit to the result at present (Failure Reason 0x{code:04X})."
        return delivery.reason != before
    if code == _CLASS_NOT_SUPPORTED:
        reason = "It took the result, but offers no storage commitment for this kind."
        return outbox.apply(delivery, Attempt(Fault.REFUSED_FINALLY, reason))
    return outbox.apply(
        delivery, Attempt(Fault.REFUSED, "It took the result, but does not commit to keeping it.")
    )


def _request(site: Site, name: str, destination: DicomDestination, deliveries: Sequence[Delivery]) -> None:
    request = Dataset()
    request.TransactionUID = generate_uid(prefix=None)
    request.ReferencedSOPSequence = [Dataset() for _ in deliveries]
    for item, delivery in zip(request.ReferencedSOPSequence, deliveries, strict=True):
        item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = delivery.sent_class_uid, delivery.sent_uid
    with associate(
        site.settings.listener.ae_title,
        destination,
        [build_context(COMMITMENT, UNCOMPRESSED)],
        evt_handlers=[(evt.EVT_N_EVENT_REPORT, answer_report, [site, [name]])],
    ) as assoc:
        if not assoc.is_established:
            raise InputError(f"{destination.address} does not offer storage commitment.")
        answer, _ = assoc.send_n_action(request, 1, COMMITMENT, _INSTANCE)
        if answer.get("Status") != 0:
            raise InputError(f"{destination.address} did not accept the request for storage commitment.")
        time.sleep(_LINGER_SECONDS)
