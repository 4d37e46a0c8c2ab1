"""Which deliveries still matter, and what the administrator can do about them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import ColumnElement, CompoundSelect, and_, or_, select, union_all

from node.records.database import broad
from node.records.tables import OUTSTANDING, Delivery, DeliveryState, Result, Study
from node.service.site import Site

MEANINGS: dict[str, str] = {
    DeliveryState.PENDING: "It is in the outbox, and will be sent or tried again.",
    DeliveryState.FAILED: "Several attempts have failed. The node keeps trying.",
    DeliveryState.UNCONFIRMED: "It was sent, and the PACS has not yet committed to keeping it.",
    DeliveryState.DELIVERED: "The destination has it.",
    DeliveryState.REFUSED: "The destination objects to it. The node has stopped trying.",
    DeliveryState.CANCELLED: "It was replaced, withdrawn or deleted, or the settings no longer ask for it.",
}


def undelivered(site: Site, *columns: Any) -> CompoundSelect[Any]:
    """Columns of the deliveries that are under way, and of the refusals that a resend would try again.

    Other refusals are history: their results have been replaced or deleted, or are no longer asked for.
    """
    stored = select(Study.id).where(Study.purged.is_(False))
    current_or_notice = or_(Result.current, Result.modality.is_(None))
    still_wanted = (
        broad(Delivery.state == DeliveryState.REFUSED),
        current_or_notice,
        broad(_asked_for(site)),
    )
    rows = select(*columns).join_from(Delivery, Result)
    refused = rows.where(Result.study_id.in_(stored), *still_wanted)
    return union_all(rows.where(Delivery.state.in_(OUTSTANDING)), refused)


def _asked_for(site: Site) -> ColumnElement[bool]:
    return or_(
        *(
            and_(Delivery.destination == name, Result.kind.in_(destination.kinds))
            for name, destination in site.settings.named_destinations.items()
        )
    )


@dataclass(frozen=True)
class Standing:
    """Deliveries as they are shown: a refusal that is history counts as cancelled."""

    _undelivered: frozenset[int]

    @classmethod
    def of(cls, site: Site) -> Self:
        with site.database.reading() as session:
            return cls(frozenset(session.scalars(undelivered(site, Delivery.id))))

    def state(self, delivery: Delivery) -> str:
        history = delivery.state == DeliveryState.REFUSED and delivery.id not in self._undelivered
        return DeliveryState.CANCELLED if history else delivery.state

    def counts(self, study: Study) -> Counter[str]:
        return Counter(map(self.state, study.deliveries))

    def faults(self, study: Study) -> Iterator[str]:
        for each in study.deliveries:
            if each.reason and self.state(each) != DeliveryState.CANCELLED:
                yield f"{each.destination}: {each.reason}"
