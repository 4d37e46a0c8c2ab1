"""A node and a small PACS on loopback, for tests."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import numpy as np
from pynetdicom import AE, evt

from node.admin.search import list_studies
from node.admin.status import status_of
from node.network.calling import application_entity
from node.records import audit
from node.records.tables import IN_PROGRESS, OUTSTANDING
from node.service.run import running
from node.settings import load_settings
from node.site import Site
from sr_templates.kinds import FALLBACK_REPORT_CLASS, SOP_CLASSES, ResultKind
from tests.builders import STUDY_UID, ct_series, radiograph
from tests.node import light
from tests.peers import PATIENCE_SECONDS, free_port, is_listening, wait_for

REPOSITORY = Path(__file__).parents[2]
RESULT_CLASSES = (*SOP_CLASSES.values(), FALLBACK_REPORT_CLASS)
SET = len(light.KINDS)
_SERVE = (
    "import sys, pathlib, tests.node.light; from node import settings; from node.service import run;"
    "run.serve(settings.load_settings(pathlib.Path(sys.argv[1])), tests.node.light.load)"
)


def small_ct(number=1, slices=4, size=8, **attributes):
    return ct_series(
        np.zeros((slices, size, size), np.int16), StudyInstanceUID=f"{STUDY_UID}.{number}", **attributes
    )


def small_dx(number=1, **attributes):
    return [radiograph(np.zeros((8, 8), np.uint16), StudyInstanceUID=f"{STUDY_UID}.{number}", **attributes)]


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value, default=str)


class Pacs:
    """Keeps what it is sent. `answer` gives the status for each object."""

    def __init__(self, ae_title="PACS", classes=RESULT_CLASSES):
        self.port = free_port()
        self.destination = {"ae_title": ae_title, "host": "127.0.0.1", "port": self.port}
        self.received, self.associations = [], 0
        self.answer = lambda event: 0
        self.handlers = []
        self.entity = AE(ae_title)
        for uid in (*classes, "1.2.840.10008.1.1"):
            self.entity.add_supported_context(uid)

    def __enter__(self):
        handlers = [(evt.EVT_C_STORE, self._store), (evt.EVT_ACCEPTED, self._count), *self.handlers]
        self.entity.start_server(("127.0.0.1", self.port), block=False, evt_handlers=handlers)
        return self

    def __exit__(self, *error):
        self.entity.shutdown()

    @property
    def reports(self):
        return [each for each in self.received if each.SOPClassUID == SOP_CLASSES[ResultKind.REPORT]]

    def _count(self, event):
        self.associations += 1

    def _store(self, event):
        status = self.answer(event)
        if status == 0:
            self.received.append(event.dataset)
            self.received[-1].file_meta = event.file_meta
        return status


class Rig:
    """A node's settings file, and ways to run it, call it and look into it."""

    def __init__(self, folder, destination):
        self.port = free_port()
        self.config = folder / "settings.toml"
        self.log = folder / "node.log"
        self._tables = {
            "data_dir": "data",
            "listener": {"ae_title": "SHOULDER", "host": "127.0.0.1", "port": self.port, "quiet_seconds": 0},
            "callers": [{"ae_title": "PACS", "host": "127.0.0.1"}],
            "destinations": [destination],
            "limits": {"free_disk_mb": 1},
        }
        self.configure()

    def configure(self, **tables):
        for name, value in tables.items():
            self._tables[name] = self._tables.get(name, {}) | value if isinstance(value, dict) else value
        self.config.write_text("".join(f"{name} = {toml(value)}\n" for name, value in self._tables.items()))
        self.__dict__.pop("site", None)
        return self

    @property
    def settings(self):
        return load_settings(self.config)

    @cached_property
    def site(self):
        return Site.create(self.settings)

    def running(self, load=light.load):
        """The node, in this process."""
        return running(self.settings, load)

    @contextmanager
    def process(self, *, real=False, wait=True, prefix=()):
        """The node in a process group of its own, which is killed when the block ends."""
        arguments = ["-m", "node", "serve", "--config"] if real else ["-c", _SERVE]
        command = [*prefix, sys.executable, *arguments, self.config]
        with self.log.open("a") as log:
            process = subprocess.Popen(command, cwd=REPOSITORY, stderr=log, start_new_session=True)
        try:
            if wait:
                wait_for(lambda: process.poll() is not None or is_listening(self.port))
                assert process.poll() is None, self.log.read_text()
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def command(self, *arguments):
        command = [sys.executable, "-m", "node", *map(str, arguments), "--config", self.config]
        return subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, timeout=300)

    def associate(self, images=(), calling="PACS", called="SHOULDER", contexts=(), **options):
        entity = application_entity(calling, PATIENCE_SECONDS)
        wanted = dict.fromkeys((image.SOPClassUID, image.file_meta.TransferSyntaxUID) for image in images)
        for context in (("1.2.840.10008.1.1", None), *wanted, *contexts):
            entity.add_requested_context(*context)
        return entity.associate("127.0.0.1", self.port, ae_title=called, **options)

    def send(self, images, *, abort=False):
        """The status of each image."""
        association = self.associate(images)
        assert association.is_established
        statuses = [association.send_c_store(image).get("Status") for image in images]
        association.abort() if abort else association.release()
        return statuses

    def studies(self):
        return list_studies(self.site, limit=None)[::-1]

    def deliveries(self):
        return [each for study in self.studies() for result in study.results for each in result.deliveries]

    def events(self, action=None):
        return audit.latest(self.site.database, audit.Search(action=action), limit=10**6)[::-1]

    def settled(self, count=1, *, delivered=True, seconds=PATIENCE_SECONDS):
        """The studies, once there are this many and nothing is left to do."""

        def done():
            status = status_of(self.site)
            busy = [status.studies[state] for state in IN_PROGRESS]
            busy += [
                each.deliveries[state] for each in status.destinations for state in OUTSTANDING if delivered
            ]
            return sum(status.studies.values()) >= count and not any(busy)

        wait_for(done, seconds)
        return self.studies()
