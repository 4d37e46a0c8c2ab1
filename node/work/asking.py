"""How a command, which is another process, reaches the worker: through files in the data folder."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pydantic import ValidationError

from node.review.questions import Ask, Question
from node.site import Site
from node.storage.folder import DataFolder
from node.storage.private import write_whole
from node.work.job import load_analyzer
from node.work.worker import Worker
from pipelines.errors import InputError

_POLL_SECONDS = 0.25


def asking(site: Site) -> Ask:
    """For a command: the running node's worker answers, or else one that is started for the question."""

    def ask(question: Question) -> bytes:
        if site.folder.is_served():
            return _ask_node(site.folder, question)
        worker = Worker(site.settings.measurement, load_analyzer)
        try:
            return worker.ask(question)
        finally:
            worker.stop()

    return ask


def _ask_node(folder: DataFolder, question: Question) -> bytes:
    asked, answer, refusal = map(folder.scratch().with_suffix, (".question", ".answer", ".refusal"))
    write_whole(asked, question.model_dump_json())
    try:
        while asked.exists() and folder.is_served():
            time.sleep(_POLL_SECONDS / 5)
        if answer.exists():
            return answer.read_bytes()
        raise InputError(refusal.read_text() if refusal.exists() else "The node stopped. Try again.")
    finally:
        for path in (asked, answer, refusal):
            path.unlink(missing_ok=True)


@contextmanager
def answering(folder: DataFolder, ask: Ask) -> Iterator[None]:
    """The node's side of `asking`."""
    stopped = threading.Event()

    def answer() -> None:
        while not stopped.wait(_POLL_SECONDS):
            for asked in folder.scratch().parent.glob("*.question"):
                with suppress(OSError):
                    try:
                        question = Question.model_validate_json(asked.read_bytes())
                        write_whole(asked.with_suffix(".answer"), ask(question))
                    except (InputError, ValidationError, OSError) as error:
                        write_whole(asked.with_suffix(".refusal"), str(error))
                    finally:
                        asked.unlink()

    threading.Thread(target=answer, daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
