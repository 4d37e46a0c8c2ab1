"""How the node is doing."""

from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from node.records.tables import (
    OUTSTANDING,
    Delivery,
    DeliveryState,
    Study,
    StudyState,
)
from node.service.site import Site


@dataclass(frozen=True)
class DestinationStatus:
    """`address` is None for a destination that has results waiting and is no longer in the settings."""

    name: str
    address: str | None
    deliveries: dict[str, int]
    fault: str | None


@dataclass(frozen=True)
class Status:
    """`faults` keep the node from working. A dead destination is not one: its results wait."""

    studies: dict[str, int]
    destinations: list[DestinationStatus]
    free_bytes: int
    faults: list[str]


def faults(site: Site) -> list[str]:
    found = [] if site.folder.is_served() else ["The node is not running."]
    return found if site.has_room() else [*found, "The disk is too full to take images."]


def status_of(site: Site) -> Status:
    with site.database.reading() as session:
        counts = dict(session.execute(select(Study.state, func.count()).group_by(Study.state)).all())
        studies = {state.value: counts.get(state, 0) for state in StudyState}
        return Status(studies, _destinations(site, session), site.folder.free_bytes(), faults(site))


def _destinations(site: Site, session: Session) -> list[DestinationStatus]:
    groups = (Delivery.state, Delivery.destination)
    counts = {
        (state, name): n
        for state, name, n in session.execute(select(*groups, func.count()).group_by(*groups))
    }
    addresses: dict[str, str | None] = {
        name: each.address for name, each in site.settings.named_destinations.items()
    }
    addresses |= {name: None for state, name in counts if state in OUTSTANDING and name not in addresses}
    faulty = select(Delivery.reason).where(Delivery.state.in_(OUTSTANDING), Delivery.reason != "").limit(1)
    return [
        DestinationStatus(
            name,
            address,
            {state.value: counts.get((state, name), 0) for state in DeliveryState},
            session.scalar(faulty.where(Delivery.destination == name))
            if address
            else "It is no longer in the settings. Resend its results.",
        )
        for name, address in addresses.items()
    ]
