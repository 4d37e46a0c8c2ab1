"""Deciding which study to measure next, and when its results may leave.

A study is measured during its quiet period, and the outcome is held until that ends. An image that arrives
in the meantime raises the study's revision, and the outcome is thrown away. When no study is ready, the
worker reads the images of those that are still arriving.
"""

import logging
import shutil
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import case, select, update
from sqlalchemy.exc import OperationalError

from node.lifecycle.files import files_to_measure
from node.lifecycle.measured import issued_reports, store_outcome
from node.lifecycle.progress import queue
from node.lifecycle.reconcile import reconcile
from node.records.tables import IN_PROGRESS, Progress, Study, StudyState
from node.service.lookahead import Lookahead
from node.site import Site
from node.spool.recovery import end_abandoned_transfers, recover_studies
from node.text import cause
from node.work.job import Failure, Job, JobOutcome
from node.work.worker import Worker

# Commands in other processes change the database without waking us.
_POLL_SECONDS = 1.0
# Long enough for a sender that opens an association for every image to open its next.
_NEXT_ASSOCIATION_SECONDS = 0.3
_PAUSE_SECONDS = 5.0
# Radiographs take a fraction of a CT's time, so they overtake it, but only if they came this soon after it.
_OVERTAKING_SECONDS = 10.0

log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Run:
    study_id: int
    revision: int
    job: Job
    outcome: Future[JobOutcome | Failure]
    held_until: float = 0.0


class Dispatcher:
    def __init__(
        self,
        site: Site,
        worker: Worker,
        on_published: Callable[[], None],
        on_clock_set_back: Callable[[], None],
    ) -> None:
        self._site = site
        self._worker = worker
        self._on_published, self._on_clock_set_back = on_published, on_clock_set_back
        self._timing = site.settings.listener
        self._waiting_for_worker = ThreadPoolExecutor(1)
        self._runs: list[_Run] = []
        self._lookahead = Lookahead(site, worker, self._waiting_for_worker, self.wake)
        self._wake = threading.Event()
        self._draining = False
        self._stopped = False
        self._paused_until = 0.0
        self._clock_ahead = time.time() - time.monotonic()
        self._thread = threading.Thread(target=self._loop, daemon=True)
        self.fault: str | None = None

    def recover(self) -> None:
        """Pick up where an earlier node stopped. Every quiet period starts afresh."""
        end_abandoned_transfers(self._site, starting=True)
        recover_studies(self._site)
        self._queue_again(quiet_since=time.time())

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def drain(self, seconds: float) -> None:
        """Finish the study under way. Those that still wait are left for the next start."""
        self._draining = True
        self.wake()
        self._thread.join(seconds)
        self._stopped = True
        self.wake()
        self._thread.join()
        self._lookahead.give_way()
        while self._lookahead.busy or any(not run.outcome.done() for run in self._runs):
            self._worker.dismiss()
            time.sleep(0.02)
        self._waiting_for_worker.shutdown()
        with suppress(Exception):
            self._queue_again()

    def _queue_again(self, quiet_since: float | None = None) -> None:
        unfinished = Study.state.in_((StudyState.WAITING, StudyState.MEASURING))
        with self._site.database.writing() as session:
            for study in session.scalars(select(Study).where(unfinished)).all():
                queue(study)
                study.quiet_since = quiet_since or study.quiet_since
                reconcile(self._site, session, study)

    def step(self) -> float:
        """Do what is due, and say in how many seconds more may be."""
        times = []
        try:
            self._follow_clock()
            is_idle = self._is_idle
            times = [self._release(run) for run in list(self._runs) if run.outcome.done()]
            if is_idle and self._draining:
                self._stopped = True
                return 0
            if is_idle:
                times.append(self._start_next())
            if self._is_idle:
                self._lookahead.go_on()
        except Exception as error:
            self._pause(cause(error))
        return min([_POLL_SECONDS, *(at - time.time() for at in times if at)])

    @property
    def _is_idle(self) -> bool:
        return all(run.outcome.done() for run in self._runs)

    def _loop(self) -> None:
        while not self._stopped:
            self._wake.clear()
            self._wake.wait(self.step())

    def _follow_clock(self) -> None:
        """When the clock is set back, the times that are waited for move back with it."""
        ahead = time.time() - time.monotonic()
        if (step := ahead - self._clock_ahead) < -_POLL_SECONDS:
            now = time.time()
            late = Study.state.in_(IN_PROGRESS), Study.quiet_since > now
            with self._site.database.writing() as session:
                session.execute(update(Study).where(*late).values(quiet_since=now))
            self._paused_until += step
            for run in self._runs:
                run.held_until += step
            self._on_clock_set_back()
        self._clock_ahead = ahead

    def _pause(self, reason: str) -> None:
        if reason != self.fault:
            log.error("Measuring is held up: %s", reason)
        self.fault, self._paused_until = reason, time.time() + _PAUSE_SECONDS

    def _start_next(self) -> float | None:
        """Hand a study to the worker, or say when one will be ready."""
        now = time.time()
        if now < self._paused_until:
            return self._paused_until
        quiet = self._timing.quiet_seconds
        ready_at = Study.quiet_since + case(
            (Study.cut_short & (Study.images > 0), self._incomplete_seconds),
            else_=min(quiet, _NEXT_ASSOCIATION_SECONDS),
        )
        turn = Study.quiet_since + case((Study.has_ct, _OVERTAKING_SECONDS), else_=0)
        order = (Study.quiet_since + quiet > now, turn)
        waiting = Study.state == StudyState.WAITING
        with self._site.database.reading() as session:
            study = session.scalar(select(Study).where(waiting, ready_at <= now).order_by(*order).limit(1))
            if not study:
                return session.scalar(select(ready_at).where(waiting).order_by(ready_at).limit(1))
            files, predecessors = files_to_measure(self._site, study), issued_reports(study)
        may_wait = now < study.quiet_since + self._incomplete_seconds
        job = Job(files, predecessors, self._site.folder.scratch(), wait_for_slices=may_wait, spooled=True)
        with self._site.database.writing() as session:
            current = session.get_one(Study, study.id)
            if current.revision != study.revision:
                return now
            current.progress, current.remark = Progress.RUNNING, ""
            reconcile(self._site, session, current)
        self._lookahead.give_way()
        run = _Run(study.id, study.revision, job, self._waiting_for_worker.submit(self._worker.run, job))
        self._runs.append(run)
        run.outcome.add_done_callback(lambda _: self.wake())
        return None

    @property
    def _incomplete_seconds(self) -> float:
        return max(self._timing.quiet_seconds, self._timing.incomplete_seconds)

    def _release(self, run: _Run) -> float | None:
        """Publish an outcome or throw it away, or say until when it is held."""
        if time.time() < run.held_until:
            return run.held_until
        error = run.outcome.exception()
        outcome = Failure(f"The worker could not be used: {cause(error)}.") if error else run.outcome.result()
        # A failed commit may have taken some of its files.
        if isinstance(outcome, JobOutcome) and not all(map(Path.exists, outcome.paths)):
            outcome = Failure("The results could not be stored.", transient=True)
        try:
            is_recorded = self._record(run, outcome)
        except (OSError, OperationalError):
            raise
        except Exception as fault:
            # Unlike a full disk, this would come again, and hold up every other study.
            is_recorded = self._record(run, Failure(f"The results could not be recorded: {cause(fault)}."))
        if not is_recorded:
            return run.held_until
        self._runs.remove(run)
        self._on_published()
        shutil.rmtree(run.job.output, ignore_errors=True)
        return None

    def _record(self, run: _Run, outcome: JobOutcome | Failure) -> bool:
        """False while the study's quiet period lasts."""
        with self._site.database.writing() as session:
            study = session.get_one(Study, run.study_id)
            if study.revision != run.revision:
                return True
            if isinstance(outcome, Failure) and outcome.transient:
                queue(study, outcome.reason)
                self._pause(outcome.reason)
            elif isinstance(outcome, JobOutcome) and outcome.lacks_slices:
                queue(study, "Waiting for missing slices.")
                study.cut_short = True
            elif time.time() < study.quiet_since + self._timing.quiet_seconds:
                run.held_until = study.quiet_since + self._timing.quiet_seconds
                return False
            else:
                store_outcome(self._site, session, study, outcome)
                self.fault = None
                return True
            reconcile(self._site, session, study)
        return True
