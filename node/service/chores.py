"""The jobs that run on a timer. The database says what is due, so the scheduler stores nothing."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime

from apscheduler.events import EVENT_JOB_ERROR, EVENT_JOB_EXECUTED, JobExecutionEvent
from apscheduler.executors.debug import DebugExecutor
from apscheduler.job import Job
from apscheduler.jobstores.memory import MemoryJobStore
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
# It would log each fault's message, which may name a patient.
logging.getLogger("apscheduler").setLevel(logging.CRITICAL)


class _DaemonExecutor(DebugExecutor):
    """Runs each job on a daemon thread. With a thread pool, a silent peer would delay the process's exit."""

    def _do_submit_job(self, job: Job, run_times: list[datetime]) -> None:
        threading.Thread(target=super()._do_submit_job, args=(job, run_times), daemon=True).start()

    def is_busy(self, job: Job | None = None) -> bool:
        """With this job, or with any."""
        return bool(self._instances.get(job.id) if job else self._instances)


class _JobStore(MemoryJobStore):
    """Keeps each job near the present, so that setting the clock back does not stall it."""

    def get_due_jobs(self, now: datetime) -> list[Job]:
        for job in self.get_all_jobs():
            if abs(job.next_run_time - now) > 2 * job.trigger.interval:
                job.next_run_time = now
                self.update_job(job)
        return super().get_due_jobs(now)


class Chores:
    def __init__(self, site: Site) -> None:
        self._executor = _DaemonExecutor()
        self._scheduler = BackgroundScheduler(
            timezone=UTC, executors={"default": self._executor}, jobstores={"default": _JobStore()}
        )
        self._scheduler.add_listener(self._log_fault, EVENT_JOB_EXECUTED | EVENT_JOB_ERROR)
        self._faults: dict[str, str | None] = {}
        self._deliveries = []
        for name, destination in site.settings.named_destinations.items():
            courier = Courier(site, name, destination)
            courier.start_afresh()
            self._deliveries.append(self._every(_OUTBOX_SECONDS, f"Delivery to {name}", courier.deliver))
        self._every(_TRANSFERS_SECONDS, "Ending transfers", lambda: end_abandoned_transfers(site))
        self._every(_RETENTION_SECONDS, "Retention", lambda: apply_retention(site))

    def start(self) -> None:
        self._scheduler.start()

    def deliver_now(self) -> None:
        for job in self._deliveries:
            job.modify(next_run_time=datetime.now(UTC))

    def drain(self, seconds: float) -> None:
        """Let the running jobs end, and then send what is due, for as long as there is time."""
        deadline = time.monotonic() + seconds
        self._scheduler.shutdown()
        unsent = list(self._deliveries)
        while (unsent or self._executor.is_busy()) and time.monotonic() < deadline:
            for job in [job for job in unsent if not self._executor.is_busy(job)]:
                self._executor.submit_job(job, [datetime.now(UTC)])
                unsent.remove(job)
            time.sleep(0.01)

    def _every(self, seconds: float, name: str, work: Callable[[], None]) -> Job:
        return self._scheduler.add_job(
            work,
            "interval",
            seconds=seconds,
            id=name,
            next_run_time=datetime.now(UTC),
            misfire_grace_time=None,
        )

    def _log_fault(self, event: JobExecutionEvent) -> None:
        fault = cause(event.exception) if event.exception else None
        if fault and fault != self._faults.get(event.job_id):
            log.error("%s is held up: %s", event.job_id, fault)
        self._faults[event.job_id] = fault
