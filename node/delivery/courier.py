"""Emptying the outbox of one destination."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager

from pydicom import Dataset, dcmread
from sqlalchemy import select, update
from sqlalchemy.orm import Session, aliased

from node.delivery import dicom, dicomweb, folder, queue
from node.delivery.attempt import Attempt, NotNow, Refused, Store, Stored
from node.network import commitment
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
    Transfer,
)
from node.settings import Destination, DicomDestination, WebDestination
from node.site import MEGABYTE, Site
from node.spool import result_files
from node.text import cause
from node.work.withdrawal import notify
from pipelines.errors import InputError
from sr_templates.fallback import as_comprehensive_sr
from sr_templates.kinds import FALLBACK_REPORT_CLASS, SOP_CLASSES, ResultKind

# New images, also under another patient, may yet show that a study's results are wrong.
_OTHER = aliased(Study)
_ARRIVING_UIDS = select(_OTHER.study_uid).where(_OTHER.id.in_(select(Transfer.study_id)))
_IS_SETTLED = broad(Study.state.not_in(IN_PROGRESS)) & Study.study_uid.not_in(_ARRIVING_UIDS)
# A notice only withdraws, so it does not wait for that.
_MAY_LEAVE = ~Study.disputed & (Result.modality.is_(None) | _IS_SETTLED)


class Courier:
    """Each destination has its own, so that one which never answers holds up no other."""

    def __init__(self, site: Site, name: str, destination: Destination) -> None:
        self._site = site
        self._name = name
        self._destination = destination
        self._to_confirm = isinstance(destination, DicomDestination) and destination.storage_commitment
        self._ours = select(Delivery).where(Delivery.destination == name)
        self._unsent = self._ours.where(Delivery.state.in_(UNSENT))
        self._ready = self._unsent.join(Result).join(Study).where(_MAY_LEAVE)
        self._looked_at = time.time()

    def deliver(self) -> None:
        """Send all that is due, a study at a time."""
        while not self._site.database.is_lost and (results := self._next_study()):
            self._deliver(results)
        if self._to_confirm and isinstance(self._destination, DicomDestination):
            commitment.ask(self._site, self._name, self._destination)

    def start_afresh(self) -> None:
        """Make everything that is waiting due now, and follow changes in the destination's settings."""
        waiting = update(Delivery).where(Delivery.state.in_(OUTSTANDING), Delivery.destination == self._name)
        undelivered = self._ours.join(Result).join(Study)
        undelivered = undelivered.where(Study.purged.is_(False), broad(Delivery.state.in_(UNDELIVERED)))
        with self._site.database.writing() as session:
            session.execute(waiting.values(due_at=0.0))
            interrupted = session.scalars(self._ours.where(Delivery.in_flight)).all()
            for delivery in interrupted:
                delivery.in_flight, delivery.offered = False, True
            self._withdraw_overtaken(session, interrupted)
            ended = []
            for each in session.scalars(undelivered).all():
                if each.state == DeliveryState.UNCONFIRMED and not self._to_confirm:
                    each.state, each.reason = DeliveryState.DELIVERED, ""
                    ended.append(each)
                elif not self._destination.takes(each.result.kind, each.result.has_numbers):
                    each.state = DeliveryState.CANCELLED
                    ended.append(each)
            queue.record(session, ended)

    def _next_study(self) -> dict[Delivery, Dataset | None]:
        if time.time() < self._looked_at:
            # The clock has been set back, so the stored times lie too far ahead.
            self.start_afresh()
        self._looked_at = time.time()
        due = self._ready.where(Delivery.due_at <= time.time())
        with self._site.database.reading() as session:
            first = session.scalar(due.order_by(Delivery.due_at, Delivery.id).limit(1))
            if not first:
                return {}
            same_study = due.where(Result.study_id == first.result.study_id)
            # Results that keep breaking the connection must not keep the others from their turn.
            in_turn = session.scalars(same_study.order_by(Delivery.attempts, Result.id))
            return {each: self._read(each.result) for each in in_turn}

    def _read(self, result: Result) -> Dataset | None:
        path = self._site.folder.result(result.study.key, result.sop_instance_uid)
        return dcmread(path, defer_size=MEGABYTE) if result_files.is_intact(self._site, result) else None

    def _deliver(self, results: dict[Delivery, Dataset | None]) -> None:
        intact = {delivery: result for delivery, result in results.items() if result is not None}
        attempts: dict[int, Attempt] = {each.id: Refused(DAMAGED_RESULT) for each in results.keys() - intact}
        offered: dict[int, Dataset] = {}
        outage = None
        # After a crash, this tells the next start what the destination may have.
        flight = update(Delivery).where(Delivery.id.in_([each.id for each in intact]))
        with self._site.database.writing() as session:
            session.execute(flight.values(in_flight=True))
        try:
            for number, sent, attempt in self._send(intact) if intact else ():
                attempts[number] = attempt
                if isinstance(attempt, Stored) or _is_unanswered(attempt):
                    offered[number] = sent
        except InputError as error:
            outage = NotNow(str(error))
        except Exception as error:
            untried = [each.id for each in intact if each.id not in attempts]
            attempts.update(dict.fromkeys(untried[:1], NotNow(f"Sending failed: {cause(error)}.")))
        with self._site.database.writing() as session:
            session.execute(flight.values(in_flight=False))
            self._record(session, attempts, offered, outage)

    def _send(self, results: dict[Delivery, Dataset]) -> Iterator[tuple[int, Dataset, Attempt]]:
        """On one connection. It stops where that breaks, or where a correction has come in the meantime."""
        with self._connect(list(results.values())) as store:
            for delivery, result in results.items():
                with self._site.database.reading() as session:
                    if not session.scalar(self._ready.where(Delivery.id == delivery.id)):
                        return
                for form in _forms(delivery, result):
                    if not isinstance(attempt := store(form), Refused):
                        break
                yield delivery.id, form, attempt
                if _is_unanswered(attempt):
                    return

    def _connect(self, results: Sequence[Dataset]) -> AbstractContextManager[Store]:
        if isinstance(self._destination, DicomDestination):
            return dicom.connect(self._site.settings.listener.ae_title, self._destination, results)
        if isinstance(self._destination, WebDestination):
            return dicomweb.connect(self._destination)
        return folder.connect(self._destination)

    def _record(
        self,
        session: Session,
        attempts: dict[int, Attempt],
        offered: dict[int, Dataset],
        outage: NotNow | None,
    ) -> None:
        arrived = session.scalars(select(Delivery).where(Delivery.id.in_(offered))).all()
        for delivery in arrived:
            sent, delivery.offered = offered[delivery.id], True
            delivery.sent_class_uid, delivery.sent_uid = str(sent.SOPClassUID), str(sent.SOPInstanceUID)
        # One failed call stands for every study that is waiting.
        concerned = Delivery.due_at <= time.time() if outage else Delivery.id.in_(attempts)
        news = []
        for delivery in session.scalars(self._unsent.where(concerned)).all():
            attempt = attempts.get(delivery.id, outage)
            if attempt and queue.apply(delivery, attempt, to_confirm=self._to_confirm):
                news.append(delivery)
        queue.record(session, news)
        self._withdraw_overtaken(session, arrived)

    def _withdraw_overtaken(self, session: Session, offered: Iterable[Delivery]) -> None:
        """What was withdrawn while it was on its way has to be withdrawn from the destination too."""
        for study in {each.result.study for each in offered if each.result.withdrawn_at}:
            notify(self._site, session, study)


def _forms(delivery: Delivery, result: Dataset) -> Iterator[Dataset]:
    """The result, and for a report that is refused, the same as Comprehensive SR.

    Each has its own UID. So a report that has been stored once keeps its class, or the PACS would show two.
    """
    stored_as = delivery.sent_class_uid if delivery.delivered_at else None
    if stored_as != FALLBACK_REPORT_CLASS:
        yield result
    if result.SOPClassUID == SOP_CLASSES[ResultKind.REPORT] != stored_as:
        yield as_comprehensive_sr(result)


def _is_unanswered(attempt: Attempt) -> bool:
    return isinstance(attempt, NotNow) and attempt.unanswered
