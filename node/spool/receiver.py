"""Filing the images of one association under their studies.

The database learns of a transfer before its first image is stored, and counts the images when it ends. So
each image costs no transaction, and after a crash the open transfers show which studies to look at again.
"""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from pydicom import Dataset
from pydicom.uid import UID
from sqlalchemy import select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from node.admin.text import counted, printable
from node.records import audit
from node.records.tables import Identity, Study, StudyState, Transfer
from node.service.site import Site
from node.spool import durable
from node.spool.folder import key_of
from node.spool.instance import DOES_NOT_MATCH_CLASS, OUT_OF_RESOURCES, Instance, Refusal, refusal_for
from node.spool.slots import SLOTS_AT_ONCE
from pipelines.dicom.identity import patient_of
from pipelines.dicom.kinds import kind_of
from pipelines.dicom.tags import Tags
from sr_templates.kinds import is_own_result

_open_here: set[int] = set()


@dataclass
class _Batch:
    """What one transfer has added to a study. `held` also counts the images that were there before."""

    transfer_id: int
    study_id: int
    held: int
    last_image_at: float = field(default_factory=time.monotonic)
    has_ct: bool = False
    slots: list[Path] = field(default_factory=list)
    series: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


class Receiver:
    def __init__(self, site: Site, caller: str, on_change: Callable[[], None] = lambda: None) -> None:
        self._site = site
        self._caller = caller
        self._on_change = on_change
        self._batches: dict[str, _Batch] = {}
        self._refusals: Counter[str] = Counter()
        self._own_results: list[str] = []
        self.last_request_at = time.monotonic()

    def expect(self, sop_class: str, sop_instance: str, syntax: UID) -> Instance:
        """To write the data set into, and then to `store`."""
        return Instance(self._site, sop_class, sop_instance, syntax)

    def store(self, instance: Instance) -> None:
        """Return once the instance is safely on disk, or raise a Refusal."""
        self.last_request_at = time.monotonic()
        try:
            self._store(instance)
        except Exception as error:
            full = Refusal(OUT_OF_RESOURCES, "The database cannot be written.")
            refusal = full if isinstance(error, OperationalError) else refusal_for(error)
            self._refusals[refusal.reason] += 1
            raise refusal from error
        finally:
            instance.discard()

    def close(self, *, cut_short: bool) -> None:
        """Start the quiet period of every study that was added to."""
        try:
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

    def _store(self, instance: Instance) -> None:
        header = instance.finish()
        uid = _text(header, "SOPInstanceUID") or instance.sop_instance
        if is_own_result(header):
            self._own_results.append(uid)
            return
        if not _text(header, "StudyInstanceUID"):
            raise Refusal(DOES_NOT_MATCH_CLASS, "The instance has no Study Instance UID.")
        key = key_of(_text(header, "StudyInstanceUID"), *patient_of(Tags(header)))
        batch = self._batches.get(key) or self._begin(key, header)
        series = _text(header, "SeriesInstanceUID")
        target = self._site.folder.images(key) / f"{key_of(series, uid)}.dcm"
        if not target.exists():
            limit = self._site.settings.limits.instances_per_study
            if batch.held >= limit:
                raise Refusal(OUT_OF_RESOURCES, f"The study exceeds the limit of {limit} instances.")
            batch.held += 1
        if len(batch.slots) >= SLOTS_AT_ONCE:
            self._release_slots(key)
        batch.slots.append(instance.commit(target))
        batch.series[series].append(uid)
        batch.has_ct |= kind_of(instance.sop_class) == "ct"
        batch.last_image_at = time.monotonic()
        self._end_forsaken()

    def _begin(self, key: str, header: Dataset) -> _Batch:
        folder = self._site.folder
        identity = Identity(
            patient_name=_text(header, "PatientName"),
            patient_id=_text(header, "PatientID"),
            accession_number=_text(header, "AccessionNumber"),
        )
        with self._site.database.writing() as session:
            durable.make_folder(folder.study(key))
            durable.make_folder(folder.images(key))
            now, uid = time.time(), _text(header, "StudyInstanceUID")
            study = session.scalar(select(Study).where(Study.key == key))
            study = study or Study(key=key, study_uid=uid, received_at=now, revision=0)
            study.identity = study.identity or identity
            study.state, study.reason, study.caller = StudyState.RECEIVING, "", self._caller
            study.quiet_since, study.cut_short, study.purged = now, False, False
            study.revision += 1
            session.add(study)
            session.flush()
            transfer = Transfer(study_id=study.id, caller=self._caller, process_id=os.getpid())
            session.add(transfer)
            session.flush()
            _open_here.add(transfer.id)
        self._batches[key] = _Batch(transfer.id, study.id, held=len(folder.image_files(key)))
        self._on_change()
        return self._batches[key]

    def _release_slots(self, key: str) -> None:
        self._site.folder.slots.release(self._batches[key].slots, self._site.folder.images(key))
        self._batches[key].slots.clear()

    def _end_forsaken(self) -> None:
        """A sender may keep one association open for days, and must not hold back its earlier studies."""
        long_ago = time.monotonic() - self._site.settings.listener.idle_seconds
        for key in [key for key, batch in self._batches.items() if batch.last_image_at < long_ago]:
            self._end(key, cut_short=False)

    def _end(self, key: str, *, cut_short: bool) -> None:
        batch = self._batches[key]
        self._release_slots(key)
        with self._site.database.writing() as session:
            if transfer := session.get(Transfer, batch.transfer_id):
                session.delete(transfer)
            study = _start_quiet(self._site, session, batch.study_id, cut_short=cut_short)
            study.has_ct |= batch.has_ct
            images = counted(sum(map(len, batch.series.values())), "image")
            ending = " The transfer was cut short." if cut_short else ""
            summary = f"Received {images} in {len(batch.series)} series.{ending}"
            detail = {"series": batch.series}
            audit.record(session, "received", summary, study=study, actor=self._caller, detail=detail)
        del self._batches[key]
        _open_here.discard(batch.transfer_id)
        self._on_change()


def end_abandoned_transfers(site: Site, *, starting: bool = False) -> None:
    """End the transfers that their receivers could not: the process was killed, or the disk was full."""

    def abandoned(session: Session) -> list[Transfer]:
        return [each for each in session.scalars(select(Transfer)) if starting or not _is_open(each)]

    with site.database.reading() as session:
        if not abandoned(session):
            return
    with site.database.writing() as session:
        for transfer in abandoned(session):
            session.delete(transfer)
            study = _start_quiet(site, session, transfer.study_id, cut_short=True)
            summary = f"A transfer was interrupted. The study holds {counted(study.images, 'image')}."
            audit.record(session, "received", summary, study=study, actor=transfer.caller)


def _is_open(transfer: Transfer) -> bool:
    if transfer.process_id == os.getpid():
        return transfer.id in _open_here
    return psutil.pid_exists(transfer.process_id)


def _start_quiet(site: Site, session: Session, study_id: int, *, cut_short: bool) -> Study:
    study = session.get_one(Study, study_id)
    others = session.scalar(select(Transfer.id).where(Transfer.study_id == study_id))
    study.state = StudyState.RECEIVING if others else StudyState.WAITING
    study.quiet_since = time.time()
    study.cut_short |= cut_short
    study.images = len(site.folder.image_files(study.key))
    study.revision += 1
    return study


def _text(header: Dataset, keyword: str) -> str:
    return printable(Tags(header).text(keyword)[:256])
