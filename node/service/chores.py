"""The jobs that run on a timer. The database says what is due, so the scheduler stores nothing."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from node.delivery.courier import Courier
from node.site import Site
from node.spool.recovery import end_abandoned_transfers
from node.spool.retention import apply_retention
from node.text import cause

_OUTBOX_SECONDS = 1
_TRANSFERS_SECONDS = 10
_RETENTION_SECONDS = 60

log = logging.getLogger(__name__)


class _Chore(threading.Thread):
    """Works whenever it is `due`. It is a daemon: in a thread pool, a silent peer would delay the exit."""

    def __init__(self, name: str, work: Callable[[], None]) -> None:
        super().__init__(name=name, daemon=True)
        self._work = work
        self.due, self.is_last_turn = threading.Event(), False

    def run(self) -> None:
        earlier_fault, has_ended = None, False
        while not has_ended:
            self.due.wait()
            self.due.clear()
            fault, has_ended = None, self.is_last_turn
            try:
                self._work()
            except Exception as error:
                if (fault := cause(error)) != earlier_fault:
                    log.error("%s is held up: %s", self.name, fault)
            earlier_fault = fault


class Chores:
    def __init__(self, site: Site) -> None:
        # This executor runs a job on the scheduler's own thread. The job only wakes its chore.
        self._scheduler = BackgroundScheduler(timezone=UTC, executors={"default": DebugExecutor()})
        self._deliveries = []
        for name, destination in site.settings.named_destinations.items():
            courier = Courier(site, name, destination)
            courier.start_afresh()
            self._deliveries.append(self._every(_OUTBOX_SECONDS, f"Delivery to {name}", courier.deliver))
        self._chores = [
            *self._deliveries,
            self._every(_TRANSFERS_SECONDS, "Ending transfers", lambda: end_abandoned_transfers(site)),
            self._every(_RETENTION_SECONDS, "Retention", lambda: apply_retention(site)),
        ]

    def start(self) -> None:
        for chore in self._chores:
            chore.start()
        self._scheduler.start()
        self.restart_timers()

    def deliver_now(self) -> None:
        for chore in self._deliveries:
            chore.due.set()

    def restart_timers(self) -> None:
        """After the clock has been set back, the scheduler would wait for the time that it had noted."""
        for job in self._scheduler.get_jobs():
            job.modify(next_run_time=datetime.fromtimestamp(time.time(), UTC))

    def drain(self, seconds: float) -> None:
        """Give each chore a last turn, for as long as there is time."""
        deadline = time.monotonic() + seconds
        self._scheduler.shutdown()
        for chore in self._chores:
            chore.is_last_turn = True
            chore.due.set()
        for chore in self._chores:
            chore.join(deadline - time.monotonic())

    def _every(self, seconds: float, name: str, work: Callable[[], None]) -> _Chore:
        chore = _Chore(name, work)
        self._scheduler.add_job(chore.due.set, "interval", seconds=seconds, misfire_grace_time=None)
        return chore
