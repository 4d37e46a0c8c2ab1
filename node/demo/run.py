"""A PACS and a node on loopback, and a generated study sent from the one to the other."""

import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydicom import Dataset, dcmread
from pynetdicom import build_context, evt
from typer import echo

from node.admin.details import png_of
from node.admin.search import list_studies
from node.network.calling import application_entity, associate
from node.network.contexts import UNCOMPRESSED
from node.records.tables import IN_PROGRESS, OUTSTANDING, Study
from node.service.run import running
from node.settings import Peer, Settings
from node.site import Site
from node.text import print_table
from node.work.known_study import compare
from pipelines.errors import InputError
from sr_templates.kinds import SOP_CLASSES, ResultKind, result_kind
from training.demo import generate_study

_LOOPBACK = "127.0.0.1"
_PATIENCE_SECONDS = 900


def demonstrate(out: Path) -> None:
    results: list[Dataset] = []
    with TemporaryDirectory() as folder:
        echo("Generating a shoulder CT and a radiograph with known values.")
        truth = generate_study(Path(folder, "study"))
        with node_beside_pacs(Path(folder, "node"), results.append) as site:
            echo(f"Sending {len(truth.files)} images by C-STORE.")
            send([dcmread(path) for path in truth.files], site)
            [study] = finished(site)
    if not results:
        raise InputError(f"No result came back. {study.reason}")
    echo(f"\nThe PACS received {len(results)} results:\n")
    rows = [
        (each.Modality, each.SeriesDescription, save(each, out, f"{each.SeriesNumber}-{each.InstanceNumber}"))
        for each in results
    ]
    print_table(("Modality", "Series", "Saved as"), rows)
    echo()
    comparisons = compare(study.findings, truth)
    print_table(("Right shoulder", "Measured", "True"), (each.cells() for each in comparisons))
    for reason in filter(None, (finding.reason for finding in study.findings)):
        echo(reason)
    echo("\nThe study is synthetic: it shows that the node works, not how accurate it is on patients.")


def save(result: Dataset, out: Path, name: str) -> Path:
    """Returns the path to show, which for a key image is that of a PNG copy."""
    path = out / f"{name}-{result_kind(result)}.dcm"
    result.save_as(path, enforce_file_format=True)
    if result_kind(result) != ResultKind.KEY_IMAGE:
        return path
    path.with_suffix(".png").write_bytes(png_of(path))
    return path.with_suffix(".png")


@contextmanager
def node_beside_pacs(data_dir: Path, on_result: Callable[[Dataset], None], **tables: Any) -> Iterator[Site]:
    """`on_result` gets what the PACS receives, and `tables` are further settings."""
    with _pacs(on_result) as pacs_port:
        port, pacs = free_port(), {"ae_title": "PACS", "host": _LOOPBACK}
        settings = {
            "data_dir": data_dir,
            "listener": {"ae_title": "SHOULDER", "host": _LOOPBACK, "port": port, "quiet_seconds": 0},
            "callers": [pacs],
            "destinations": [pacs | {"port": pacs_port}],
            "limits": {"free_disk_mb": 0},
            **tables,
        }
        echo(f"Starting a PACS on port {pacs_port} and the node on port {port}, both on loopback.")
        with running(Settings.model_validate(settings)) as site:
            yield site


@contextmanager
def _pacs(on_result: Callable[[Dataset], None]) -> Iterator[int]:
    def keep(event: evt.Event) -> int:
        result = event.dataset
        result.file_meta = event.file_meta
        on_result(result)
        return 0

    entity = application_entity("PACS", _PATIENCE_SECONDS)
    entity.require_calling_aet = ["SHOULDER"]
    contexts = [build_context(uid, UNCOMPRESSED) for uid in SOP_CLASSES.values()]
    server = entity.start_server(
        (_LOOPBACK, 0), False, contexts=contexts, evt_handlers=[(evt.EVT_C_STORE, keep)]
    )
    assert server
    try:
        yield server.server_address[1]
    finally:
        server.shutdown()


def free_port() -> int:
    with socket.create_server((_LOOPBACK, 0)) as server:
        return server.getsockname()[1]


def send(images: Sequence[Dataset], site: Site) -> None:
    node = Peer(ae_title="SHOULDER", host=_LOOPBACK, port=site.settings.listener.port)
    contexts = [build_context(uid, UNCOMPRESSED) for uid in {image.SOPClassUID for image in images}]
    with associate("PACS", node, contexts) as assoc:
        for image in images:
            if (answer := assoc.send_c_store(image)).get("Status") != 0:
                raise InputError(f"The node did not take an image. {answer.get('ErrorComment', '')}")


def finished(site: Site) -> Sequence[Study]:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        studies = list_studies(site)
        if all(
            each.state not in IN_PROGRESS and all(to.state not in OUTSTANDING for to in each.deliveries)
            for each in studies
        ):
            return studies
        time.sleep(0.1)
    raise InputError(f"The node did not finish within {_PATIENCE_SECONDS} seconds.")
