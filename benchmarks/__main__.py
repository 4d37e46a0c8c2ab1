"""Prints a table of the node's times beside their baselines."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from pydicom import Dataset, dcmread

from benchmarks import baselines, studies
from benchmarks.baselines import REPEATS, best_seconds
from pipelines.ct.models import CtModels
from pipelines.ct.outlines import premorbid_outlines, read_sections
from pipelines.ct.pipeline import measure_ct
from pipelines.files import read_ct
from pipelines.findings import CuffFinding, Thresholds
from sr_templates.results import build_results
from tests.node.harness import Pacs, Rig
from tests.peers import Orthanc, storescu

Row = tuple[str, float, float]


def latency_seconds(rig: Rig, images: Sequence[Dataset], folder: Path) -> float:
    """From the last image received to the last result stored."""
    times = []
    for _ in range(REPEATS):
        files, count = studies.as_new_study(images, folder), len(rig.studies())
        storescu(rig.port, "SHOULDER", files, "-R")
        received_at = time.time()
        study = rig.settled(count + 1)[-1]
        assert study.state == "measured", study.reason
        times.append(
            max(each.delivered_at for result in study.results for each in result.deliveries) - received_at
        )
    return min(times)


def receiving_seconds(port: int, title: str, new_files: Callable[[], list[Path]], callers: int) -> float:
    times = []
    for _ in range(REPEATS):
        files = new_files()
        os.sync()
        started = time.perf_counter()
        with ThreadPoolExecutor(callers) as pool:
            list(
                pool.map(
                    lambda part: storescu(port, title, part, "-R"),
                    [files[n::callers] for n in range(callers)],
                )
            )
        times.append(time.perf_counter() - started)
    return min(times)


def peak_megabytes(pid: int) -> float:
    """The sum of the peaks of the node and its worker."""
    family = [pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))]
    lines = [line for each in family for line in Path(f"/proc/{each}/status").read_text().splitlines()]
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def served(data: Path, clinical: list[Dataset], ct_paper: float, folder: Path) -> Iterator[Row]:
    radiograph_paper = baselines.radiograph_paper_seconds()
    with Pacs() as pacs:
        rig = Rig(folder, pacs.destination)
        with rig.process(real=True) as process:
            yield (
                "One shoulder of a chest CT",
                latency_seconds(rig, studies.chest(data), folder) / 2,
                ct_paper,
            )
            yield "A CT of 400 slices", latency_seconds(rig, clinical, folder), ct_paper
            yield (
                "A 3000² radiograph",
                latency_seconds(rig, studies.large_radiograph(data), folder),
                radiograph_paper,
            )
            print(f"Peak memory of the node and its worker: {peak_megabytes(process.pid):.0f} MB")
            for command in (["--help"], ["audit"], ["status"]):
                print(f"{command[0]}: {best_seconds(lambda command=command: rig.command(*command)):.2f} s")


def receiving(clinical: list[Dataset], folder: Path) -> Iterator[Row]:
    def new_files() -> list[Path]:
        return studies.as_new_study(clinical, folder)

    rig = Rig(folder, {"folder": "results"}).configure(data_dir="receiving")
    with rig.process(), Orthanc(folder / "orthanc", SyncStorageArea=True, Plugins=[]) as orthanc:
        for callers in (1, 4):
            yield (
                f"Receiving 400 slices, callers: {callers}",
                receiving_seconds(rig.port, "SHOULDER", new_files, callers),
                receiving_seconds(orthanc.dicom_port, "PACS", new_files, callers),
            )


def in_process(clinical: list[Dataset], ct_paper: float, folder: Path) -> Iterator[Row]:
    files, models = studies.as_new_study(clinical, folder), CtModels.load()
    [finding] = measure_ct(read_ct(files[0].parent), models, Thresholds())
    assert isinstance(finding, CuffFinding) and finding.voxel_labels
    hu = finding.section.hu
    outlining = best_seconds(
        lambda: premorbid_outlines(hu, *read_sections([hu], models.outliner), Thresholds())
    )
    yield "Outlining one section", outlining, ct_paper

    def write_results() -> None:
        headers = [dcmread(path, stop_before_pixels=True) for path in files]
        for number, result in enumerate(build_results([replace(finding, source="ct")], {"ct": headers})):
            result.save_as(folder / f"{number}.dcm", enforce_file_format=True)

    dcmqi = baselines.dcmqi_seconds(finding.voxel_labels, files[0].parent, folder)
    yield "Writing all results, against the 3D SEG alone", best_seconds(write_results), dcmqi


def main() -> None:
    data = Path(os.environ["SHOULDER_DATA"])
    clinical, ct_paper = studies.clinical(data), baselines.ct_paper_seconds()
    with TemporaryDirectory() as name:
        folder = Path(name)
        rows = [
            *served(data, clinical, ct_paper, folder),
            *in_process(clinical, ct_paper, folder),
            *receiving(clinical, folder),
        ]
    for work, ours, baseline in rows:
        print(f"{work:48}{ours:7.3f} s   baseline {baseline:7.3f} s   {baseline / ours:5.2f} times its speed")


if __name__ == "__main__":
    main()
