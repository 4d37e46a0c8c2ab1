"""A small hospital made from the demo study. Heavy imports wait for the tests that need it."""

import sys
from types import SimpleNamespace

import pytest


@pytest.fixture
def train(monkeypatch, capsys):
    """Runs `shoulder-train`, and gives its status and what it printed."""
    from training.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["shoulder-train", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        return SimpleNamespace(status=ended.value.code, out=printed.out, err=printed.err)

    return run


@pytest.fixture(scope="session")
def phantom(tmp_path_factory):
    from tests.training.phantom_site import Phantom

    return Phantom(tmp_path_factory.mktemp("phantom"))
