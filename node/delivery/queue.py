"""The outbox: the states of a delivery, and what moves it between them."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping

from sqlalchemy.orm import Session

from node.delivery.attempt import Attempt, NotNow, Refused, Stored
from node.records import audit
from node.records.tables import Delivery, DeliveryState, Result
from node.settings import Destination
from node.text import counted

ATTEMPTS_BEFORE_FAILED = 4
LONGEST_WAIT_SECONDS = 30
# A PACS that is starting, or short of a licence, may refuse what it later takes. These add up to a day.
REFUSAL_WAITS_SECONDS: tuple[float, ...] = (2, 8, 20, 30, 240, 1500, 5400, 21_600, 57_600)


def enqueue(result: Result, destinations: Mapping[str, Destination]) -> int:
    """Queue a result afresh for each destination that takes it, and count them."""
    existing = {delivery.destination: delivery for delivery in result.deliveries}
    names = [name for name, each in destinations.items() if each.takes(result.kind, result.has_numbers)]
    for name in names:
        if name not in existing:
            existing[name] = Delivery(destination=name)
            result.deliveries.append(existing[name])
        delivery = existing[name]
        delivery.state, delivery.reason, delivery.due_at = DeliveryState.PENDING, "", 0.0
        delivery.attempts = delivery.refusals = 0
    return len(names)


def apply(delivery: Delivery, attempt: Attempt, *, to_confirm: bool = False) -> bool:
    """Move a delivery on, and say whether that is news. The same failure once more is not."""
    before = (delivery.state, delivery.reason)
    delivery.attempts += 1
    delivery.due_at = time.time() + min(2 ** min(delivery.attempts - 1, 16), LONGEST_WAIT_SECONDS)
    retried = DeliveryState.FAILED if delivery.attempts >= ATTEMPTS_BEFORE_FAILED else DeliveryState.PENDING
    match attempt:
        case Stored():
            delivery.state = DeliveryState.UNCONFIRMED if to_confirm else DeliveryState.DELIVERED
            delivery.reason, delivery.due_at, delivery.delivered_at = "", 0.0, time.time()
        case NotNow():
            delivery.state, delivery.reason = retried, attempt.reason
        case Refused():
            waits = () if attempt.final else REFUSAL_WAITS_SECONDS[delivery.refusals :]
            delivery.refusals += 1
            delivery.state, delivery.reason = retried if waits else DeliveryState.REFUSED, attempt.reason
            delivery.due_at = time.time() + (waits[0] if waits else 0)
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
