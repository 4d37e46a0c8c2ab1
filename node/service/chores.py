"""What runs on a timer. The database says what is due, so the scheduler stores nothing."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from node.admin.text import cause
from node.delivery.courier import Courier
from node.service.site import Site
from node.spool.receiver import end_abandoned_transfers
from node.spool.retention import apply_retention

_OUTBOX_SECONDS = 1
_TRANSFERS_SECONDS = 10
_RETENTION_SECONDS = 60

log = logging.getLogger(__name__)


class _Chore:
    """Work with a thread of its own, which a silent peer may block without delaying other work or an exit.

    A call while it is busy makes it go round once more.
    """

    def __init__(self, name: str, work: Callable[[], None]) -> None:
        self._name = name
        self._work = work
        self._changed = threading.Condition()
        self._wanted = False
        self._last = False
        self._fault: str | None = None
        self.thread = threading.Thread(target=self._loop, daemon=True)

    def request(self) -> None:
        with self._changed:
            self._wanted = True
            self._changed.notify()

    def end(self) -> None:
        """End after the round that has been requested, if any."""
        with self._changed:
            self._last = True
            self._changed.notify()

    def _loop(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._wanted or self._last)
                if not self._wanted:
                    return
                self._wanted = False
            try:
                self._work()
                self._fault = None
            except Exception as error:
                if self._fault != cause(error):
                    log.error("%s is held up: %s", self._name, cause(error))
                self._fault = cause(error)


class Chores:
    def __init__(self, site: Site) -> None:
        logging.getLogger("apscheduler").setLevel(logging.ERROR)
        self._scheduler = BackgroundScheduler(timezone=UTC, executors={"default": DebugExecutor()})
        self._chores: list[_Chore] = []
        self._deliveries = []
        for name, destination in site.settings.named_destinations.items():
            courier = Courier(site, name, destination)
            courier.start_afresh()
            self._deliveries.append(self._every(_OUTBOX_SECONDS, f"Delivery to {name}", courier.deliver))
        self._every(_TRANSFERS_SECONDS, "Ending transfers", lambda: end_abandoned_transfers(site))
        self._every(_RETENTION_SECONDS, "Retention", lambda: apply_retention(site))

    def start(self) -> None:
        for chore in self._chores:
            chore.thread.start()
        self._scheduler.start()

    def deliver_now(self) -> None:
        for chore in self._deliveries:
            chore.request()

    def drain(self, seconds: float) -> None:
        """Send what is due, for as long as there is time."""
        deadline = time.monotonic() + seconds
        self._scheduler.shutdown()
        self.deliver_now()
        for chore in self._chores:
            chore.end()
        for chore in self._chores:
            chore.thread.join(max(0.0, deadline - time.monotonic()))

    def _every(self, seconds: float, name: str, work: Callable[[], None]) -> _Chore:
        chore = _Chore(name, work)
        self._chores.append(chore)
        self._scheduler.add_job(
            chore.request,
            "interval",
            seconds=seconds,
            next_run_time=datetime.now(UTC),
            misfire_grace_time=None,
        )
        return chore
