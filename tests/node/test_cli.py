import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from node.cli import app
from pipelines.errors import InputError
from tests.node.harness import SET, small_dx
from tests.peers import wait_for


def invoke(rig, *arguments):
    return CliRunner().invoke(
        app, [*map(str, arguments), "--config", str(rig.config)], catch_exceptions=False
    )


@pytest.mark.parametrize("command", ["serve", "audit"])
def test_a_wrong_setting_is_one_line_and_exit_2(rig, command):
    done = rig.configure(listener={"port": 0}).command(command)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "listener.port" in done.stderr


@pytest.mark.parametrize("command", ["--help", "audit", "status"])
def test_quick_commands_import_nothing_heavy(rig, command):
    rig.site.database.close()
    arguments = [sys.executable, "-X", "importtime", "-m", "node", command, "--config", rig.config]
    done = subprocess.run(
        arguments[:-2] if command == "--help" else arguments, capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "typer" in imported
    assert not imported & {"torch", "numpy", "pydicom", "alembic", "requests"}


def test_looking_at_a_node_that_never_ran_makes_nothing(rig, tmp_path):
    with pytest.raises(InputError, match="has the node run yet"):
        invoke(rig, "status")
    assert not (tmp_path / "data").exists()


def test_an_administrator_s_day(rig, pacs, tmp_path):
    (flag := tmp_path / "raise").touch()
    with rig.running():
        rig.send([*small_dx(1), *small_dx(2, AccessionNumber="A2", ImageComments=str(flag))])
        good, bad = rig.settled(2)
        status = invoke(rig, "status", "--health")
        assert status.exit_code == 0 and "1 measured, 1 failed" in status.stdout
        failed = invoke(rig, "studies", "--state", "failed").stdout
        assert bad.study_uid in failed and "MemoryError" in failed and good.study_uid not in failed

        flag.unlink()
        invoke(rig, "retry", "--failed")
        rig.settled(2)
        invoke(rig, "resend", good.id)
        wait_for(lambda: len(pacs.received) == 3 * SET)
        rig.settled(2)
        invoke(rig, "discard", good.id)

    assert invoke(rig, "status", "--health").exit_code == 1
    shown = invoke(rig, "audit", "--study", "A2").stdout
    assert "retried" in shown and good.study_uid not in shown
    rows = [json.loads(line) for line in invoke(rig, "audit", "export").stdout.splitlines()]
    assert [row["action"] for row in rows if row["actor"].startswith("user ")] == [
        "retried",
        "resent",
        "discarded",
    ]
    assert invoke(rig, "audit", "verify").stdout.endswith(f"{len(rows)} rows, head {rows[-1]['hash']}\n")
    assert invoke(rig, "audit", "verify", "--head", "f" * 64).exit_code == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["retry", 7], "There is no study 7."),
        (["retry", 10**30], "There is no study"),
        (["resend"], "Give either"),
        (["resend", 1, "--to", "X"], "The settings name PACS."),
        (["studies", "--state", "lost"], "The states are"),
        (["pull", "--accession", "A1"], r"no \[source\]"),
    ],
)
def test_a_mistaken_command_says_what_is_wrong(rig, arguments, words):
    rig.site.database.close()
    with pytest.raises(InputError, match=words):
        invoke(rig, *arguments)
