"""Emptying the outbox of one destination."""

import time
from collections.abc import Iterator, Sequence

from pydicom import Dataset, dcmread
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from node.admin.text import cause
from node.delivery import commitment, dicom, dicomweb, folder, queue
from node.delivery.attempt import Attempt, NotNow, Refused, Stored
from node.records.database import broad
from node.records.tables import (
    DAMAGED_RESULT,
    IN_PROGRESS,
    OUTSTANDING,
    UNDELIVERED,
    UNSENT,
    Delivery,
    DeliveryState,
    Result,
    Study,
)
from node.service.settings import Destination, DicomDestination, WebDestination
from node.service.site import MEGABYTE, Site
from node.spool import result_files
from node.work.withdrawal import notify
from pipelines.errors import InputError

# New images may yet show that a study's results are wrong. A notice only withdraws, so it does not wait.
_MAY_LEAVE = ~Study.disputed & (Result.modality.is_(None) | broad(Study.state.not_in(IN_PROGRESS)))


class Courier:
    """Each destination has its own, so that one which never answers holds up no other."""

    def __init__(self, site: Site, name: str, destination: Destination) -> None:
        self._site = site
        self._name = name
        self._destination = destination
        self._to_confirm = isinstance(destination, DicomDestination) and destination.storage_commitment
        self._unsent = (Delivery.state.in_(UNSENT), Delivery.destination == name)
        self._looked_at = time.time()

    def deliver(self) -> None:
        """Send all that is due, a study at a time."""
        while not self._site.database.is_lost and (deliveries := self._next_study()):
            self._deliver(deliveries)
        if self._to_confirm and isinstance(self._destination, DicomDestination):
            commitment.ask(self._site, self._name, self._destination)

    def start_afresh(self) -> None:
        """Make everything that is waiting due now, and give up what was refused and is no longer wanted."""
        waiting = update(Delivery).where(Delivery.state.in_(OUTSTANDING), Delivery.destination == self._name)
        refused = (
            select(Delivery).join(Result).join(Study).where(Study.purged.is_(False), Delivery.refusals > 0)
        )
        refused = refused.where(Delivery.destination == self._name, broad(Delivery.state.in_(UNDELIVERED)))
        with self._site.database.writing() as session:
            session.execute(waiting.values(due_at=0.0))
            interrupted = select(Delivery.id).where(Delivery.in_flight, Delivery.destination == self._name)
            unanswered = NotNow("The node stopped.", unanswered=True)
            self._mark_offered(session, dict.fromkeys(session.scalars(interrupted), unanswered))
            session.execute(update(Delivery).where(Delivery.id.in_(interrupted)).values(in_flight=False))
            unwanted = [
                each
                for each in session.scalars(refused)
                if not self._destination.takes(each.result.kind, each.result.has_numbers)
            ]
            for delivery in unwanted:
                delivery.state = DeliveryState.CANCELLED
            queue.record(session, unwanted)

    def _next_study(self) -> dict[int, Dataset | None]:
        if time.time() < self._looked_at:
            # The clock has been set back, so the stored times lie too far ahead.
            self.start_afresh()
        self._looked_at = time.time()
        due = (
            select(Delivery)
            .join(Result)
            .join(Study)
            .where(*self._unsent, Delivery.due_at <= time.time(), _MAY_LEAVE)
        )
        with self._site.database.reading() as session:
            first = session.scalar(due.order_by(Delivery.due_at, Delivery.id).limit(1))
            if not first:
                return {}
            same_study = due.where(Result.study_id == first.result.study_id).order_by(Result.id)
            return {each.id: self._read(each.result) for each in session.scalars(same_study)}

    def _read(self, result: Result) -> Dataset | None:
        path = self._site.folder.result(result.study.key, result.sop_instance_uid)
        return dcmread(path, defer_size=MEGABYTE) if result_files.is_intact(self._site, result) else None

    def _send(self, results: Sequence[Dataset]) -> Iterator[Attempt]:
        if isinstance(self._destination, DicomDestination):
            return dicom.send(self._site.settings.listener.ae_title, self._destination, results)
        if isinstance(self._destination, WebDestination):
            return dicomweb.send(self._destination, results)
        return folder.send(self._destination, results)

    def _deliver(self, deliveries: dict[int, Dataset | None]) -> None:
        readable = {number: result for number, result in deliveries.items() if result is not None}
        lost = Refused(DAMAGED_RESULT)
        attempts: dict[int, Attempt] = dict.fromkeys(deliveries.keys() - readable.keys(), lost)
        outage = None
        # After a crash, this tells the next start what the destination may have.
        with self._site.database.writing() as session:
            session.execute(update(Delivery).where(Delivery.id.in_(readable)).values(in_flight=True))
        try:
            # The sender comes first, so that it runs to its end and releases its association.
            for attempt, number in zip(
                self._send(list(readable.values())) if readable else (), readable, strict=False
            ):
                attempts[number] = attempt
        except InputError as error:
            outage = NotNow(str(error))
        except Exception as error:
            untried = [number for number in readable if number not in attempts]
            attempts.update(dict.fromkeys(untried[:1], NotNow(f"Sending failed: {cause(error)}.")))
        self._record(list(readable), attempts, outage)

    def _record(self, tried: list[int], attempts: dict[int, Attempt], outage: NotNow | None) -> None:
        with self._site.database.writing() as session:
            session.execute(update(Delivery).where(Delivery.id.in_(tried)).values(in_flight=False))
            unsent = select(Delivery).where(*self._unsent)
            if outage:
                # One failed call stands for every study that is waiting.
                due = session.scalars(unsent.where(Delivery.due_at <= time.time()))
                moves = [(each, attempts.get(each.id, outage)) for each in due]
            else:
                moves = [
                    (each, attempts[each.id])
                    for each in session.scalars(unsent.where(Delivery.id.in_(attempts)))
                ]
            queue.record(
                session,
                [each for each, move in moves if queue.apply(each, move, to_confirm=self._to_confirm)],
            )
            self._mark_offered(session, attempts)

    def _mark_offered(self, session: Session, attempts: dict[int, Attempt]) -> None:
        """What was withdrawn while it was on its way has to be withdrawn from the destination too."""
        overtaken = set()
        for number, attempt in attempts.items():
            if isinstance(attempt, Stored) or (isinstance(attempt, NotNow) and attempt.unanswered):
                delivery = session.get_one(Delivery, number)
                delivery.offered = True
                if isinstance(attempt, Stored):
                    delivery.sent_class_uid, delivery.sent_uid = (
                        attempt.sop_class_uid,
                        attempt.sop_instance_uid,
                    )
                if delivery.result.withdrawn_at:
                    overtaken.add(delivery.result.study)
        for study in overtaken:
            notify(self._site, session, study)
