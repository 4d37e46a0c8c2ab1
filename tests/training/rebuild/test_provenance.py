from pipelines.networks.store import SHIPPED, training_of
from training.rebuild.manifest import digest, read_manifest
from training.rebuild.provenance import provenance


def test_a_run_records_a_command_that_works_elsewhere_and_how_its_data_compare(tmp_path):
    (tmp_path / "ct" / "train").mkdir(parents=True)
    record = provenance(
        7, ["/venv/bin/shoulder-train", "fit", "/home/ada/my.toml", str(tmp_path), "--out=/a/b"]
    )
    assert record["command"] == "shoulder-train fit my.toml DIR --out runs"
    assert record["seed"] == 7
    assert record["manifest"] == digest(read_manifest())
    assert record["files_unlike_manifest"] == len(read_manifest())


def test_a_run_on_other_data_claims_no_manifest():
    assert "manifest" not in provenance(0, ["shoulder-train", "fit", "ct", "labelled"])


def test_a_run_without_git_records_no_commit(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert provenance(0, ["shoulder-train"])["commit"] is None


def test_every_shipped_model_says_how_it_was_made():
    for path in SHIPPED.glob("*/model.json"):
        runs = training_of(path.parent)
        assert runs, path
        for run in runs:
            assert run["commit"] and not run["uncommitted_changes"], path
            assert (run["manifest"], run["files_unlike_manifest"]) == (digest(read_manifest()), 0), path
