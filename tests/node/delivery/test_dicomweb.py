import base64
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from node.admin.checks import check_destination
from node.delivery import dicomweb
from node.delivery.attempt import NotNow, Refused, Stored
from node.network.calling import Unreachable
from node.service.settings import WebDestination
from tests.node.harness import SET, small_dx
from tests.peers import Orthanc, wait_for

STORED = b'{"00081199": {"vr": "SQ", "Value": [{}]}}'


@contextmanager
def answering(code, body, context=None):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(code)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http{'s' if context else ''}://127.0.0.1:{server.server_port}/web"
        finally:
            server.shutdown()


@pytest.mark.usefixtures("hasty")
def test_orthanc_gets_the_results_once_the_password_is_right(rig, tmp_path):
    (secret := tmp_path / "authorization").write_text("Basic d3Jvbmc=\n")
    users = {"AuthenticationEnabled": True, "RegisteredUsers": {"node": "word"}}
    with Orthanc(tmp_path / "orthanc", **users) as orthanc:
        rig.configure(
            destinations=[{"name": "web", "url": orthanc.dicomweb_url, "authorization_file": secret}]
        )
        with rig.running():
            rig.send(small_dx())
            wait_for(lambda: [each.state for each in rig.deliveries()] == ["failed"] * SET)
            assert "HTTP 401" in check_destination(rig.settings, "web").words
            secret.write_text(f"Basic {base64.b64encode(b'node:word').decode()}\r\n")
            rig.settled()
        assert check_destination(rig.settings, "web").passed
        assert orthanc.request("GET", "/statistics", auth=("node", "word")).json()["CountInstances"] == SET


@pytest.mark.parametrize(
    ("code", "body", "outcome"),
    [
        (200, STORED, Stored),
        (202, STORED, Stored),
        (200, b"<html>Please log in</html>", NotNow),
        (202, b'{"00081198": {"vr": "SQ", "Value": [{}]}}', NotNow),
        (307, b"", NotNow),
        (503, b"", NotNow),
        (409, b"", Refused),
    ],
)
def test_only_a_result_that_the_server_lists_counts_as_stored(code, body, outcome):
    with answering(code, body) as url:
        assert [type(each) for each in dicomweb.send(WebDestination(url=url), small_dx())] == [outcome]


def test_https_checks_the_server_and_shows_our_certificate(certificates):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificates / "authority.pem")
    context.load_cert_chain(certificates / "pacs.pem", certificates / "pacs.key")
    context.verify_mode = ssl.CERT_REQUIRED
    files = {"certificate": "node.pem", "key": "node.key", "trusted": "authority.pem"}
    with answering(200, STORED, context) as url:
        with pytest.raises(Unreachable, match="Check the certificates"):
            list(dicomweb.send(WebDestination(url=url), small_dx()))
        destination = WebDestination.model_validate({"url": url, "tls": files}, context=certificates)
        assert [type(each) for each in dicomweb.send(destination, small_dx())] == [Stored]
