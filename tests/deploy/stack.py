"""The compose file's services as plain processes, on its own files and ports.

Only the folders differ, and loopback stands in for the addresses.
"""

import os
import re
import subprocess
import sys
from contextlib import contextmanager

import requests

from tests import peers
from tests.node.harness import REPOSITORY, Rig

DEPLOY = REPOSITORY / "deploy"
LOGIN = ("admin", "a password for the test")
VIEWER, CONSOLE, DICOM_PORT = "http://127.0.0.1:8042", "https://127.0.0.1:8080", 4242


@contextmanager
def stack(folder, app, monkeypatch):
    """Starts all but the node. Gives the node and a client of the viewer, whose files are in `app`."""
    monkeypatch.setitem(peers._ENVIRONMENT, "ORTHANC_PASSWORD", LOGIN[1])
    node = Rig(folder, {"folder": "replaced below"})
    places = {"/var/lib/": f"{folder}/", "/tmp/": f"{folder}/", "/srv/ohif": str(app), "exec shoulder": "# "}
    for path in filter(lambda path: path.is_file(), (DEPLOY / "compose").iterdir()):
        moved = re.sub("|".join(places), lambda place: places[place[0]], path.read_text())
        (folder / path.name).write_text(re.sub(r"172\.30\.86\.\d", "127.0.0.1", moved))
    (app / "app-config.js").write_text((folder / "app-config.js").read_text())
    node.port = node.settings.listener.port
    node.settings.data_dir.mkdir(0o700)
    peers.run("sh", folder / "start-node")
    # tests/offline maps no user but root.
    nginx = ("-e", "stderr", "-c", folder / "nginx.conf", "-g", "user root; master_process off;")
    with (
        peers.server("nginx", 8042, *nginx),
        peers.server("Orthanc", 18042, folder / "orthanc.json"),
        requests.Session() as client,
        subprocess.Popen(
            [sys.executable, folder / "forward.py"], env=os.environ | {"ORTHANC_PASSWORD": LOGIN[1]}
        ) as forwarder,
    ):
        client.trust_env, client.auth = False, LOGIN
        client.verify = str(node.settings.console.certificate)
        try:
            yield node, client
        finally:
            forwarder.kill()
