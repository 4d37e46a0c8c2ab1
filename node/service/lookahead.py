"""Keeping an idle worker reading the images of studies that are still arriving."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor

from sqlalchemy import select

from node.records.tables import Study, StudyState
from node.site import Site
from node.work.job import Arriving
from node.work.worker import Worker

_STUDIES = 4
_PAUSE_SECONDS, _TURN_SECONDS = 0.03, 1.0


class Lookahead:
    """Works in turns, on the thread that waits for the worker. Its pauses grow while it finds nothing."""

    def __init__(self, site: Site, worker: Worker, thread: Executor, on_done: Callable[[], None]) -> None:
        self._site = site
        self._worker = worker
        self._thread = thread
        self._on_done = on_done
        self._wanted_elsewhere = threading.Event()
        self.busy = False

    def go_on(self) -> None:
        if self.busy:
            return
        arriving = select(Study.key).where(Study.state.in_((StudyState.RECEIVING, StudyState.WAITING)))
        with self._site.database.reading() as session:
            keys = session.scalars(arriving.order_by(Study.quiet_since).limit(_STUDIES)).all()
        if keys:
            self.busy = True
            self._wanted_elsewhere.clear()
            self._thread.submit(self._read_ahead, Arriving([self._site.folder.images(key) for key in keys]))

    def give_way(self) -> None:
        self._wanted_elsewhere.set()

    def _read_ahead(self, arriving: Arriving) -> None:
        ends_at, pause = time.monotonic() + _TURN_SECONDS, _PAUSE_SECONDS
        try:
            while (started := time.monotonic()) < ends_at:
                pause = _PAUSE_SECONDS if self._worker.read_ahead(arriving) else 2 * pause
                if self._wanted_elsewhere.wait(started + pause - time.monotonic()):
                    return
        finally:
            self.busy = False
        self._on_done()
