"""The outbox: the states of a delivery, and what moves it between them."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sqlalchemy.orm import Session

from node.records import audit
from node.records.tables import Delivery, DeliveryState, Fault, Result
from node.settings import Destination
from node.text import counted

ATTEMPTS_BEFORE_FAILED = 4
LONGEST_WAIT_SECONDS = 30
# A PACS that is starting, or short of a licence, may refuse what it later takes. These add up to a day.
REFUSAL_WAITS_SECONDS: tuple[float, ...] = (2, 8, 20, 30, 240, 1500, 5400, 21_600, 57_600)
REFUSALS = (Fault.REFUSED, Fault.REFUSED_FINALLY, Fault.NOTHING_TO_REJECT, Fault.DAMAGED)


class Attempt(NamedTuple):
    """What came of sending one result. Without a fault, the destination has it."""

    fault: str = ""
    reason: str = ""


STORED = Attempt()


def delivery_to(name: str, result: Result) -> Delivery:
    if all(each.destination != name for each in result.deliveries):
        result.deliveries.append(Delivery(destination=name, state=DeliveryState.PENDING, fault="", reason=""))
    return next(each for each in result.deliveries if each.destination == name)


def send(result: Result, destinations: Mapping[str, Destination]) -> None:
    """Queue a result for each destination that takes its kind and does not have it."""
    for name, destination in destinations.items():
        if destination.takes(result.kind, result.has_numbers):
            delivery = delivery_to(name, result)
            if delivery.state != DeliveryState.DELIVERED:
                queue_afresh(delivery)


def queue_afresh(delivery: Delivery, *, keep_fault: bool = False) -> None:
    if not keep_fault:
        delivery.fault = delivery.reason = ""
    delivery.state, delivery.due_at, delivery.attempts, delivery.refusals = DeliveryState.PENDING, 0.0, 0, 0


def cancel(delivery: Delivery, fault: str = "") -> None:
    delivery.state, delivery.fault, delivery.reason = DeliveryState.CANCELLED, fault, ""


def apply(delivery: Delivery, attempt: Attempt, *, to_confirm: bool = False) -> bool:
    """Move a delivery on, and say whether that is news. The same failure once more is not."""
    before, now = (delivery.state, delivery.reason), time.time()
    delivery.attempts += 1
    delivery.fault, delivery.reason = attempt
    retried = DeliveryState.FAILED if delivery.attempts >= ATTEMPTS_BEFORE_FAILED else DeliveryState.PENDING
    if not attempt.fault:
        delivery.state = DeliveryState.UNCONFIRMED if to_confirm else DeliveryState.DELIVERED
        delivery.due_at, delivery.delivered_at = 0.0, now
    elif attempt.fault in REFUSALS:
        may_pass = attempt.fault in (Fault.REFUSED, Fault.DAMAGED)
        waits = REFUSAL_WAITS_SECONDS[delivery.refusals :] if may_pass else ()
        delivery.refusals += 1
        delivery.state, delivery.due_at = (retried, now + waits[0]) if waits else (DeliveryState.REFUSED, now)
    else:
        delivery.state = retried
        delivery.due_at = now + min(2 ** min(delivery.attempts - 1, 16), LONGEST_WAIT_SECONDS)
    return (delivery.state, delivery.reason) != before


_WORDS: dict[str, tuple[str, str]] = {
    DeliveryState.PENDING: ("postponed", "{results} for {name} will be tried again."),
    DeliveryState.FAILED: ("undelivered", "{results} for {name} failed, and will be tried again."),
    DeliveryState.UNCONFIRMED: ("delivered", "Delivered {results} to {name}, which has yet to confirm."),
    DeliveryState.DELIVERED: ("delivered", "Delivered {results} to {name}."),
    DeliveryState.REFUSED: ("undelivered", "{name} refused {results}."),
    DeliveryState.CANCELLED: ("undelivered", "Gave up {results} that {name} is no longer set to get."),
}
_CONFIRMED = ("confirmed", "{name} has committed to keeping {results}.")


def record(session: Session, deliveries: Iterable[Delivery], *, confirmed: bool = False) -> None:
    """One audit row for each study, destination, state and reason."""
    groups = defaultdict(list)
    for each in deliveries:
        groups[each.result.study, each.destination, each.state, each.reason].append(each)
    for (study, name, state, reason), group in groups.items():
        action, words = _CONFIRMED if confirmed else _WORDS[state]
        summary = f"{words.format(results=counted(len(group), 'result'), name=name)} {reason}".strip()
        results = {each.sent_uid or each.result.sop_instance_uid: each.result.kind for each in group}
        audit.record(session, action, summary, study=study, detail={"destination": name, "results": results})
