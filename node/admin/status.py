"""How the node is doing, and what needs the administrator."""

import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from node.lifecycle.outbox import REFUSALS
from node.records.database import unindexed
from node.records.tables import (
    IN_PROGRESS,
    UNDELIVERED,
    Delivery,
    DeliveryState,
    Event,
    Fault,
    Result,
    Study,
    StudyState,
)
from node.site import Site
from node.text import counted, duration

# Longer than any measurement or commitment takes while all is well.
_OVERDUE_SECONDS = 3600
# Longer than a weekend.
_OVERDUE_HOLD_SECONDS = 3 * 86_400
# Longer than a PACS waits before it tries again.
_TURNED_AWAY_SECONDS = 3600


@dataclass(frozen=True)
class Trouble:
    """Why results do not reach a destination. `is_reachable` means that it answers, but takes none."""

    results: int
    fault: str
    next_step: str
    is_reachable: bool = False


@dataclass(frozen=True)
class DestinationStatus:
    """`address` is None for a destination that has results waiting and is no longer in the settings."""

    name: str
    address: str | None
    deliveries: dict[str, int]
    trouble: Trouble | None

    @property
    def fault(self) -> str | None:
        return self.trouble.fault if self.trouble else None


@dataclass(frozen=True)
class Concern:
    """Something that needs the administrator. The filter `studies` lists any studies concerned."""

    what: str
    next_step: str
    studies: dict[str, str]


@dataclass(frozen=True)
class Status:
    """`faults` keep the node from working. A dead destination is not one: its results wait."""

    studies: dict[str, int]
    destinations: list[DestinationStatus]
    free_bytes: int
    faults: list[str]
    longest_wait_seconds: float
    held: int
    longest_hold_seconds: float
    device: str | None
    turned_away: list[str]

    @property
    def holds(self) -> str | None:
        """Results that wait for a reader are no fault, unless they are forgotten."""
        if not self.held:
            return None
        oldest = duration(self.longest_hold_seconds)
        return f"The results of {counted(self.held, 'study')} wait for a reader, the oldest for {oldest}."

    @property
    def troubles(self) -> dict[str, Trouble | None]:
        return {each.name: each.trouble for each in self.destinations}

    @property
    def concerns(self) -> list[Concern]:
        return list(_concerns(self))


def faults(site: Site) -> list[str]:
    found = [] if site.folder.is_served() else ["The node is not running."]
    if site.database.is_lost:
        found.append("The database has been deleted or replaced. Restore it, and restart the node.")
    return found if site.has_room() else [*found, "The disk is too full to take images."]


def status_of(site: Site) -> Status:
    with site.database.reading() as session:
        counts = dict(session.execute(select(Study.state, func.count()).group_by(Study.state)).all())
        oldest = session.scalar(select(func.min(Study.quiet_since)).where(Study.state.in_(IN_PROGRESS)))
        holds = select(func.count(), func.min(Study.held_since)).where(Study.held_since > 0)
        held, oldest_hold = session.execute(holds).one()
        return Status(
            {state.value: counts.get(state, 0) for state in StudyState},
            list(_destinations(site, session)),
            site.folder.free_bytes(),
            faults(site),
            _age(oldest),
            held,
            _age(oldest_hold),
            _device(session),
            _turned_away(session),
        )


def _device(session: Session) -> str | None:
    """What the node measures on, or did when it last ran."""
    last = select(func.max(Event.id)).where(Event.action.in_(("started", "device_changed")))
    detail = session.scalar(select(Event.detail).where(Event.id == last.scalar_subquery()))
    return json.loads(detail or "{}").get("device")


def _turned_away(session: Session) -> list[str]:
    """The last refusal of each caller from which nothing has been received since, while this node runs."""
    recent = select(Event.action, Event.actor, Event.summary).where(
        Event.at > time.time() - _TURNED_AWAY_SECONDS
    )
    actions = unindexed(Event.action.in_(("started", "received", "rejected", "refused")))
    refusals: dict[str, str] = {}
    for action, caller, summary in session.execute(recent.where(actions).order_by(Event.at, Event.id)):
        if action == "started":
            refusals.clear()
        elif action == "received":
            refusals.pop(caller, None)
        else:
            refusals[caller] = summary if action == "rejected" else f"{caller}: {summary}"
    return list(refusals.values())


def _age(since: float | None) -> float:
    return max(0.0, time.time() - since) if since else 0.0


def _concerns(status: Status) -> Iterator[Concern]:
    if conflicts := status.studies[StudyState.CONFLICT]:
        yield Concern(
            f"Nothing is sent for {counted(conflicts, 'study')} in conflict over the patient.",
            "Look them up in the PACS, and choose the right one.",
            {"state": StudyState.CONFLICT},
        )
    if failed := status.studies[StudyState.FAILED]:
        yield Concern(
            f"{counted(failed, 'study')} could not be measured.",
            "Read the reason, then measure again or discard.",
            {"state": StudyState.FAILED},
        )
    if status.longest_wait_seconds > _OVERDUE_SECONDS:
        yield Concern(
            f"A study has been unfinished for {duration(status.longest_wait_seconds)}.",
            "The node's log says what holds it up.",
            {"state": max(IN_PROGRESS, key=status.studies.__getitem__)},
        )
    if status.longest_hold_seconds > _OVERDUE_HOLD_SECONDS:
        yield Concern(
            f"A result has waited for a reader for {duration(status.longest_hold_seconds)}.",
            "Ask a reader to review it.",
            {"held": "on"},
        )
    if refusals := status.turned_away:
        yield Concern(
            f"In the last hour, the node has turned away {counted(len(refusals), 'sender')}. {refusals[-1]}",
            "If it should be served, correct the callers or limits in the settings, and restart the node.",
            {},
        )
    for each in status.destinations:
        if trouble := each.trouble:
            what = f"{each.name} lacks {counted(trouble.results, 'result')}. {trouble.fault}"
            yield Concern(what, trouble.next_step, {"undelivered": "on"})


def _destinations(site: Site, session: Session) -> Iterator[DestinationStatus]:
    groups = (Delivery.state, Delivery.destination)
    totals = session.execute(select(*groups, func.count()).group_by(*groups))
    counts = Counter({(state, name): total for state, name, total in totals})
    addresses: dict[str, str | None] = {
        name: each.address for name, each in site.settings.named_destinations.items()
    }
    columns = (*groups, Delivery.fault, Delivery.reason, Delivery.delivered_at)
    # Results that wait for the choice in a conflict are no trouble of their destination.
    undelivered = (
        select(*columns).join(Result).join(Study).where(Delivery.state.in_(UNDELIVERED), ~Study.disputed)
    )
    rows = session.execute(undelivered).all()
    addresses |= {each.destination: None for each in rows if each.destination not in addresses}
    for name, address in addresses.items():
        lacking = [each for each in rows if each.destination == name]
        gone = Trouble(
            len(lacking),
            "It is no longer in the settings.",
            "Resend its results to the other destinations, or list it again.",
        )
        deliveries = {state.value: counts[state, name] for state in DeliveryState}
        yield DestinationStatus(name, address, deliveries, _trouble(lacking) if address else gone)


def _trouble(undelivered: Sequence[Any]) -> Trouble | None:
    """It counts all that a destination lacks, and gives the gravest cause."""
    unconfirmed = [each for each in undelivered if each.state == DeliveryState.UNCONFIRMED and not each.fault]
    lacking, faulty = len(undelivered) - len(unconfirmed), [each for each in undelivered if each.fault]
    if refused := [each for each in faulty if each.fault in REFUSALS]:
        is_ours = all(each.fault == Fault.DAMAGED for each in refused)
        return Trouble(
            lacking,
            " ".join(list(dict.fromkeys(each.reason for each in refused))[:3]),
            "The fault is in the node's data folder."
            if is_ours
            else "Look in the destination's own log for the cause. Fix it there and resend, or leave that "
            "kind of result out of the destination's kinds and restart the node.",
            is_reachable=True,
        )
    if faulty:
        next_step = "The node keeps trying, so they go out once that is fixed."
        return Trouble(
            lacking, faulty[0].reason, next_step, is_reachable=faulty[0].fault != Fault.UNREACHABLE
        )
    if late := sum(_age(each.delivered_at) > _OVERDUE_SECONDS for each in unconfirmed):
        return Trouble(
            late,
            "It took them, and has not answered the request for storage commitment.",
            "Check that it knows the node's AE title, address and port, so that it can call back.",
        )
    return None
