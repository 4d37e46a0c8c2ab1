"""What researchers wait for: `cohort`, its gallery, and the API."""

import os
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import cv2
import SimpleITK as sitk
from playwright.sync_api import sync_playwright
from pydicom import dcmread

from benchmarks import studies
from benchmarks.baselines import Row, best_seconds
from benchmarks.interfaces import command_seconds, python_seconds
from benchmarks.studies import Inputs
from node.api import Analyzer
from node.batch.cohort.gallery import gallery
from node.batch.folder import entries
from node.batch.table import row_of
from tests.builders import radiograph
from tests.peers import program

_STUDIES = 100
_GALLERY_ROWS = (100, 10_000)


def cohort(inputs: Inputs) -> Iterator[Row]:
    mixed, out = inputs.folder / "mixed", inputs.folder / "cohort"
    _write_mixed(inputs.data, mixed, _STUDIES)
    yield Row(f"cohort of {_STUDIES} mixed studies", command_seconds("cohort", mixed, "--out", out))
    yield from _gallery_times(out)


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


def api(inputs: Inputs) -> Iterator[Row]:
    yield Row(
        "The API from cold: import and load", python_seconds("-c", "import node.api as a; a.Analyzer()")
    )
    analyzer, data = Analyzer(), inputs.data
    for name, image in {
        "a DICOM folder of 144 slices, two shoulders": data / "ct/test/ricord_a",
        "a SimpleITK image of a chest, two shoulders": sitk.ReadImage(data / "ct/test/lung1_001.nii.gz"),
        "a JPEG radiograph": data / "radiographs/test/ap/commons_normal-shoulder-grashey.jpg",
    }.items():
        yield Row(f"The API, {name}", best_seconds(partial(analyzer.measure, image)))
