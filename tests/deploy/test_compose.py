import json
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from node.admin.checks import check_connections
from node.commands.common import DEFAULT_CONFIG
from node.settings import load_settings
from tests.builders import write
from tests.deploy.stack import CONSOLE, DEPLOY, DICOM_PORT, LOGIN, VIEWER, stack
from tests.node.harness import REPOSITORY, SET, small_dx
from tests.peers import program, run, storescu, unavailable, wait_for

SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]


def test_hadolint_finds_nothing():
    hadolint = shutil.which("hadolint", path=Path(sys.executable).parent) or unavailable(
        "hadolint is missing"
    )
    done = subprocess.run([hadolint, *DEPLOY.rglob("Dockerfile")], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_compose_accepts_the_files_but_not_without_a_password():
    compose = shutil.which("docker-compose") or pytest.skip("docker-compose 2 or later is missing")
    files = ["-f", DEPLOY / "compose.yaml", "-f", DEPLOY / "compose.cuda.yaml"]
    command = [compose, "--env-file", "/dev/null", *files, "config"]
    for password in ("", "chosen"):
        done = subprocess.run(command, env={"ORTHANC_PASSWORD": password}, capture_output=True, text=True)
        assert (done.returncode == 0) == bool(password), done.stderr
        assert ("choose a password" in done.stderr) != bool(password)


def test_only_loopback_is_published_and_the_node_has_time_to_drain():
    published = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert sorted(published) == [f"127.0.0.1:{port}:{port}" for port in (4242, 8042, 8080)]
    assert all(service["read_only"] and service["cap_drop"] == ["ALL"] for service in SERVICES.values())
    source, target, _ = SERVICES["node"]["volumes"][0].split(":")
    settings = load_settings(DEPLOY / source)
    assert target == str(DEFAULT_CONFIG) and f"node:{settings.data_dir}" in SERVICES["node"]["volumes"]
    assert int(SERVICES["node"]["stop_grace_period"].rstrip("s")) > settings.listener.drain_seconds


def test_the_services_start_in_any_order_and_know_each_other_s_addresses():
    assert not any({"network_mode", "depends_on"} & set(service) for service in SERVICES.values())
    node, orthanc = (SERVICES[name]["networks"]["default"]["ipv4_address"] for name in ("node", "orthanc"))
    settings = load_settings(DEPLOY / "compose/settings.toml")
    assert {settings.listener.host, settings.console.host} == {node}
    assert {each.host for each in (*settings.callers, *settings.destinations, settings.source)} == {orthanc}
    for name, address in (("orthanc.json", node), ("nginx.conf", orthanc), ("forward.py", orthanc)):
        assert set(re.findall(r"172[\d.]+", (DEPLOY / "compose" / name).read_text())) == {address}


def test_a_study_sent_while_the_node_is_down_gains_its_results_behind_the_password(tmp_path, monkeypatch):
    (app := tmp_path / "app").mkdir()
    (app / "index.html").write_text("The viewer")
    [image] = small_dx()
    health = json.loads(re.search(r"HEALTHCHECK .* CMD (.*)", (DEPLOY / "Dockerfile").read_text())[1])[1:]
    with stack(tmp_path, app, monkeypatch) as (node, client), ExitStack() as later:
        storescu(DICOM_PORT, "ORTHANC", write([image], tmp_path / "sent"), "-R", calling="SCANNER")
        wait_for(lambda: "StableStudy" in client.get(f"{VIEWER}/orthanc/changes").text)
        time.sleep(1.5)
        process = later.enter_context(node.process())
        assert node.command(*health).returncode == 0
        assert node.settled()[0].state == "measured"
        assert [each for each in check_connections(node.settings) if not each.passed] == []
        instances = f"/dicom-web/studies/{image.StudyInstanceUID}/instances"
        found = client.get(VIEWER + instances).json()
        assert len(found) == 1 + SET
        assert all(each["00081190"]["Value"][0].startswith(VIEWER) for each in found)
        assert client.get(f"{VIEWER}/viewer").text == "The viewer"

        for path in ("/", instances, "/orthanc/app/explorer.html"):
            assert client.get(VIEWER + path).status_code == 200
            assert client.get(VIEWER + path, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
            for login in (lambda anonymous: anonymous, ("orthanc", "orthanc"), ("admin", "")):
                refusal = client.get(VIEWER + path, auth=login)
                assert refusal.status_code == 401 and "Basic" in refusal.headers["WWW-Authenticate"]

        certificate = node.settings.console.certificate
        run("openssl", "verify", "-x509_strict", "-purpose", "sslserver", "-CAfile", certificate, certificate)
        assert "CA:FALSE" in run("openssl", "x509", "-text", "-in", certificate).stdout
        command = [sys.executable, "-m", "node", "password", "ada", "--config", node.config]
        subprocess.run(command, input=LOGIN[1], text=True, cwd=REPOSITORY, check=True)
        form = {"name": "ada", "password": LOGIN[1]}
        assert (
            "ORTHANC@127.0.0.1:4242"
            in client.post(f"{CONSOLE}/login", form, headers={"Origin": CONSOLE}).text
        )

        process.terminate()
        assert process.wait() == 0 and node.command(*health).returncode == 1


@pytest.mark.viewer
def test_ohif_shows_the_real_node_s_results(tmp_path, monkeypatch):
    from tests.viewer import ohif
    from training.demo import generate_study

    if not ohif._APP.is_dir():
        unavailable("OHIF is missing: run tests/viewer/install")
    (app := tmp_path / "app").mkdir()
    for path in ohif._APP.iterdir():
        if path.name != "app-config.js":
            (app / path.name).symlink_to(path)
    study = generate_study(tmp_path / "sent")
    with (
        stack(tmp_path, app, monkeypatch) as (node, _),
        node.process(real=True),
        pytest.importorskip("playwright.sync_api").sync_playwright() as driver,
    ):
        storescu(DICOM_PORT, "ORTHANC", study.files[-1:], "-R", calling="SCANNER")
        assert node.settled()[0].state == "measured"
        browser = driver.chromium.launch(executable_path=program("chromium"), args=ohif._SOFTWARE_GL)
        page = browser.new_page(http_credentials=dict(zip(("username", "password"), LOGIN, strict=True)))
        viewer = ohif.Viewer(page, VIEWER)
        viewer.open(study.study_uid)
        viewer.show("key image")
        [key_image] = [each for each in node.studies()[0].results if each.kind == "key_image"]
        viewer.until("(view, uid) => view.getCurrentImageId().includes(uid)", key_image.sop_instance_uid)
        viewer.screenshot("compose")
        wait_for(lambda: node.events("ignored"))
