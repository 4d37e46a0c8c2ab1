"""What a reader waits for on the review page, as the server's time for each request.

`python -m benchmarks.review CT_FOLDER RADIOGRAPH` runs these alone.
"""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pydicom import dcmread

from benchmarks.baselines import Row, best_seconds
from node.console import users
from node.console.app import create_app
from node.settings import Console
from pipelines.models import Models
from tests.node.console.desk import PASSWORD
from tests.node.review.reading import ReviewedNode
from tests.node.review.test_pages import Script, moved
from tests.peers import free_port


def review(series: Path, radiograph: Path, folder: Path) -> Iterator[Row]:
    models = Models.load()
    for name, files in (("a CT", sorted(series.iterdir())), ("a radiograph", [radiograph])):
        (own := folder / f"review of {name}").mkdir()
        node = ReviewedNode(own).configure(console=Console(port=free_port())).set(hold="always")
        node.models = models
        node.process(map(dcmread, files))
        users.set_password(node.site, "ada", PASSWORD, "benchmark")
        ada = Script(create_app(node.site, node.settings.console, lambda: None), "ada")
        yield Row(f"The review page of {name}", best_seconds(ada.open))
        finding = ada.open()
        yield Row("Its image", best_seconds(partial(_load_image, ada, finding)))
        yield Row("Its numbers after a mark is moved", best_seconds(partial(_move_mark, ada, finding)))


def _load_image(ada: Script, finding: dict) -> None:
    assert ada.client.get(finding["image"]).status_code == 200


def _move_mark(ada: Script, finding: dict) -> None:
    name, points = next(iter(finding["base"]["automatic"]["shapes"].items()))
    shifted = (np.array(points) + np.random.default_rng().uniform(0.5, 2)).tolist()
    assert ada.post(finding["measure"], moved(finding, **{name: shifted})).json["tables"]


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        print(*review(Path(sys.argv[1]), Path(sys.argv[2]), Path(scratch)), sep="\n")
