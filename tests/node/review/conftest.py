import pytest
from PIL import Image

from node.console import users
from node.console.roles import Role
from node.settings import Console
from tests.node.console.desk import PASSWORD
from tests.node.review.reading import ReviewedNode
from tests.peers import free_port


@pytest.fixture
def node(tmp_path, monkeypatch):
    """Its key images are blank, because drawing them takes longer than all the rest."""
    monkeypatch.setattr("sr_templates.results.render_all", lambda *_: {"": Image.new("RGB", (8, 8))})
    return ReviewedNode(tmp_path)


@pytest.fixture
def staffed(node, monkeypatch):
    """With a console for the readers ada and ben, and the administrator root."""
    monkeypatch.setattr(users, "HASH_METHOD", "scrypt:256:8:1")
    for name, role in {"ada": Role.READER, "ben": Role.READER, "root": Role.ADMINISTRATOR}.items():
        users.set_password(node.site, name, PASSWORD, "test", [role])
    return node.configure(console=Console(port=free_port()))
