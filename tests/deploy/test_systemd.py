import re
import sys
from pathlib import Path

import pytest

from node.commands.common import DEFAULT_CONFIG
from node.settings import ListenerSettings
from tests.deploy.stack import DEPLOY
from tests.peers import run

UNIT = DEPLOY / "systemd" / "shoulder-node.service"


def test_systemd_accepts_the_unit_and_finds_it_confined(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/opt/shoulder-node/bin", str(Path(sys.executable).parent)))
    assert UNIT.name not in run("systemd-analyze", "verify", unit).stderr
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)


def test_the_unit_reads_the_usual_settings_and_waits_for_the_node_to_drain():
    values = dict(re.findall(r"^(\w+)=(.*)$", UNIT.read_text(), re.MULTILINE))
    assert values["ExecStart"].endswith(f"serve --config {DEFAULT_CONFIG}")
    assert int(values["TimeoutStopSec"]) > ListenerSettings.model_fields["drain_seconds"].default


@pytest.mark.parametrize("files", [(UNIT.name, "gpu.conf"), ("shoulder-forward.service",)])
def test_systemd_accepts_the_additions(tmp_path, files):
    text = "".join((UNIT.parent / name).read_text() for name in files)
    unit = tmp_path / UNIT.name
    unit.write_text(re.sub(r"/opt/shoulder-node/bin/\S+|/usr/bin/nvidia-\S+", "/bin/true", text))
    assert UNIT.name not in run("systemd-analyze", "verify", unit).stderr
