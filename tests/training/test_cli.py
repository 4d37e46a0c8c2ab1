import json
import sys

import pytest


@pytest.mark.parametrize(
    ("name", "mae", "rmse", "within"), [("angles", 1.685, 2.202, 5e-4), ("ratios", 0.0275, 0.0368, 5e-5)]
)
def test_agreement_gives_the_papers_table(train, data_dir, name, mae, rmse, within):
    ran = train("agreement", data_dir / "paper/test_results.csv", f"pred_{name}", f"target_{name}", "--json")
    result = json.loads(ran.out)
    assert (result["mae"], result["rmse"]) == pytest.approx((mae, rmse), abs=within)
    assert name != "angles" or result["mae_ci"] == pytest.approx([1.41, 1.98], abs=0.02)


def test_agreement_counts_the_rows_that_it_leaves_out(train, tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n4,1\n5,\n")
    result = json.loads(train("agreement", tmp_path / "t.csv", "a", "b", "--json").out)
    assert [result[key] for key in ("n", "left_out", "mae", "r2")] == [2, 1, 2, None]
    assert "MAE   2 " in train("agreement", tmp_path / "t.csv", "a", "b").out


def test_agreement_takes_no_total_for_a_case(train, tmp_path):
    (tmp_path / "t.csv").write_text("case,a,b\nx,1,2\ny,4,1\nTotal,5,3\n")
    assert "row 4: 'Total'" in train("agreement", tmp_path / "t.csv", "a", "b").err


@pytest.mark.parametrize(
    "command",
    ["agreement {} a b", "angles {}", "check {}", "fit ct {} --out m", "evaluate {}", "export {} --out e"],
)
@pytest.mark.parametrize("content", [None, b"", b"[1]", bytes(range(256))])
def test_bad_input_gets_one_line(train, tmp_path, monkeypatch, command, content):
    monkeypatch.chdir(tmp_path)
    if content is not None:
        (tmp_path / "file").write_bytes(content)
    ran = train(*command.format("file").split())
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert ran.err.startswith("file")


def test_a_missing_extra_is_named(train, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "trimesh", None)
    for name in ("training.rebuild.folder", "training.rebuild.sources"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    ran = train("data", tmp_path)
    assert ran.status == 2
    assert ".[train]" in ran.err
