"""The process that keeps the models loaded. Whatever happens to it costs one study at most."""

import errno
import gc
import logging
import os
import signal
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from node.review.questions import Question
from node.settings import MeasurementSettings
from node.storage import slots
from node.storage.folder import dicom_files
from node.text import cause
from node.work.job import AnalyzerLoader, Arriving, Failure, Job, JobOutcome, run_job
from node.work.processes import end_with_parent, spawning
from pipelines.errors import InputError
from pipelines.networks.device_request import using_device

_LOADING_SECONDS = 600
# A sender waits for the listener, so that comes first where cores are short.
_NICENESS = 5
# A study that is due waits for one round of reading ahead at most.
_ROUND_SECONDS = 0.1


class _Died(Failure):
    pass


class Worker:
    """`device` says what it measures on. `on_new_device` is called if a restarted process gets another."""

    def __init__(self, settings: MeasurementSettings, load: AnalyzerLoader) -> None:
        self._settings = settings
        self._load = load
        self._process: BaseProcess | None = None
        self._pipe: Connection
        self._dismissed = False
        # The dispatcher and the readers take turns.
        self._turn = threading.Lock()
        self.device: str | None = None
        self.on_new_device: Callable[[], None] = lambda: None

    def start(self) -> None:
        """Return once the models are loaded."""
        context = spawning()
        self._pipe, theirs = context.Pipe()
        with theirs:
            self._process = context.Process(
                target=_work, args=(theirs, self._load, self._settings), daemon=True
            )
            self._process.start()
        answer = self._answer(_LOADING_SECONDS)
        if isinstance(answer, Failure):
            self.stop()
            raise InputError(answer.reason)
        if answer != self.device:
            self.device = answer
            self.on_new_device()

    def prepare(self) -> None:
        """Start ahead of a question. A fault is left for that to meet."""
        with self._turn, suppress(InputError):
            if not self._process:
                self.start()

    def run(self, job: Job) -> JobOutcome | Failure:
        return self._run(job)

    def ask(self, question: Question) -> bytes:
        """Any thread may call this."""
        answer = self._run(question)
        if isinstance(answer, Failure | str):
            raise InputError(answer if isinstance(answer, str) else answer.reason)
        return answer

    def _run(self, job: Job | Question) -> Any:
        with self._turn:
            answer = self._try(job)
            # The system or an operator may have killed the process through no fault of this study.
            return self._try(job) if isinstance(answer, _Died) and not self._dismissed else answer

    def _try(self, job: Job | Question) -> Any:
        try:
            if not (self._process and self._process.is_alive()):
                self.stop()
                self.start()
            self._pipe.send(job)
        except (InputError, OSError) as error:
            return Failure(cause(error), transient=True)
        answer = self._answer(self._settings.timeout_seconds)
        if isinstance(answer, Failure):
            # After a fault the process may hold on to memory, or to a GPU in an error state.
            self.stop()
        return answer

    def read_ahead(self, arriving: Arriving) -> bool:
        """Whether there was anything new. A fault is left for the study's own job to meet."""
        with self._turn:
            if self._process and self._process.is_alive():
                with suppress(OSError):
                    self._pipe.send(arriving)
                answer = self._answer(self._settings.timeout_seconds)
                if isinstance(answer, int):
                    return answer > 0
                self.stop()
        return False

    def dismiss(self) -> None:
        """End the study under way, for good. Any thread may call this."""
        self._dismissed = True
        if process := self._process:
            process.kill()

    def stop(self) -> None:
        if process := self._process:
            process.kill()
            process.join()
            self._pipe.close()
            self._process = None

    def _answer(self, seconds: float) -> Any:
        assert self._process
        try:
            if self._pipe.poll(seconds):
                return self._pipe.recv()
            return Failure(f"The worker did not finish within {seconds:g} seconds.")
        except (EOFError, OSError):
            self._process.join(5)
            code = self._process.exitcode or 0
            how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            hint = " It may have run out of memory." if code == -signal.SIGKILL else ""
            return _Died(f"The worker stopped: {how}.{hint}")


def _work(pipe: Connection, load: AnalyzerLoader, settings: MeasurementSettings) -> None:
    # A terminal and systemd signal the whole group. The node decides when this process ends.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    # The libraries' complaints quote attribute values.
    warnings.simplefilter("ignore")
    logging.disable()
    os.umask(0o077)
    os.nice(_NICENESS)
    try:
        from pipelines.dicom.ahead import ReadAhead

        with using_device(settings.device) as request:
            analyze, ahead = load(settings), ReadAhead(slots.is_intact)
    except Exception as error:
        pipe.send(
            Failure(cause(error) if isinstance(error, InputError) else f"The models did not load: {error}")
        )
        return
    # A collection in the middle of a study would go through all of the libraries' objects.
    gc.freeze()
    gc.disable()
    pipe.send(request.description)
    scans: dict[Any, Any] = {}
    while True:
        try:
            job = pipe.recv()
        except (EOFError, OSError):
            return
        if isinstance(job, Arriving):
            pipe.send(
                ahead.read((path for folder in job.folders for path in dicom_files(folder)), _ROUND_SECONDS)
            )
            gc.collect(0)
            continue
        try:
            if isinstance(job, Job):
                scans.clear()
                pipe.send(run_job(analyze, job, ahead.take, ahead.is_intact))
            else:
                from node.work.answers import answer

                pipe.send(answer(job, analyze, scans))
        except Exception as error:
            disk_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
            pipe.send(Failure(f"The measurement failed: {cause(error).rstrip('.')}.", transient=disk_full))
        gc.collect()
