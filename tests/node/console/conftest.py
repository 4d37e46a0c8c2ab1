import pytest

from node.console import users
from node.console.server import console
from tests.node.console.desk import PASSWORD, Visitor, fill
from tests.peers import free_port


@pytest.fixture
def desk(rig, monkeypatch):
    """A node's settings with a console, and the user ada. Her password has a hash that is quick to check."""
    monkeypatch.setattr(users, "HASH_METHOD", "scrypt:256:8:1")
    rig.configure(console={"port": free_port()})
    users.set_password(rig.site, "ada", PASSWORD, "test")
    return rig


@pytest.fixture
def stranger(desk):
    """Somebody who has not logged in, at the console of a node that has studies and is not at work."""
    fill(desk.site)
    with console(desk.site):
        yield Visitor(desk)


@pytest.fixture
def ada(stranger):
    assert stranger.log_in().status_code == 303
    return stranger
