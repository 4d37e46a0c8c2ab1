"""Filing the images of one association under their studies.

The database learns of a transfer before its first image is stored, and records the images when it ends. So
each image costs no transaction, and after a crash the open transfers show which studies to look at again.
"""

import os
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from pydicom import Dataset
from pydicom.uid import UID
from sqlalchemy import select
from sqlalchemy.exc import OperationalError

from node.lifecycle.progress import start_quiet_period
from node.lifecycle.reconcile import reconcile
from node.records import audit
from node.records.identity import describe, study_key, text_of
from node.records.tables import Study, Transfer
from node.site import Site
from node.spool.arrival import Arrival
from node.spool.corrections import Corrections
from node.spool.incoming import (
    DOES_NOT_MATCH_CLASS,
    OUT_OF_RESOURCES,
    IncomingInstance,
    StoreRefusal,
    refusal_for,
)
from node.storage.slots import SLOTS_AT_ONCE
from node.text import counted
from sr_templates.kinds import is_own_result

# The rest of `idle_seconds` is left for measuring.
_IDLE_SHARE = 0.7

_open_here: set[int] = set()


@dataclass
class _Batch:
    """What one transfer has added to a study. `held` also counts the images that were there before."""

    transfer_id: int
    study_id: int
    held: int
    header: Dataset
    last_image_at: float = field(default_factory=time.monotonic)
    slots: list[Path] = field(default_factory=list)
    arrivals: list[Arrival] = field(default_factory=list)
    series: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


class Receiver:
    def __init__(self, site: Site, caller: str, on_change: Callable[[], None] = lambda: None) -> None:
        self._site = site
        self._caller = caller
        self._on_change = on_change
        self._batches: dict[str, _Batch] = {}
        self._refusals: Counter[str] = Counter()
        self._own_results: list[str] = []
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._expecting = False
        self.last_request_at = time.monotonic()

    def expect(self, sop_class: str, sop_instance: str, syntax: UID) -> IncomingInstance:
        """To write the data set into, and then to `store`."""
        self._expecting = True
        return IncomingInstance(self._site, sop_class, sop_instance, syntax)

    def store(self, instance: IncomingInstance) -> None:
        """Return once the instance is safely on disk, or raise a StoreRefusal."""
        self.last_request_at = time.monotonic()
        try:
            with self._lock:
                self._store(instance)
        except Exception as error:
            full = StoreRefusal(OUT_OF_RESOURCES, "The database cannot be written.")
            refusal = full if isinstance(error, OperationalError) else refusal_for(error)
            self._refusals[refusal.reason] += 1
            raise refusal from error
        finally:
            self._expecting = False
            instance.discard()

    def close(self, *, cut_short: bool) -> None:
        """Start the quiet period of every study that was added to."""
        self._closed.set()
        try:
            with self._lock:
                for key in list(self._batches):
                    self._end(key, cut_short=cut_short or bool(self._refusals))
        finally:
            _open_here.difference_update(batch.transfer_id for batch in self._batches.values())
        if self._refusals or self._own_results:
            with self._site.database.writing() as session:
                for reason, number in self._refusals.items():
                    summary = f"Refused {counted(number, 'instance')}. {reason}"
                    audit.record(session, "refused", summary, actor=self._caller)
                if self._own_results:
                    summary = f"{counted(len(self._own_results), 'result')} of our own came back."
                    detail = {"instances": self._own_results}
                    audit.record(session, "ignored", summary, actor=self._caller, detail=detail)

    def _store(self, instance: IncomingInstance) -> None:
        arrival, header = instance.finish()
        if is_own_result(header):
            self._own_results.append(arrival.sop_instance_uid)
            return
        if not text_of(header, "StudyInstanceUID"):
            raise StoreRefusal(DOES_NOT_MATCH_CLASS, "The instance has no Study Instance UID.")
        key = study_key(header)
        # Copies under different patients are recorded in the order in which they came.
        for other in list(self._batches):
            if other != key and arrival.series_uid in self._batches[other].series:
                self._end(other, cut_short=False)
        batch = self._batches.get(key) or self._begin(key, header)
        target = self._site.folder.image(key, arrival.series_uid, arrival.sop_instance_uid)
        if target.exists():
            with suppress(OSError):
                self._site.folder.overwritten(key).mkdir(0o700, exist_ok=True)
                os.link(target, self._site.folder.overwritten(key) / target.name)
        else:
            limit = self._site.settings.limits.instances_per_study
            if batch.held >= limit:
                raise StoreRefusal(OUT_OF_RESOURCES, f"The study exceeds the limit of {limit} instances.")
            batch.held += 1
        if len(batch.slots) >= SLOTS_AT_ONCE:
            self._release_slots(key)
        batch.slots.append(instance.commit(target))
        batch.arrivals.append(arrival)
        batch.series[arrival.series_uid].append(arrival.sop_instance_uid)
        batch.header = header if arrival.modality else batch.header
        batch.last_image_at = time.monotonic()
        self._end_idle()

    def _begin(self, key: str, header: Dataset) -> _Batch:
        with self._site.database.writing() as session:
            self._site.folder.make_study(key)
            study = session.scalar(select(Study).where(Study.key == key)) or new_study(key, header)
            describe(study, header)
            start_quiet_period(study)
            study.caller, study.cut_short, study.purged = self._caller, False, False
            study.transfers.append(transfer := Transfer(caller=self._caller, process_id=os.getpid()))
            session.add(study)
            reconcile(self._site, session, study)
            _open_here.add(transfer.id)
        self._batches[key] = _Batch(transfer.id, study.id, study.images, header)
        if not self._watcher.ident:
            self._watcher.start()
        self._on_change()
        return self._batches[key]

    def _release_slots(self, key: str) -> None:
        self._site.folder.slots.release(self._batches[key].slots, self._site.folder.images(key))
        self._batches[key].slots.clear()

    def _watch(self) -> None:
        while not self._closed.wait(min(1.0, self._site.settings.listener.idle_seconds / 20)):
            # The next round tries again, and `close` reports a fault that lasts.
            with self._lock, suppress(Exception):
                if not self._expecting:
                    self._end_idle()

    def _end_idle(self) -> None:
        """A sender may keep an association open for days, with C-ECHO or with other studies."""
        for key, batch in list(self._batches.items()):
            idle_seconds = time.monotonic() - batch.last_image_at
            if idle_seconds > _IDLE_SHARE * self._site.settings.listener.idle_seconds:
                self._end(key, cut_short=False, quiet_seconds=idle_seconds)

    def _end(self, key: str, *, cut_short: bool, quiet_seconds: float = 0.0) -> None:
        """`quiet_seconds` of the study's quiet period have passed already."""
        batch = self._batches[key]
        self._release_slots(key)
        with self._site.database.writing() as session:
            study = session.get_one(Study, batch.study_id)
            study.transfers = [each for each in study.transfers if each.id != batch.transfer_id]
            ending = " The transfer was cut short." if cut_short else ""
            summary = (
                f"Received {counted(len(batch.arrivals), 'image')} in {len(batch.series)} series.{ending}"
            )
            detail = {"series": batch.series}
            audit.record(session, "received", summary, study=study, actor=self._caller, detail=detail)
            describe(study, batch.header)
            corrections = Corrections(self._site, session, self._caller)
            corrections.take_in(study, batch.arrivals)
            study.cut_short |= cut_short
            study.quiet_since -= quiet_seconds
            corrections.finish()
        del self._batches[key]
        _open_here.discard(batch.transfer_id)
        self._on_change()


def new_study(key: str, header: Dataset) -> Study:
    return Study(key=key, study_uid=text_of(header, "StudyInstanceUID"), received_at=time.time(), revision=0)


def is_open(transfer: Transfer) -> bool:
    """Whether its receiver is still at work, in this process or in a `pull`."""
    if transfer.process_id == os.getpid():
        return transfer.id in _open_here
    return psutil.pid_exists(transfer.process_id)
