import base64
import json
import socket
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import numpy as np
import pytest

from node.admin.checks import check_destination
from node.delivery import dicomweb
from node.settings import WebDestination
from pipelines.errors import InputError
from tests.builders import radiograph
from tests.node.harness import SET, small_dx
from tests.peers import Orthanc, slow_link, wait_for

STORED = b'{"00081199": {"vr": "SQ", "Value": [{}]}}'


def send(destination, result=None):
    with dicomweb.connect(destination) as store:
        return store(result or small_dx()[0])


def failure(reason, sequence="00081198"):
    return json.dumps(
        {sequence: {"vr": "SQ", "Value": [{"00081197": {"vr": "US", "Value": [reason]}}]}}
    ).encode()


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
        (200, STORED, ""),
        (202, STORED, ""),
        (200, b"<html>Please log in</html>", "unanswered"),
        (202, b'{"00081198": {"vr": "SQ", "Value": [{}]}}', "unanswered"),
        (307, b"", "busy"),
        (503, b"", "unanswered"),
        (409, b"", "refused"),
        (409, failure(0x0111), ""),
        (409, failure(45070), ""),
        (409, b"[%b]" % failure(45070), ""),
        (409, failure(45071), "busy"),
        (409, failure(0xA700), "busy"),
        (409, failure(0x0110, "0008119A"), "busy"),
        (409, failure("unknown"), "refused"),
        (202, failure(0x0122), "refused"),
    ],
)
def test_only_a_result_that_the_server_lists_counts_as_stored(code, body, outcome):
    with answering(code, body) as url:
        assert send(WebDestination(url=url)).fault == outcome


def test_a_result_that_was_sent_and_not_answered_may_have_been_stored():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        destination = WebDestination(url=f"http://127.0.0.1:{silent.getsockname()[1]}", timeout_seconds=0.1)
        assert send(destination).fault == "unanswered"
    with pytest.raises(InputError):
        send(destination)


def test_an_upload_that_is_dropped_is_no_outage_which_would_hold_up_other_results():
    with socket.create_server(("127.0.0.1", 0)) as server:

        def drop():
            with server.accept()[0] as connection:
                connection.recv(10_000, socket.MSG_WAITALL)

        threading.Thread(target=drop).start()
        destination = WebDestination(url=f"http://127.0.0.1:{server.getsockname()[1]}")
        attempt = send(destination, radiograph(np.zeros((3000, 3000), np.uint16)))
    assert attempt.fault == "unreachable"


def test_an_upload_may_outlast_the_time_limit_while_it_moves():
    large = radiograph(np.zeros((1000, 1500), np.uint16))
    with answering(200, STORED) as url, slow_link(urlsplit(url).port, bytes_per_second=1e6) as port:
        destination = WebDestination(url=f"http://127.0.0.1:{port}", timeout_seconds=1.5)
        assert send(destination, large) == ("", "")


@pytest.mark.parametrize(("trusted", "wrong"), [("lax.pem", "stranger.pem"), ("pacs.pem", "node.pem")])
def test_https_checks_the_server_and_shows_our_certificate(certificates, trusted, wrong):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificates / "authority.pem")
    context.load_cert_chain(certificates / "pacs.pem", certificates / "pacs.key")
    context.verify_mode = ssl.CERT_REQUIRED

    def send_trusting(url, trusted):
        files = trusted and {"certificate": "node.pem", "key": "node.key", "trusted": trusted}
        destination = WebDestination.model_validate({"url": url, "tls": files}, context=certificates)
        return send(destination)

    with answering(200, STORED, context) as url:
        for mistake in ((url, None), (url, wrong), (url.replace("127.0.0.1", "localhost"), trusted)):
            with pytest.raises(InputError, match="Check the certificates"):
                send_trusting(*mistake)
        assert send_trusting(url, trusted) == ("", "")
