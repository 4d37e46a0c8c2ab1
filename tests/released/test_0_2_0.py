"""What 0.2.0 stored still opens, and what it wrote keeps its names and meanings."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from node.analysis.stored_finding import StoredFinding
from node.batch.analyze import analyze_paths
from node.batch.table import row_of
from pipelines.findings import Thresholds
from pipelines.models import Models
from tests.node.batch.helpers import read_csv
from training.demo import generate_study
from training.recipes.settings import load_recipe
from training.sets.cases import load_set, save_set
from training.sets.export import export_findings
from training.sets.images import open_image

STORED = Path(__file__).with_name("0.2.0")
OLD = json.loads((STORED / "findings.json").read_text())
# A retrained model may move a number this far. A change of unit, sign or meaning moves it further.
NEAR = {"_mm2": {"rel": 0.2}, "_ml": {"rel": 0.2}, "_hu": {"abs": 15}, "_deg": {"abs": 5}, "_mm": {"abs": 5}}
# The changelog announces these, by key and by column.
REMOVED = {
    *("y_view.occupation_ratio", "y_view_occupation_ratio"),
    *("whole_muscles.teres_minor.volume_ml", "teres_minor_3d_volume_ml", "teres_minor_3d_reason"),
}


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    """This release's output for the same study."""
    folder = tmp_path_factory.mktemp("released")
    generate_study(folder / "studies/demo")
    shutil.copy(STORED / "studies/blank.png", folder / "studies")
    analyze_paths([str(folder / "studies")], folder / "out", Models.load, Thresholds(), False, False)
    return folder


def key_paths(tree, prefix=""):
    for key, value in tree.items():
        yield f"{prefix}{key}"
        if isinstance(value, dict) and key != "models":
            yield from key_paths(value, f"{prefix}{key}.")


def by_name(findings):
    return {Path(each["path"]).name: each for each in findings}


def test_findings_json_keeps_every_key(today):
    new = json.loads((today / "out/findings.json").read_text())
    assert set(key_paths(OLD)) <= set(key_paths(new))
    old = by_name(OLD["findings"])
    for name in ("demo", "dx_001.dcm", "blank.png"):
        before, now = old[name], by_name(new["findings"])[name]
        assert set(key_paths(before)) - REMOVED <= set(key_paths(now))
        assert now["status"] == before["status"]
        if "landmarks_px" in before:
            assert np.allclose(now["landmarks_px"], before["landmarks_px"], atol=15)
        if "section" in before:
            assert np.allclose(now["section"]["notch_mm"], before["section"]["notch_mm"], atol=3)


def test_the_table_keeps_every_column_and_its_meaning(today):
    old, new = by_name(read_csv(STORED / "cohort.csv")), by_name(read_csv(today / "out/findings.csv"))
    assert old["demo"].keys() - REMOVED <= new["demo"].keys()
    for name in ("demo", "dx_001.dcm"):
        for column, cell in old[name].items():
            if column not in REMOVED and "." in cell and cell.lstrip("-").replace(".", "", 1).isdecimal():
                near = next((near for end, near in NEAR.items() if column.endswith(end)), {"abs": 0.12})
                assert float(new[name][column]) == pytest.approx(float(cell), **near), column


def test_stored_findings_give_the_stored_table():
    rows = by_name(read_csv(STORED / "cohort.csv"))
    for name, entry in by_name(OLD["findings"]).items():
        row = row_of(entry := StoredFinding(**entry))
        for column in rows[name].keys() - {"path", "source", "picture", "study_date"} - REMOVED:
            assert str(row.get(column, "")) == rows[name][column], column
        assert all(row[each.column] == each.number for each in entry.values if each.number is not None)


def test_a_stored_ct_counts_as_largest_island_and_keeps_what_is_no_longer_measured(today):
    entry = StoredFinding(**by_name(OLD["findings"])["demo"])
    assert row_of(entry)["remaining_muscle"] == "largest_island"
    assert REMOVED & set(key_paths(entry.as_json())) == {each for each in REMOVED if "." in each}
    assert by_name(read_csv(today / "out/findings.csv"))["demo"]["remaining_muscle"] == "envelope"


def test_stored_findings_can_be_exported(tmp_path, monkeypatch):
    monkeypatch.chdir(STORED)
    assert export_findings(STORED / "findings.json", tmp_path / "out", None, lambda _: None) == 2


def test_a_stored_set_opens_whole(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "site")
    cases = load_set(folder / "set.json")
    assert [case.read_radiograph().pixels.shape for case in cases if case.image.suffix == ".jpg"] == [
        (330, 308)
    ]
    save_set(folder / "again.json", cases)
    before, after = (json.loads((folder / name).read_text())["cases"] for name in ("set.json", "again.json"))
    assert [{key: new[key] for key in old} for old, new in zip(before, after, strict=True)] == before
    assert load_recipe(str(STORED / "recipe.toml")).widths == [2, 4]


def test_stored_models_load_and_run(today, tmp_path):
    volume = open_image(today / "studies/demo").image
    tuned = Models.load(STORED / "models")
    version = json.loads((STORED / "models/ct_outliner/model.json").read_text())["sha256"][:12]
    assert version in [model.version for model in tuned.measure_ct(volume, Thresholds())[0].models]

    shutil.unpack_archive(STORED / "shipped-models-zeroed.zip", tmp_path)
    stored = {json.loads(path.read_text())["sha256"][:12] for path in tmp_path.glob("*/model.json")}
    assert len(stored) == 7
    # ct_landmarker is no longer used, and is passed over.
    assert len(stored & {model.version for model in Models.load(tmp_path).ids}) == 6
