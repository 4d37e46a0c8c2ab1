"""Putting results in the outbox."""

from collections.abc import Mapping

from node.records.tables import Delivery, DeliveryState, Result
from node.service.settings import Destination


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
