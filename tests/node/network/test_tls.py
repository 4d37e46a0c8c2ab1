import pytest

from node.admin.checks import check_destination
from pipelines.errors import InputError
from tests.builders import write
from tests.node.harness import SET, small_dx
from tests.peers import free_port, server, storescu, wait_for


def tls(folder, name="node", trusted="lax"):
    return {
        "certificate": folder / f"{name}.pem",
        "key": folder / f"{name}.key",
        "trusted": folder / f"{trusted}.pem",
    }


def dcmtk(folder, name):
    return ["+tls", folder / f"{name}.key", folder / f"{name}.pem", "+cf", folder / "authority.pem"]


def test_the_listener_takes_only_callers_with_a_trusted_certificate(rig, certificates, tmp_path):
    files = write(small_dx(), tmp_path / "dx")
    with rig.configure(listener={"tls": tls(certificates)}).running():
        for options in ([], ["+tla", "+cf", certificates / "authority.pem"], dcmtk(certificates, "stranger")):
            assert storescu(rig.port, "SHOULDER", files, *options, check=False).returncode != 0
        assert not rig.studies()
        assert "TLS handshake failed" in wait_for(lambda: rig.events("rejected"))[0].summary
        storescu(rig.port, "SHOULDER", files, *dcmtk(certificates, "pacs"))
        assert rig.settled()[0].state == "measured"


def test_results_go_over_tls_to_a_trusted_destination_alone(rig, certificates, tmp_path):
    port, received = free_port(), tmp_path / "received"
    received.mkdir()
    peer = {"ae_title": "PACS", "host": "127.0.0.1", "port": port}
    with server("storescp", port, *dcmtk(certificates, "pacs"), "-rc", "-od", received, port):
        for wrong in (
            {"tls": tls(certificates, trusted="stranger")},
            {"tls": tls(certificates, name="stranger")},
            {"tls": tls(certificates), "host": "localhost"},
        ):
            check = check_destination(rig.configure(destinations=[peer | wrong]).settings, "PACS")
            assert not check.passed and "certificate" in check.words
        with rig.configure(destinations=[peer | {"tls": tls(certificates)}]).running():
            rig.send(small_dx())
            rig.settled()
    assert len(list(received.iterdir())) == SET


def test_a_key_that_does_not_fit_stops_the_start(rig, certificates):
    rig.configure(listener={"tls": tls(certificates) | {"key": certificates / "pacs.key"}})
    with pytest.raises(InputError, match="cannot be read as a PEM certificate"), rig.running():
        pass
