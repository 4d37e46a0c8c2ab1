"""Emptying the outbox of one destination."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager

from pydicom import Dataset, dcmread
from sqlalchemy import select, update
from sqlalchemy.orm import Session, aliased

from node.delivery import dicom, dicomweb, folder
from node.delivery.statuses import Store
from node.lifecycle import files, outbox
from node.lifecycle.outbox import Attempt
from node.lifecycle.reconcile import reconcile_all
from node.network import commitment
from node.records.database import unindexed
from node.records.tables import (
    IN_PROGRESS,
    OUTSTANDING,
    UNDELIVERED,
    UNSENT,
    Delivery,
    DeliveryState,
    Fault,
    Result,
    Study,
    Transfer,
)
from node.settings import Destination, DicomDestination, WebDestination
from node.site import MEGABYTE, Site
from node.text import cause
from pipelines.errors import InputError
from sr_templates.fallback import as_comprehensive_sr
from sr_templates.kinds import FALLBACK_REPORT_CLASS, SOP_CLASSES, ResultKind

_DAMAGED = Attempt(
    Fault.DAMAGED, "The result's file is missing or damaged. Retry the study to make it again."
)
# New images, also under another patient, may yet show that a study's results are wrong.
_OTHER = aliased(Study)
_ARRIVING_UIDS = select(_OTHER.study_uid).where(_OTHER.id.in_(select(Transfer.study_id)))
_IS_COMPLETE = unindexed(Study.state.not_in(IN_PROGRESS)) & Study.study_uid.not_in(_ARRIVING_UIDS)
# A notice only withdraws, so it does not wait for that.
_MAY_LEAVE = ~Study.disputed & (Result.modality.is_(None) | _IS_COMPLETE)


class Courier:
    """Each destination has its own, so that one which never answers holds up no other."""

    def __init__(self, site: Site, name: str, destination: Destination) -> None:
        self._site = site
        self._name = name
        self._destination = destination
        self._to_confirm = isinstance(destination, DicomDestination) and destination.storage_commitment
        self._ours = select(Delivery).where(Delivery.destination == name)
        self._ready = self._ours.where(Delivery.state.in_(UNSENT)).join(Result).join(Study).where(_MAY_LEAVE)
        self._looked_at, self._has_unrecorded = time.time(), False

    def deliver(self) -> None:
        """Send all that is due, a study at a time."""
        while not self._site.database.is_lost and (results := self._next_study()):
            self._deliver(results)
        if self._to_confirm and isinstance(self._destination, DicomDestination):
            commitment.ask(self._site, self._name, self._destination)

    def start_afresh(self) -> None:
        """Make everything that is waiting due now, and follow changes in the destination's settings."""
        waiting = update(Delivery).where(Delivery.state.in_(OUTSTANDING), Delivery.destination == self._name)
        with self._site.database.writing() as session:
            session.execute(waiting.values(due_at=0.0))
            interrupted = session.scalars(self._ours.where(Delivery.in_flight)).all()
            for delivery in interrupted:
                delivery.in_flight, delivery.offered = False, True
            ended = []
            for each in session.scalars(self._ours.where(Delivery.state.in_(UNDELIVERED))).all():
                if each.state == DeliveryState.UNCONFIRMED and not self._to_confirm:
                    each.state, each.fault, each.reason = DeliveryState.DELIVERED, "", ""
                    ended.append(each)
                elif not self._destination.takes(each.result.kind, each.result.has_numbers):
                    outbox.cancel(each)
                    ended.append(each)
            outbox.record(session, ended)
            reconcile_all(self._site, session, [*interrupted, *ended])
        self._has_unrecorded = False

    def _next_study(self) -> dict[Delivery, Dataset | None]:
        # If the clock has been set back, the stored times lie too far ahead.
        if self._has_unrecorded or time.time() < self._looked_at:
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
        is_intact = files.is_intact(self._site, result)
        return dcmread(files.result_file(self._site, result), defer_size=MEGABYTE) if is_intact else None

    def _deliver(self, results: dict[Delivery, Dataset | None]) -> None:
        intact = {delivery: result for delivery, result in results.items() if result is not None}
        attempts = {each.id: _DAMAGED for each in results.keys() - intact}
        offered: dict[int, Dataset] = {}
        outage, self._has_unrecorded = None, True
        try:
            for number, sent, attempt in self._send(intact) if intact else ():
                attempts[number] = attempt
                if attempt.fault in ("", Fault.UNANSWERED):
                    offered[number] = sent
        except InputError as error:
            outage = Attempt(Fault.UNREACHABLE, str(error))
        except Exception as error:
            untried = [each.id for each in intact if each.id not in attempts]
            attempts.update(
                dict.fromkeys(untried[:1], Attempt(Fault.UNREACHABLE, f"Sending failed: {cause(error)}."))
            )
        with self._site.database.writing() as session:
            tried = self._load(session, results)
            for delivery in tried:
                delivery.in_flight = False
                if delivery.id in offered:
                    delivery.offered = True
                    _note_form(delivery, offered[delivery.id])
            # If the destination is down, the attempt counts for all its waiting results, of any study.
            concerned = (
                session.scalars(self._ready.where(Delivery.due_at <= time.time())).all() if outage else tried
            )
            news = [
                each
                for each in concerned
                if each.state in UNSENT and (ending := attempts.get(each.id, outage))
                if outbox.apply(each, ending, to_confirm=self._to_confirm)
            ]
            outbox.record(session, news)
            reconcile_all(self._site, session, tried)
        self._has_unrecorded = False

    def _send(self, results: dict[Delivery, Dataset]) -> Iterator[tuple[int, Dataset, Attempt]]:
        """On one connection. It stops where that breaks, or where a correction has come in the meantime."""
        with self._connect(list(results.values())) as store:
            self._announce({delivery: next(_forms(delivery, result)) for delivery, result in results.items()})
            for delivery, result in results.items():
                with self._site.database.reading() as session:
                    if not session.scalar(self._ready.where(Delivery.id == delivery.id)):
                        return
                for number, form in enumerate(_forms(delivery, result)):
                    if number:
                        self._announce({delivery: form})
                    if (attempt := store(form)).fault != Fault.REFUSED:
                        break
                yield delivery.id, form, attempt
                if attempt.fault == Fault.UNANSWERED:
                    return

    def _announce(self, forms: dict[Delivery, Dataset]) -> None:
        """Record what the destination may be about to have, so that no crash or restore can hide it."""
        by_number = {delivery.id: form for delivery, form in forms.items()}
        with self._site.database.writing() as session:
            for delivery in (deliveries := self._load(session, forms)):
                delivery.in_flight = True
                if not delivery.offered:
                    _note_form(delivery, by_number[delivery.id])
            reconcile_all(self._site, session, deliveries)
        if not self._site.database.is_journaled:
            raise InputError("The node's journal cannot be written.")

    def _load(self, session: Session, deliveries: Iterable[Delivery]) -> Sequence[Delivery]:
        return session.scalars(
            select(Delivery).where(Delivery.id.in_([each.id for each in deliveries]))
        ).all()

    def _connect(self, results: Sequence[Dataset]) -> AbstractContextManager[Store]:
        if isinstance(self._destination, DicomDestination):
            return dicom.connect(self._site.settings.listener.ae_title, self._destination, results)
        if isinstance(self._destination, WebDestination):
            return dicomweb.connect(self._destination)
        return folder.connect(self._destination)


def _note_form(delivery: Delivery, form: Dataset) -> None:
    delivery.sent_class_uid, delivery.sent_uid = str(form.SOPClassUID), str(form.SOPInstanceUID)


def _forms(delivery: Delivery, result: Dataset) -> Iterator[Dataset]:
    """The result, and for a report that is refused, the same as Comprehensive SR.

    Each has its own UID. So a report that has been stored once keeps its class, or the PACS would show two.
    """
    stored_as = delivery.sent_class_uid if delivery.delivered_at else None
    if stored_as != FALLBACK_REPORT_CLASS:
        yield result
    if result.SOPClassUID == SOP_CLASSES[ResultKind.REPORT] != stored_as:
        yield as_comprehensive_sr(result)
