"""The compose file's services as plain processes, on its own files and ports. Only the folders differ."""

import re
from contextlib import contextmanager

import requests

from tests import peers
from tests.node.harness import REPOSITORY, Rig

DEPLOY = REPOSITORY / "deploy"
LOGIN = ("admin", "a password for the test")
VIEWER, CONSOLE, DICOM_PORT = "http://127.0.0.1:8042", "http://127.0.0.1:8080", 4242


@contextmanager
def stack(folder, app, monkeypatch, *, real=False):
    """`app` is the folder of the viewer's files. Gives the node, its process, and a client of the viewer."""
    monkeypatch.setitem(peers._ENVIRONMENT, "ORTHANC_PASSWORD", LOGIN[1])
    node = Rig(folder, {"folder": "replaced below"})
    places = {"/var/lib/": f"{folder}/", "/tmp/": f"{folder}/", "/srv/ohif": str(app)}
    for path in (DEPLOY / "compose").iterdir():
        moved = re.sub("|".join(places), lambda place: places[place[0]], path.read_text())
        (folder / path.name).write_text(moved)
    (app / "app-config.js").write_text((folder / "app-config.js").read_text())
    node.port = node.settings.listener.port
    # tests/offline maps no user but root.
    nginx = ("-e", "stderr", "-c", folder / "nginx.conf", "-g", "user root; master_process off;")
    with (
        peers.server("nginx", 8042, *nginx),
        node.process(real=real) as process,
        peers.server("Orthanc", 18042, folder / "orthanc.json"),
        requests.Session() as client,
    ):
        client.trust_env, client.auth = False, LOGIN
        yield node, process, client
