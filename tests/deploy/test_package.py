"""The package as users install it, outside the checkout. Its dependencies are this environment's."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.node.harness import REPOSITORY
from tests.peers import unavailable

PACKAGES = ("node", "pipelines", "sr_templates", "training")


def offline(*command, **options):
    done = subprocess.run([REPOSITORY / "tests/offline", *command], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(action, *arguments):
    offline(
        sys.executable, "-m", "pip", action, "--no-deps", "--no-index", "--no-build-isolation", *arguments
    )


@pytest.fixture(scope="module", params=["wheel", pytest.param("git", marks=pytest.mark.release)])
def installed(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "wheel":
        pip("wheel", "--wheel-dir", folder, REPOSITORY)
        [source] = folder.glob("*.whl")
    else:
        source = (
            f"git+{REPOSITORY.as_uri()}" if (REPOSITORY / ".git").exists() else unavailable("Not a clone")
        )
    pip("install", "--no-compile", "--target", folder / "site", source)
    return folder / "site"


def test_every_data_file_is_installed(installed):
    def data_files(root):
        paths = [path for package in PACKAGES for path in (root / package).rglob("*") if path.is_file()]
        return {str(path.relative_to(root)) for path in paths if path.suffix not in (".py", ".pyc")}

    found = data_files(installed)
    assert found == data_files(REPOSITORY)
    assert {"training/demo/mean_shoulder.npz", "node/console/templates/study.html"} <= found
    assert list(installed.glob("node/records/migrations/versions/*.py"))
    assert not (installed / "tests").exists()


def test_the_weights_and_the_demo_s_shape_carry_their_credits(installed):
    assert "Cancer Imaging Archive" in "".join(map(Path.read_text, installed.glob("pipelines/weights/*.md")))
    assert "BodyParts3D" in (installed / "training/demo/README.md").read_text()


def test_the_demo_runs_with_no_network(installed, tmp_path):
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(installed), "HOME": str(tmp_path)}}
    places = f"import {', '.join(PACKAGES)}; print({', '.join(f'{each}.__file__' for each in PACKAGES)})"
    assert offline(sys.executable, "-c", places, **options).count(str(installed)) == len(PACKAGES)
    shown = offline(installed / "bin" / "shoulder-node", "demo", **options)
    assert "Critical shoulder angle" in shown and "not measured" not in shown
    assert len(list(tmp_path.glob("demo-output/*.png"))) == 3
