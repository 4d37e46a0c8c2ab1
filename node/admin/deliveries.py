"""Deliveries as they are shown."""

from collections import Counter
from collections.abc import Iterator

from node.records.tables import UNDELIVERED, Delivery, DeliveryState, Result, Study

_WITHDRAWN = "withdrawn"
MEANINGS: dict[str, str] = {
    DeliveryState.PENDING: "It is in the outbox, and will be sent or tried again.",
    DeliveryState.FAILED: "Several attempts have failed. The node keeps trying.",
    DeliveryState.UNCONFIRMED: "It was sent, and the PACS has not yet committed to keeping it.",
    DeliveryState.DELIVERED: "The destination has it.",
    DeliveryState.REFUSED: "The destination objects to it. The node has stopped trying.",
    DeliveryState.CANCELLED: "It was replaced, withdrawn or deleted, or the settings no longer ask for it.",
    _WITHDRAWN: "It was delivered, and no longer holds. A PACS without IOCM shows it until you delete it.",
}


def state(result: Result, delivery: Delivery) -> str:
    return _WITHDRAWN if delivery.state == DeliveryState.DELIVERED and result.withdrawn_at else delivery.state


def counts(study: Study) -> Counter[str]:
    """Without delivered notices, which would pass for results that the destination has."""
    states = (
        (result.is_notice, state(result, each)) for result in study.results for each in result.deliveries
    )
    return Counter(each for is_notice, each in states if not is_notice or each != DeliveryState.DELIVERED)


def faults(study: Study) -> Iterator[str]:
    faulty = (each for each in study.deliveries if each.reason and each.state in UNDELIVERED)
    return (f"{each.destination}: {each.reason}" for each in faulty)
