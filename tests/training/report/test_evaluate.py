import re
from dataclasses import replace

import numpy as np
import pytest

from training.recipes.run import run_recipe
from training.recipes.settings import load_recipe
from training.report.ct import DICE, HAUSDORFF, overlap, staple
from training.report.radiograph import CSA, measures
from training.sets.cases import save_set


def square(left):
    mask = np.zeros((60, 60), bool)
    mask[10:30, left : left + 20] = True
    return mask


def test_overlap_of_known_shapes():
    assert overlap(square(10), square(15)) == pytest.approx({DICE: 0.75, HAUSDORFF: 2.0})
    assert overlap(square(10), square(60)) == {DICE: 0}


@pytest.mark.parametrize("lefts", [[10], [10, 10], [10, 10, 15]])
def test_staple_sides_with_those_who_agree(lefts):
    assert np.array_equal(staple(list(map(square, lefts))), square(10))


def test_angles_are_taken_in_true_aspect():
    points = np.array([[0, 20], [0, 10], [20, 10], [30, 15]])
    assert measures(points, pixel_aspect=2)[CSA] == pytest.approx(45)


def cells(page, first):
    return re.findall(r"<td>(.*?)</td>", re.search(rf"<tr><td>{first}</td>.*", page)[0])[1:]


def test_from_a_set_with_its_own_convention_to_a_report_of_the_gain(phantom, train, tmp_path):
    held_out = replace(phantom.scans[2], name="<script>$x")
    save_set(path := tmp_path / "set.json", [phantom.scans[0], held_out, phantom.radiographs[-1]])
    assert train("fit", "ct", path, "--out", tmp_path / "models", "--steps", 15).status == 0
    ran = train("evaluate", path, "--models", tmp_path / "models", "--out", tmp_path / "report.html")
    assert "Trained − Shipped" in ran.out
    page = (tmp_path / "report.html").read_text("utf-8")
    count, patients, shipped, trained, *_ = cells(page, "Dice")
    assert (count, patients) == ("4", "1")
    assert float(trained) > float(shipped) + 0.02
    for words in (
        "STAPLE",
        "Between raters",
        "Bland–Altman",
        "Regression on BMI",
        "CSA (°)",
        "Declined",
        "F1",
        "curves",
    ):
        assert words in page
    assert "&lt;script&gt;$x" in page
    assert set(re.findall(r'(?:src|href)="(.{10})', page)) == {"data:image"}

    save_set(path, phantom.scans[:1])
    assert "learnt from every patient" in train("evaluate", path, "--models", tmp_path / "models").err
    assert (
        "more than one fold"
        in train("evaluate", path, "--models", tmp_path / "models", "--cross-validate").err
    )


def test_cross_validation_measures_each_training_case_once(phantom, train, tmp_path):
    save_set(path := tmp_path / "set.json", phantom.radiographs)
    run_recipe(load_recipe("radiograph", steps=1, batch_size=2, folds=2), phantom.radiographs, tmp_path)
    train("evaluate", path, "--models", tmp_path, "--cross-validate", "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "3 of the set’s 4" in page
    assert cells(page, re.escape("CSA error (°)"))[:2] == ["3", "3"]


def test_the_shipped_models_are_judged_on_all_cases(phantom, train, tmp_path):
    save_set(path := tmp_path / "set.json", phantom.radiographs[2:])
    assert "CSA error" in train("evaluate", path, "--out", tmp_path / "report.html").out
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "2 of the set’s 2" in page
    assert "The gain" not in page
    assert "must end in .html" in train("evaluate", path, "--out", path).err
