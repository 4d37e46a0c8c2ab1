"""Keeping an idle worker reading the images of studies that are still arriving."""

import time
from collections.abc import Callable
from concurrent.futures import Executor

from sqlalchemy import select

from node.records.tables import Study, StudyState
from node.site import Site
from node.work.job import Arriving
from node.work.worker import Worker

_STUDIES = 4
_SHORTEST_SECONDS, _LONGEST_SECONDS = 0.05, 1.0


class Lookahead:
    """Works in rounds, on the thread that waits for the worker. Those that find nothing come ever later."""

    def __init__(self, site: Site, worker: Worker, thread: Executor, on_done: Callable[[], None]) -> None:
        self._site = site
        self._worker = worker
        self._thread = thread
        self._on_done = on_done
        self._interval = _SHORTEST_SECONDS
        self._started_at = 0.0
        self.busy = False

    def go_on(self) -> float | None:
        """Start a round, or say when the next is due."""
        if self.busy:
            return None
        arriving = select(Study.key).where(Study.state.in_((StudyState.RECEIVING, StudyState.WAITING)))
        with self._site.database.reading() as session:
            keys = session.scalars(arriving.order_by(Study.quiet_since).limit(_STUDIES)).all()
        if not keys:
            self._interval = _SHORTEST_SECONDS
        elif time.time() < self._started_at + self._interval:
            return self._started_at + self._interval
        else:
            self.busy, self._started_at = True, time.time()
            self._thread.submit(self._round, Arriving([self._site.folder.images(key) for key in keys]))
        return None

    def _round(self, arriving: Arriving) -> None:
        try:
            found = self._worker.read_ahead(arriving)
            self._interval = _SHORTEST_SECONDS if found else min(2 * self._interval, _LONGEST_SECONDS)
        finally:
            self.busy = False
            self._on_done()
