"""A node without ports, threads or a worker process, which a test moves on step by step."""

import shutil
import sqlite3
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from types import SimpleNamespace
from unittest.mock import Mock

from pydicom import dcmread
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset

from node.admin.search import list_studies
from node.delivery.courier import Courier
from node.records import audit
from node.service.dispatcher import Dispatcher
from node.site import Site
from node.spool.receiver import Receiver
from node.work.job import Analyzer, run_job
from pipelines.dicom.instance import read_instance
from sr_templates.kinds import result_kind
from sr_templates.withdrawal import WITHDRAWAL_REPORT
from tests.fakes import FakeModels
from tests.node.harness import Rig


def _at_once(function, *arguments):
    future = Future()
    future.set_result(function(*arguments))
    return future


class SteppedNode:
    """It has the real routing and result objects, stand-in networks, and a folder for its PACS."""

    def __init__(self, folder):
        self.archive = folder / "archive"
        self.settings = (
            Rig(folder, {"name": "PACS", "folder": self.archive})
            .configure(listener={"incomplete_seconds": 0})
            .settings
        )
        self.site = Site.create(self.settings)
        self.models = FakeModels()
        self._seen = set()

    def receive(self, images, caller="PACS@127.0.0.1", *, close=True):
        receiver = Receiver(self.site, caller)
        for image in images:
            syntax, encoded = image.file_meta.TransferSyntaxUID, DicomBytesIO()
            encoded.is_implicit_VR, encoded.is_little_endian = syntax.is_implicit_VR, True
            write_dataset(encoded, image)
            incoming = receiver.expect(image.SOPClassUID, image.SOPInstanceUID, syntax)
            incoming.write(encoded.getvalue())
            receiver.store(incoming)
        if close:
            receiver.close(cut_short=False)
        return receiver

    @cached_property
    def dispatcher(self):
        dispatcher = Dispatcher(self.site, SimpleNamespace(run=self.work), lambda: None, lambda: None)
        dispatcher._waiting_for_worker = SimpleNamespace(submit=_at_once)
        dispatcher._lookahead = Mock()
        return dispatcher

    def work(self, job):
        return run_job(Analyzer(self.models, self.settings.measurement), job, read_instance)

    def measure(self):
        for _ in range(20):
            if not {"waiting", "measuring"} & set(self.states):
                return
            self.dispatcher.step()
        raise AssertionError(f"Measuring does not end: {self.dispatcher.fault}")

    def configure(self, **tables):
        self.settings = self.settings.model_copy(update=tables)
        self.site = replace(self.site, settings=self.settings)
        self.__dict__.pop("dispatcher", None)
        return self

    def back_up(self):
        backup = self.archive.with_name("backup.sqlite")
        with (
            closing(sqlite3.connect(self.site.folder.database)) as live,
            closing(sqlite3.connect(backup)) as copy,
        ):
            live.backup(copy)
        return backup

    def restart(self, backup=None, has_journal=True):
        """As after a kill, and with this backup in the place of the database."""
        self.site.database.close()
        if backup:
            for file in self.site.folder.root.glob("node.sqlite*"):
                file.unlink()
            shutil.copy(backup, self.site.folder.database)
        if not has_journal:
            self.site.folder.journal.unlink()
        self.site = Site.create(self.settings)
        self.site.folder.recover()
        self.configure().dispatcher.recover()
        self.courier.start_afresh()

    @property
    def courier(self):
        return Courier(self.site, *next(iter(self.settings.named_destinations.items())))

    def deliver(self):
        """What reaches the PACS that it did not have."""
        self.archive.mkdir(exist_ok=True)
        self.courier.deliver()
        new = set(self.archive.rglob("*.dcm")) - self._seen
        self._seen |= new
        return [dcmread(path) for path in sorted(new)]

    def process(self, images=(), caller="PACS@127.0.0.1"):
        self.receive(images, caller)
        self.measure()
        return self.deliver()

    @property
    def studies(self):
        return list_studies(self.site, limit=None)[::-1]

    @property
    def states(self):
        return [study.state for study in self.studies]

    def events(self, action):
        return audit.latest(self.site.database, audit.Search(action=action), limit=1000)[::-1]


def uids(objects):
    return {each.SOPInstanceUID for each in objects}


def notes(objects):
    return [each for each in objects if result_kind(each) == "rejection_note"]


def withdrawal_reports(objects):
    return [each for each in objects if each.SeriesNumber == WITHDRAWAL_REPORT.number]


def results(objects):
    notices = uids([*notes(objects), *withdrawal_reports(objects)])
    return [each for each in objects if each.SOPInstanceUID not in notices]


def rejected(objects):
    return {
        instance.ReferencedSOPInstanceUID
        for note in notes(objects)
        for series in note.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence
        for instance in series.ReferencedSOPSequence
    }
