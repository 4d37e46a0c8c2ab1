"""What a reader waits for on the review page, as the server's time for each request."""

import json
import time
from collections.abc import Iterator
from functools import partial
from urllib.parse import urlencode

import numpy as np
from pydicom import dcmread

from benchmarks.baselines import Row, best_seconds
from benchmarks.studies import Inputs
from node.console import users
from node.console.app import create_app
from node.settings import Console
from node.work.job import load_analyzer
from node.work.worker import Worker
from pipelines.models import Models
from tests.node.console.desk import PASSWORD
from tests.node.review.reading import ReviewedNode
from tests.node.review.test_pages import Script, moved
from tests.peers import free_port


def review(inputs: Inputs) -> Iterator[Row]:
    models = Models.load()
    studies = {
        "400 slices": sorted(inputs.series.iterdir()),
        "a chest in 3 mm slices": sorted((inputs.data / "ct/test/lung1_003").iterdir()),
        "a radiograph": [inputs.radiograph],
    }
    for name, files in studies.items():
        (own := inputs.folder / f"review of {name}").mkdir()
        node = ReviewedNode(own).configure(console=Console(port=free_port())).set(hold="always")
        node.models = models
        node.process(map(dcmread, files))
        users.set_password(node.site, "ada", PASSWORD, "benchmark")
        worker = Worker(node.settings.measurement, load_analyzer)
        ada = Script(create_app(node.site, node.settings.console, lambda: None, worker.ask), "ada")
        yield Row(f"The review page of {name}", best_seconds(ada.open))
        finding = ada.open()
        yield Row("Its image", best_seconds(partial(_get, ada, finding["image"])))
        first = next(iter(finding["base"]["automatic"]["shapes"]))
        yield Row("Its numbers after a mark is moved", best_seconds(partial(_move_mark, ada, finding, first)))
        if finding["kind"] == "ct":
            worker.start()
            yield from _ct_steps(ada, finding)
            worker.stop()


def _ct_steps(ada: Script, finding: dict) -> Iterator[Row]:
    views = [f"{finding['image']}?view={view}" for view in range(finding["base"]["views"])]
    yield Row("The glenoid's views", best_seconds(partial(_get, ada, *views)))
    yield Row(
        "Its numbers after its rim is moved",
        best_seconds(partial(_move_mark, ada, finding, "glenoid_anterior")),
    )
    started = time.perf_counter()
    _get(ada, finding["scan"])
    yield Row("The scan, which the worker has yet to decode", time.perf_counter() - started)
    yield Row(
        "A moved section, with its image, outlines and numbers",
        best_seconds(partial(_move_section, ada, finding)),
    )


def _move_section(ada: Script, finding: dict) -> None:
    """Each time to a new place, so that no stored answer serves."""
    section = finding["base"]["section"]
    notch_mm = np.array(section["notch_mm"]) + np.random.default_rng().uniform(-3, 3) * np.array(
        section["lateral"]
    )
    guidance = {"section": section | {"notch_mm": notch_mm.tolist()}}
    assert ada.post(finding["again"], guidance).json["automatic"]["shapes"]
    _get(ada, f"{finding['image']}?{urlencode({'guidance': json.dumps(guidance)})}")
    assert ada.post(finding["measure"], guidance).json["tables"]


def _get(ada: Script, *addresses: str) -> None:
    assert all(ada.client.get(each).status_code == 200 for each in addresses)


def _move_mark(ada: Script, finding: dict, name: str) -> None:
    points = finding["base"]["automatic"]["shapes"][name]
    shifted = (np.array(points) + np.random.default_rng().uniform(0.5, 2)).tolist()
    assert ada.post(finding["measure"], moved(finding, **{name: shifted})).json["tables"]
