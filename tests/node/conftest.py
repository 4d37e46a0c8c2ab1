import shutil

import pytest
from PIL import Image

from node.lifecycle import outbox
from tests.node.harness import Pacs, Rig
from tests.node.stepped import SteppedNode
from tests.peers import make_certificates, program


@pytest.fixture
def pacs():
    with Pacs() as running:
        yield running


@pytest.fixture
def rig(tmp_path, pacs):
    """A node that is set up to deliver to `pacs`, and is not yet running."""
    return Rig(tmp_path, pacs.destination)


@pytest.fixture
def served(rig):
    with rig.running():
        yield rig


@pytest.fixture(scope="session")
def empty_data_folder(tmp_path_factory):
    site = SteppedNode(tmp_path_factory.mktemp("empty")).site
    site.database.close()
    return site.folder.root


@pytest.fixture
def node(tmp_path, monkeypatch, empty_data_folder):
    """Migrating a database and drawing key images would take most of a test's time."""
    shutil.copytree(empty_data_folder, tmp_path / "data")
    monkeypatch.setattr("sr_templates.results.render_all", lambda *_: {"": Image.new("RGB", (16, 16))})
    return SteppedNode(tmp_path)


@pytest.fixture
def hasty(monkeypatch):
    """Deliveries are retried without the growing pause."""
    monkeypatch.setattr(outbox, "LONGEST_WAIT_SECONDS", 0.05)
    monkeypatch.setattr(outbox, "REFUSAL_WAITS_SECONDS", (0.05, 0.05))
    monkeypatch.setattr("node.service.chores._OUTBOX_SECONDS", 0.05)


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def page():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        options = ["--disable-background-networking", "--disable-gpu"]
        browser = driver.chromium.launch(executable_path=program("chromium"), args=options)
        page = browser.new_page(viewport={"width": 1340, "height": 640})
        page.set_default_timeout(120_000)
        yield page
        browser.close()
