"""A PACS and a node on loopback, and a generated study sent from the one to the other."""

import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pydicom import Dataset, dcmread
from pynetdicom import build_context, evt

from node.admin.search import list_studies
from node.demo.known_study import Comparison, compare
from node.network.calling import application_entity, associate
from node.network.contexts import UNCOMPRESSED
from node.records.tables import IN_PROGRESS, OUTSTANDING, Study
from node.service.run import running
from node.service.settings import Peer, Settings
from node.service.site import Site
from pipelines.errors import InputError
from sr_templates.kinds import SOP_CLASSES
from training.demo import generate_study

_LOOPBACK = "127.0.0.1"
_PATIENCE_SECONDS = 900


@dataclass(frozen=True)
class Demonstration:
    """`results` are the objects as the PACS received them."""

    results: Sequence[Dataset]
    comparisons: Sequence[Comparison]
    reasons: Sequence[str]


def demonstrate(say: Callable[[str], None]) -> Demonstration:
    results: list[Dataset] = []
    with TemporaryDirectory() as folder, _pacs(results) as pacs_port:
        say("Generating a shoulder CT and a radiograph with known values.")
        truth = generate_study(Path(folder, "study"))
        node = {"ae_title": "SHOULDER", "host": _LOOPBACK, "port": _free_port()}
        pacs = {"ae_title": "PACS", "host": _LOOPBACK}
        tables = {
            "data_dir": Path(folder, "node"),
            "listener": node | {"quiet_seconds": 0},
            "callers": [pacs],
            "destinations": [pacs | {"port": pacs_port}],
            "limits": {"free_disk_mb": 0},
        }
        say(f"Starting a PACS on port {pacs_port} and the node on port {node['port']}, both on loopback.")
        with running(Settings.model_validate(tables)) as site:
            say(f"Sending {len(truth.files)} images by C-STORE.")
            _send(truth.files, Peer.model_validate(node))
            study = _finished(site)
    if not results:
        raise InputError(f"No result came back. {study.reason}")
    reasons = [finding["reason"] for finding in study.findings if "reason" in finding]
    return Demonstration(results, compare(study.findings, truth), reasons)


@contextmanager
def _pacs(results: list[Dataset]) -> Iterator[int]:
    def keep(event: evt.Event) -> int:
        results.append(event.dataset)
        results[-1].file_meta = event.file_meta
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


def _free_port() -> int:
    with socket.create_server((_LOOPBACK, 0)) as server:
        return server.getsockname()[1]


def _send(files: Sequence[Path], node: Peer) -> None:
    images = [dcmread(path) for path in files]
    contexts = [build_context(uid, UNCOMPRESSED) for uid in {image.SOPClassUID for image in images}]
    with associate("PACS", node, contexts) as assoc:
        for image in images:
            if (answer := assoc.send_c_store(image)).get("Status") != 0:
                raise InputError(f"The node did not take an image. {answer.get('ErrorComment', '')}")


def _finished(site: Site) -> Study:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        [study] = list_studies(site)
        if study.state not in IN_PROGRESS and study.delivery_counts.keys().isdisjoint(OUTSTANDING):
            return study
        time.sleep(0.1)
    raise InputError(f"The node did not finish within {_PATIENCE_SECONDS} seconds.")
