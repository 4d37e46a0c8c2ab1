"""Which deliveries still matter, and what the administrator can do about them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import CompoundSelect, or_, select, union_all

from node.records.database import broad
from node.records.tables import OUTSTANDING, Delivery, DeliveryState, Result, Study
from node.site import Site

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


def undelivered(site: Site, *columns: Any) -> CompoundSelect[Any]:
    """Columns of the deliveries that are under way, and of the refusals that a resend would try again.

    Other refusals are history: their results have been replaced or deleted.
    """
    stored = select(Study.id).where(Study.purged.is_(False))
    rows = select(*columns).join_from(Delivery, Result)
    refused = rows.where(
        Result.study_id.in_(stored),
        broad(Delivery.state == DeliveryState.REFUSED),
        or_(Result.current, Result.modality.is_(None)),
    )
    return union_all(rows.where(Delivery.state.in_(OUTSTANDING)), refused)


@dataclass(frozen=True)
class Standing:
    """Deliveries as they are shown: a refusal that is history counts as cancelled."""

    _undelivered: frozenset[int]

    @classmethod
    def of(cls, site: Site) -> Self:
        with site.database.reading() as session:
            return cls(frozenset(session.scalars(undelivered(site, Delivery.id))))

    def state(self, result: Result, delivery: Delivery) -> str:
        if delivery.state == DeliveryState.DELIVERED and result.withdrawn_at:
            return _WITHDRAWN
        history = delivery.state == DeliveryState.REFUSED and delivery.id not in self._undelivered
        return DeliveryState.CANCELLED if history else delivery.state

    def counts(self, study: Study) -> Counter[str]:
        """Without delivered notices, which would pass for results that the destination has."""
        states = (
            (result.is_notice, self.state(result, each))
            for result in study.results
            for each in result.deliveries
        )
        return Counter(state for notice, state in states if not notice or state != DeliveryState.DELIVERED)

    def faults(self, study: Study) -> Iterator[str]:
        faulty = (each for each in study.deliveries if each.reason and each.id in self._undelivered)
        return (f"{each.destination}: {each.reason}" for each in faulty)
