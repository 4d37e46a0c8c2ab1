import socket
import time
from contextlib import ExitStack

import pytest
import requests

from node.console import server
from node.console.server import console
from node.settings import load_settings
from pipelines.errors import InputError
from tests.node.console.desk import Visitor
from tests.node.harness import SET, small_dx
from tests.peers import is_listening, wait_for


def test_the_console_is_off_until_asked_for_and_then_on_loopback(rig):
    assert rig.settings.console is None
    assert rig.configure(console={"port": 8080}).settings.console.host == "127.0.0.1"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "10.1.2.4", "node.example"])
def test_beyond_loopback_it_needs_a_certificate(rig, host):
    with pytest.raises(InputError, match="console: beyond loopback it needs a certificate"):
        load_settings(rig.configure(console={"host": host, "port": 8080}).config)


def test_with_a_certificate_it_speaks_only_https(desk, certificates):
    desk.configure(console={"certificate": certificates / "node.pem", "key": certificates / "node.key"})
    ada = Visitor(desk, "https")
    ada.session.verify = str(certificates / "authority.pem")
    with console(desk.site), socket.create_connection(("127.0.0.1", desk.settings.console.port)):
        assert ada.get("/login", timeout=8).status_code == 200, "A silent caller holds up nobody."
        cookie = ada.log_in().headers["Set-Cookie"]
        assert cookie.startswith("__Host-") and "Secure" in cookie and ada.is_logged_in
        with pytest.raises(requests.ConnectionError):
            Visitor(desk).get("/login")


def test_a_wrong_key_or_a_busy_port_is_one_line(desk, certificates):
    with console(desk.site), pytest.raises(InputError, match="Cannot listen"), console(desk.site):
        pass
    desk.configure(console={"certificate": certificates / "node.pem", "key": certificates / "pacs.key"})
    with pytest.raises(InputError, match="cannot be read as a PEM certificate"), console(desk.site):
        pass


def test_connections_beyond_the_limit_are_closed_until_others_end(desk, monkeypatch):
    monkeypatch.setattr(server, "_THREADS", 1)
    monkeypatch.setattr(server, "_WAITING_CONNECTIONS", 1)
    address = ("127.0.0.1", desk.settings.console.port)

    def answers():
        try:
            return Visitor(desk).get("/login").ok
        except requests.ConnectionError:
            return False

    with console(desk.site):
        with ExitStack() as stack:
            for _ in range(3):
                stack.enter_context(socket.create_connection(address))
                time.sleep(0.1)
            assert not answers()
        wait_for(answers)


def test_retry_and_resend_reach_the_pacs_through_a_running_node(desk, pacs, tmp_path):
    (flag := tmp_path / "raise").touch()
    ada = Visitor(desk)
    with desk.running():
        desk.send(small_dx(ImageComments=str(flag)))
        desk.settled()
        ada.log_in()
        assert "MemoryError" in ada.get("/studies/1").text
        flag.unlink()
        ada.submit("/studies/1/retry")
        assert desk.settled()[0].state == "measured"
        assert f"Put {SET} results in the outbox." in ada.submit("/studies/1/resend", destination="PACS").text
        wait_for(lambda: len(pacs.received) == 2 * SET)
    assert not is_listening(desk.settings.console.port)


def test_the_overview_says_what_holds_the_node_up(desk):
    ada = Visitor(desk.configure(limits={"free_disk_mb": 1e12}))
    with console(desk.site, lambda: "A model is damaged."):
        ada.log_in()
        page = ada.get("/").text
    assert "Measuring is held up: A model is damaged." in page and "The disk is too full" in page
