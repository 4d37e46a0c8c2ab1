"""What researchers wait for: `cohort` and training against an earlier release, the gallery, and the API.

`python -m benchmarks.research [STUDIES]` runs these alone.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import SimpleITK as sitk
from playwright.sync_api import sync_playwright
from pydicom import dcmread

from benchmarks import studies
from benchmarks.baselines import Row, best_seconds
from node.api import Analyzer
from node.batch.cohort.gallery import gallery
from node.batch.folder import entries
from node.batch.table import row_of
from tests.builders import radiograph
from tests.node.harness import REPOSITORY
from tests.peers import program

_RELEASE, _RELEASE_COMMIT = "0.2.0", "fa548bd"
_GALLERY_ROWS = (100, 10_000)
_TRAINING = """
import json, os, pathlib, benchmarks.training as timed
timed.TIMED_STEPS = 40
print(json.dumps(dict(timed.training_speed(pathlib.Path(os.environ["SHOULDER_DATA"])))))
"""


def research(data: Path, folder: Path, count: int = 100) -> Iterator[Row]:
    (earlier := folder / _RELEASE).mkdir()
    archive = subprocess.check_output(["git", "archive", _RELEASE_COMMIT], cwd=REPOSITORY)
    subprocess.run(["tar", "-x"], input=archive, cwd=earlier, check=True)
    _write_mixed(data, folder / "mixed", count)
    old, new = (
        _python(checkout, "-m", "node", "cohort", folder / "mixed", "--out", folder / name)[0]
        for checkout, name in ((earlier, "old"), (REPOSITORY, "new"))
    )
    yield Row(f"cohort of {count} mixed studies, against {_RELEASE}", new, old)
    before, now = (json.loads(_python(checkout, "-c", _TRAINING)[1]) for checkout in (earlier, REPOSITORY))
    for work, speed in now.items():
        yield Row(f"{work}, 100 samples, against {_RELEASE}", 100 / speed, 100 / before[work])
    yield from _gallery_times(folder / "new")
    yield from _api_times(data)


def _python(checkout: Path, *arguments: object) -> tuple[float, bytes]:
    """The wall seconds, and what was printed."""
    started, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(checkout)}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=checkout, env=environment, check=True, capture_output=True)
    return time.perf_counter() - started, done.stdout


def _write_mixed(data: Path, folder: Path, count: int) -> None:
    """In turn: a CT in JPEG, one uncompressed, a 3000² radiograph, that in JPEG 2000, and a small one."""
    scans = [sorted((data / "ct/test" / name).iterdir()) for name in ("ricord_a", "lung1_003")]
    large = studies.large_radiograph(data)
    small = cv2.imread(str(min((data / "radiographs/test/ap").glob("medpix*"))), 0)
    kinds = [*([*map(dcmread, files)] for files in scans), large, studies.compressed(large)]
    for images in islice(cycle([*kinds, [radiograph(16 * small.astype("uint16"))]]), count):
        studies.as_new_study(images, folder)
    os.sync()


def _gallery_times(out: Path) -> Iterator[Row]:
    rows = [row_of(entry) for entry in entries(out)]
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=program("chromium")).new_page()

        def sort_and_search() -> None:
            page.select_option("[name=sort]", "study_date")
            page.fill("[name=words]", "measured")

        for count in _GALLERY_ROWS:
            (path := out / f"gallery-{count}.html").write_text(
                gallery([*islice(cycle(rows), count)]), "utf-8"
            )
            yield Row(f"Opening a gallery of {count:,} rows", best_seconds(partial(page.goto, path.as_uri())))
            yield Row(f"Sorting and searching {count:,} rows", best_seconds(sort_and_search))


def _api_times(data: Path) -> Iterator[Row]:
    yield Row(
        "The API from cold: import and load",
        _python(REPOSITORY, "-c", "import node.api as a; a.Analyzer()")[0],
    )
    analyzer = Analyzer()
    for name, image in {
        "a DICOM folder of 144 slices, two shoulders": data / "ct/test/ricord_a",
        "a SimpleITK image of a chest, two shoulders": sitk.ReadImage(data / "ct/test/lung1_001.nii.gz"),
        "a JPEG radiograph": data / "radiographs/test/ap/commons_normal-shoulder-grashey.jpg",
    }.items():
        yield Row(f"The API, {name}", best_seconds(partial(analyzer.measure, image)))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for row in research(Path(os.environ["SHOULDER_DATA"]), Path(scratch), *map(int, sys.argv[1:])):
            print(row, flush=True)
