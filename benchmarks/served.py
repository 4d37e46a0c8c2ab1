"""The running node, between dcmtk's storescu and a PACS."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from shutil import rmtree

import psutil
from pydicom import Dataset

from benchmarks import studies
from benchmarks.baselines import (
    REPEATS,
    Row,
    as_in_worker,
    best_seconds,
    ct_paper_seconds,
    nnunet_seconds,
    radiograph_paper_seconds,
)
from benchmarks.studies import Inputs
from tests.node.harness import Rig
from tests.peers import Orthanc, free_port, server, storescu

_QUIET_SECONDS, _IDLE_SECONDS = 5, 8
# Asking the database whether the node is done would take the processor from it.
_UNDISTURBED_SECONDS = 1.5


@contextmanager
def _node(
    folder: Path, pacs_port: int, quiet_seconds: float = 0
) -> Iterator[tuple[Rig, list[psutil.Process]]]:
    """A new node with the shipped models, and its processes."""
    folder.mkdir()
    rig = Rig(folder, {"ae_title": "PACS", "host": "127.0.0.1", "port": pacs_port})
    with rig.configure(listener={"quiet_seconds": quiet_seconds}).process(real=True) as process:
        node = psutil.Process(process.pid)
        yield rig, [node, *node.children(recursive=True)]
    rmtree(folder)


def _latency_seconds(rig: Rig, images: Sequence[Dataset], repeats: int = REPEATS) -> float:
    """From the end of the quiet period, which the last image starts, to the last result stored."""
    times, quiet_seconds = [], rig.settings.listener.quiet_seconds
    for _ in range(repeats):
        files, count = studies.as_new_study(images, rig.config.parent), len(rig.studies())
        os.sync()
        compressed = images[0].file_meta.TransferSyntaxUID.is_compressed
        storescu(rig.port, "SHOULDER", files, "-R", *["--propose-j2k-lossless"] * compressed)
        due_at = time.time() + quiet_seconds
        time.sleep(quiet_seconds + _UNDISTURBED_SECONDS)
        study = rig.settled(count + 1)[-1]
        assert study.state == "measured", study.reason
        times.append(
            max(each.delivered_at for result in study.results for each in result.deliveries) - due_at
        )
    return min(times)


def _peak_megabytes(processes: Sequence[psutil.Process]) -> float:
    lines = [line for each in processes for line in Path(f"/proc/{each.pid}/status").read_text().splitlines()]
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def _idle_percent(processes: Sequence[psutil.Process]) -> float:
    def used_seconds() -> float:
        return sum(sum(each.cpu_times()[:2]) for each in processes)

    before = used_seconds()
    time.sleep(_IDLE_SECONDS)
    return 100 * (used_seconds() - before) / _IDLE_SECONDS


@contextmanager
def _node_before_storescp(folder: Path) -> Iterator[tuple[Rig, list[psutil.Process]]]:
    port = free_port()
    with (
        server("storescp", port, "--bit-preserving", "--output-directory", folder, port),
        _node(folder / "node", port) as node,
    ):
        yield node


def latencies(inputs: Inputs) -> Iterator[Row]:
    ct_paper, radiograph_paper, nnunet = map(
        as_in_worker, (ct_paper_seconds, radiograph_paper_seconds, nnunet_seconds)
    )
    with _node_before_storescp(inputs.folder) as (rig, processes):
        shoulder = _latency_seconds(rig, studies.chest(inputs.data)) / 2
        yield Row("One shoulder of a chest CT", shoulder, ct_paper)
        yield Row("The same, against nnU-Net", shoulder, nnunet)
        yield Row("A CT of 400 slices", _latency_seconds(rig, inputs.clinical), ct_paper)
        radiograph = studies.large_radiograph(inputs.data)
        yield Row("A 3000² radiograph", _latency_seconds(rig, radiograph), radiograph_paper)
        yield Row("Peak memory of the node and its worker", _peak_megabytes(processes), unit="MB")
        yield Row("The idle node and its worker", _idle_percent(processes), unit="% of a core")


def long_scan(inputs: Inputs) -> Iterator[Row]:
    with _node_before_storescp(inputs.folder) as (rig, processes):
        yield Row("A CT of 4,000 slices", _latency_seconds(rig, studies.whole_body(inputs.data), repeats=1))
        yield Row("Peak memory after that", _peak_megabytes(processes), unit="MB")


def with_defaults(inputs: Inputs) -> Iterator[Row]:
    folder, clinical = inputs.folder, inputs.clinical
    with (
        Orthanc(folder / "pacs", Plugins=[]) as orthanc,
        _node(folder / "node", orthanc.dicom_port, _QUIET_SECONDS) as (rig, processes),
    ):
        for name, images in (
            ("400 slices", clinical),
            ("400 slices in JPEG 2000", studies.compressed(clinical)),
        ):
            yield Row(f"After 5 s of quiet, {name} to Orthanc", _latency_seconds(rig, images, repeats=1))
        yield Row("Peak memory after JPEG 2000", _peak_megabytes(processes), unit="MB")
        results = list(rig.site.folder.results(rig.studies()[0].key).iterdir())
        sending = best_seconds(partial(storescu, orthanc.dicom_port, "PACS", results, "-R"))
        yield Row("Orthanc taking those results from storescu", sending)


def _receiving_seconds(port: int, title: str, new_files: Callable[[], list[Path]], callers: int) -> float:
    times = []
    for _ in range(REPEATS):
        files = new_files()
        os.sync()
        time.sleep(_UNDISTURBED_SECONDS)
        started = time.perf_counter()
        with ThreadPoolExecutor(callers) as pool:
            parts = [files[n::callers] for n in range(callers)]
            list(pool.map(lambda part: storescu(port, title, part, "-R"), parts))
        times.append(time.perf_counter() - started)
    return min(times)


def receiving(inputs: Inputs) -> Iterator[Row]:
    """The node reads the headers as they come, which Orthanc does too. Its results go nowhere."""
    folder = inputs.folder
    new_files = partial(studies.as_new_study, inputs.clinical, folder)
    with (
        Orthanc(folder / "orthanc", SyncStorageArea=True, Plugins=[]) as orthanc,
        _node(folder / "node", free_port()) as (rig, _),
    ):
        for callers in (1, 4):
            yield Row(
                f"Receiving 400 slices, callers: {callers}",
                _receiving_seconds(rig.port, "SHOULDER", new_files, callers),
                _receiving_seconds(orthanc.dicom_port, "PACS", new_files, callers),
            )
