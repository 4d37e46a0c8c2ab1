"""The commands and the console, timed as their users meet them."""

import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial

from benchmarks.baselines import Row, best_seconds
from benchmarks.studies import Inputs
from node.console import users
from node.console.server import console
from tests.node.console.desk import PASSWORD, Visitor
from tests.node.harness import REPOSITORY, Rig
from tests.node.records.history import fill_with_history
from tests.peers import free_port

_STUDIES = 100_000
# A part of every name, a part of one ID, and words that fit no study.
_SEARCHES = ("jan", "d-77777", "nobody 2026-01-01")


def commands(inputs: Inputs) -> Iterator[Row]:
    yield Row("--help", best_seconds(partial(command_seconds, "--help")))
    for name, path in (("a CT", inputs.series), ("a radiograph", inputs.radiograph)):
        yield Row(
            f"analyze from cold, {name}", command_seconds("analyze", path, "--out", inputs.folder / name)
        )


def command_seconds(*arguments: object) -> float:
    return python_seconds("-m", "node", *arguments)


def python_seconds(*arguments: object) -> float:
    started = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, cwd=REPOSITORY, check=True, capture_output=True)
    return time.perf_counter() - started


def million_rows(inputs: Inputs) -> Iterator[Row]:
    (folder := inputs.folder / "million").mkdir()
    rig = Rig(folder, {"folder": "results", "name": "PACS"}).configure(console={"port": free_port()})
    fill_with_history(rig.site, _STUDIES)
    for command in ("audit", "status"):
        yield Row(
            f"{command}, a million rows",
            best_seconds(partial(command_seconds, command, "--config", rig.config)),
        )
    users.set_password(rig.site, "ada", PASSWORD, "benchmark")
    with console(rig.site):
        ada = Visitor(rig)
        ada.log_in()
        times = {name: _page_seconds(ada, path) for name, path in _pages(ada).items()}
        for words in _SEARCHES:
            found = ada.post("/studies", token=ada.token, query=words).headers["Location"]
            yield Row(f"Searching {_STUDIES:,} studies for {words!r}", _page_seconds(ada, found))
    slowest = max(times, key=times.__getitem__)
    yield Row(f"The slowest console page, a million rows ({slowest})", times[slowest])


def _pages(ada: Visitor) -> dict[str, str]:
    """Each page, and the searches that have the most to read."""

    def search(page: str, **terms: object) -> str:
        return ada.post(page, token=ada.token, **terms).headers["Location"]

    long_ago = date.today() - timedelta(days=900)
    return {
        "the overview": "/",
        "the studies": "/studies",
        "undelivered studies": "/studies?undelivered=on",
        "a patient's studies": search("/studies", query="ID-77777", state="measured"),
        "a study": "/studies/77777",
        "the log": "/audit",
        "a patient's rows": search("/audit", study="ID-77777", action="viewed"),
        "rows since a day": search("/audit", since=long_ago),
        "rows until a day": search("/audit", until=long_ago),
        "words that are in no row": search("/audit", text="absent"),
    }


def _page_seconds(ada: Visitor, path: str) -> float:
    def load() -> None:
        assert ada.get(path).status_code == 200, path

    return best_seconds(load)
