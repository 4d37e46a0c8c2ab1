"""The states of a delivery, and what moves it between them."""

import time
from collections.abc import Iterable, Sequence
from itertools import groupby

from sqlalchemy.orm import Session

from node.admin.text import counted
from node.delivery.attempt import Attempt, NotNow, Refused, Stored
from node.records import audit
from node.records.tables import Delivery, DeliveryState

ATTEMPTS_BEFORE_FAILED = 4
LONGEST_WAIT_SECONDS = 30
# A PACS that is starting, or short of a licence, may refuse what it later takes. These add up to a day.
REFUSAL_WAITS_SECONDS: tuple[float, ...] = (2, 8, 20, 30, 240, 1500, 5400, 21_600, 57_600)


def wait_seconds(attempts: int) -> float:
    return min(2 ** min(attempts - 1, 16), LONGEST_WAIT_SECONDS)


def apply(delivery: Delivery, attempt: Attempt, *, to_confirm: bool = False) -> bool:
    """Move a delivery on, and say whether that is news. The same failure once more is not."""
    before = (delivery.state, delivery.reason)
    delivery.attempts += 1
    delivery.due_at = time.time() + wait_seconds(delivery.attempts)
    retried = DeliveryState.FAILED if delivery.attempts >= ATTEMPTS_BEFORE_FAILED else DeliveryState.PENDING
    match attempt:
        case Stored():
            delivery.state = DeliveryState.UNCONFIRMED if to_confirm else DeliveryState.DELIVERED
            delivery.sent_class_uid, delivery.sent_uid = attempt.sop_class_uid, attempt.sop_instance_uid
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


def record(session: Session, deliveries: Iterable[Delivery]) -> None:
    """One audit row for each study, destination, state and reason."""
    for (_, name, state, reason), group in _grouped(deliveries):
        action, words = _WORDS[state]
        summary = f"{words.format(results=counted(len(group), 'result'), name=name)} {reason}".strip()
        audit.record(session, action, summary, study=group[0].result.study, detail=_detail(group))


def record_confirmed(session: Session, deliveries: Iterable[Delivery]) -> None:
    for (_, name, *_rest), group in _grouped(deliveries):
        summary = f"{name} has committed to keeping {counted(len(group), 'result')}."
        audit.record(session, "confirmed", summary, study=group[0].result.study, detail=_detail(group))


def _grouped(deliveries: Iterable[Delivery]) -> list[tuple[tuple[int, str, str, str], list[Delivery]]]:
    def key(delivery: Delivery) -> tuple[int, str, str, str]:
        return delivery.result.study_id, delivery.destination, delivery.state, delivery.reason

    return [(same, list(group)) for same, group in groupby(sorted(deliveries, key=key), key)]


def _detail(deliveries: Sequence[Delivery]) -> dict[str, object]:
    results = {each.sent_uid or each.result.sop_instance_uid: each.result.kind for each in deliveries}
    return {"destination": deliveries[0].destination, "results": results}
