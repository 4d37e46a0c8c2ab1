"""Real peers: Orthanc and dcmtk. Tests that start them are skipped, except under tests/offline."""

import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile

import psutil
import pytest
import requests
from pydicom import dcmread

PATIENCE_SECONDS = float(os.environ.get("PATIENCE_SECONDS", 120))
_DICOMWEB_PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
_ENVIRONMENT = os.environ | {"TCP_NODELAY": "1"}
_WORKERS = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % _WORKERS
# Below the ports that the system hands out by itself, and apart from those of the other test processes.
_PORTS = iter(range(20_000 + _WORKER, 32_768, _WORKERS))


def wait_for(condition, seconds=PATIENCE_SECONDS):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Nothing within {seconds} seconds."
        time.sleep(0.03)
    return value


def free_port():
    for port in _PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("No port is left.")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def slow_link(port, bytes_per_second):
    """A port that passes one connection on to `port`, no faster than this."""

    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(2**14):
                target.sendall(data)
                time.sleep(len(data) / bytes_per_second)
            target.shutdown(socket.SHUT_WR)

    def relay():
        with entrance.accept()[0] as near, socket.create_connection(("127.0.0.1", port)) as far:
            threading.Thread(target=copy, args=(near, far), daemon=True).start()
            copy(far, near)

    with socket.create_server(("127.0.0.1", 0)) as entrance:
        entrance.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
        threading.Thread(target=relay, daemon=True).start()
        yield entrance.getsockname()[1]


def unavailable(reason):
    """Skip the test, unless REQUIRE_PEERS says that it must run."""
    (pytest.fail if os.environ.get("REQUIRE_PEERS") else pytest.skip)(reason)


def program(name):
    """A system program. pynetdicom puts some of the same names in the environment, so PATH will not do."""
    return shutil.which(name, path=f"{os.defpath}:/usr/sbin:/usr/local/bin") or unavailable(
        f"{name} is missing"
    )


def run(name, *arguments, check=True):
    command = [program(name), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=_ENVIRONMENT, timeout=300)
    assert not check or done.returncode == 0, done.stderr
    return done


def storescu(port, called, paths, *options, calling="PACS", check=True):
    return run("storescu", "-aet", calling, "-aec", called, *options, "127.0.0.1", port, *paths, check=check)


@contextmanager
def server(name, port, *arguments):
    """A program that listens on every address, for the length of the block."""
    if any(interface != "lo" for _, interface in socket.if_nameindex() if _is_up(interface)):
        unavailable(f"{name} listens on every address: run the tests through tests/offline")
    with TemporaryFile() as log:
        process = subprocess.Popen(
            [program(name), *map(str, arguments)], env=_ENVIRONMENT, stdout=log, stderr=log
        )
        try:
            wait_for(lambda: process.poll() is not None or is_listening(port))
            if process.poll() is not None:
                log.seek(0)
                raise AssertionError(f"{name} did not start: {log.read().decode(errors='replace')}")
            yield process
        finally:
            process.kill()
            process.wait()


def _is_up(interface):
    return psutil.net_if_stats()[interface].isup


class Orthanc:
    """Called PACS. It knows the node as SHOULDER on `node_port`, and with `forward` sends it everything."""

    def __init__(self, folder, node_port=11112, *, forward=False, **configuration):
        self.dicom_port, self.http_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.http_port}"
        self._session = requests.Session()
        self._session.trust_env = False
        folder.mkdir(parents=True, exist_ok=True)
        script = folder / "forward.lua"
        script.write_text(
            "function OnStableStudy(study)\n"
            "  RestApiPost('/modalities/node/store', DumpJson({Resources = {study}, Synchronous = false}))\n"
            "end\n"
        )
        self._configuration = folder / "orthanc.json"
        usual = {
            "StorageDirectory": str(folder / "storage"),
            "IndexDirectory": str(folder / "storage"),
            "DicomAet": "PACS",
            "DicomPort": self.dicom_port,
            "HttpPort": self.http_port,
            "DicomModalities": {"node": ["SHOULDER", "127.0.0.1", node_port]},
            "Plugins": [str(_DICOMWEB_PLUGIN)] if _DICOMWEB_PLUGIN.exists() else [],
            "LuaScripts": [str(script)] if forward else [],
            "StableAge": 4,
            "SyncStorageArea": False,
        }
        self._configuration.write_text(json.dumps(usual | configuration))

    def __enter__(self):
        self._server = server("Orthanc", self.http_port, self._configuration)
        self._server.__enter__()
        return self

    def __exit__(self, *error):
        self._session.close()
        return self._server.__exit__(*error)

    @property
    def dicomweb_url(self):
        return (
            f"{self.url}/dicom-web"
            if _DICOMWEB_PLUGIN.exists()
            else unavailable("orthanc-dicomweb is missing")
        )

    def request(self, method, path, **options):
        response = self._session.request(method, self.url + path, timeout=PATIENCE_SECONDS, **options)
        response.raise_for_status()
        return response

    def upload(self, paths):
        for path in paths:
            self.request("POST", "/instances", data=path.read_bytes())

    def find(self, level="Instance", **query):
        """Orthanc's own identifiers."""
        return self.request("POST", "/tools/find", json={"Level": level, "Query": query}).json()

    def file(self, instance):
        return self.request("GET", f"/instances/{instance}/file").content

    def instances(self, **query):
        return [dcmread(BytesIO(self.file(instance))) for instance in self.find(**query)]


def make_certificates(folder):
    """An authority, certificates from it for `node` and `pacs` at 127.0.0.1, and a self-signed `stranger`.

    `lax` is the same authority without its key usage, which Python refuses by default since 3.13.
    """
    for name in ("authority", "stranger", "node", "pacs"):
        signed = ["-CA", folder / "authority.pem", "-CAkey", folder / "authority.key"]
        leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
        extra = {"authority": ["-addext", "keyUsage=keyCertSign"], "stranger": leaf}.get(name, signed + leaf)
        files = ["-keyout", folder / f"{name}.key", "-out", folder / f"{name}.pem"]
        run(
            "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}", *files, *extra
        )
    lax = ["-key", folder / "authority.key", "-out", folder / "lax.pem"]
    run("openssl", "req", "-x509", "-subj", "/CN=authority", *lax)
    return folder
