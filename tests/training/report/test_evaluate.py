import re
from dataclasses import replace

import numpy as np
import pytest

from pipelines.catalogue.radiograph import CSA
from pipelines.findings import Muscle
from pipelines.models import Models
from pipelines.networks.store import SHIPPED, load_model, save_model, update_settings, worse_models
from pipelines.radiograph.network import build_network
from pipelines.radiograph.networks import LANDMARKS
from tests.node.batch.helpers import read_csv
from tests.training.phantom_site import read_lists, write_list
from training.recipes.run import run_recipe
from training.recipes.settings import load_recipe
from training.report.ct import DICE, HAUSDORFF, overlap, staple
from training.report.radiograph import measures
from training.report.scores import Reading
from training.sets.cases import save_set


def square(left):
    mask = np.zeros((60, 60), bool)
    mask[10:30, left : left + 20] = True
    return mask


def test_overlap_of_known_shapes():
    def scores(left):
        found = overlap(Reading("CT", None, "Shipped"), square(10), square(left), Muscle.TERES_MINOR)
        return {each.quantity: each.number for each in found}

    assert scores(15) == pytest.approx({DICE: 0.75, HAUSDORFF: 2.0})
    assert scores(60) == {DICE: 0}


@pytest.mark.parametrize("lefts", [[10], [10, 10], [10, 10, 15]])
def test_staple_sides_with_those_who_agree(lefts):
    assert np.array_equal(staple(list(map(square, lefts))), square(10))


def test_angles_are_taken_in_true_aspect():
    points = np.array([[0, 20], [0, 10], [20, 10], [30, 15]])
    assert measures(points, pixel_aspect=2)[CSA, None] == pytest.approx(45)


def held_out_copies(phantom, count, **changes):
    return [replace(phantom.radiographs[-1], patient=f"copy {number}", **changes) for number in range(count)]


def cells(page, first):
    return re.findall(r"<td>(.*?)</td>", re.search(rf"<tr><td>{first}</td>.*", page)[0])[1:]


def test_from_a_set_with_its_own_convention_to_a_report_of_the_gain(phantom, train, tmp_path):
    held_out = replace(phantom.scans[2], name="<script>$x")
    save_set(path := tmp_path / "set.json", [phantom.scans[0], held_out, phantom.radiographs[-1]])
    assert train("fit", "ct", path, "--out", tmp_path / "models", "--steps", 15).status == 0
    ran = train("evaluate", path, "--models", tmp_path / "models", "--out", tmp_path / "report.html")
    assert "Trained − Shipped" in ran.out
    assert ran.out.endswith("It is not stored, which takes 10 held-out patients.\nVerdict: no different\n")
    page = (tmp_path / "report.html").read_text("utf-8")
    count, patients, shipped, trained, *_ = cells(page, "Dice")
    assert (count, patients) == ("4", "1")
    assert float(trained) > float(shipped) + 0.02
    for words in (
        "STAPLE",
        "Between raters",
        "Bland–Altman",
        "Regression on BMI",
        "Critical shoulder angle (°)",
        "Fat fraction",
        "Declined",
        "F1",
        "curves",
    ):
        assert words in page
    scan, film = read_csv(tmp_path / "report-cases.csv")
    assert (scan["case"], film["kind"], film["shipped_view"]) == ("<script>$x", "radiograph", "ap")
    dices = [float(scan[f"trained_{muscle}_dice"]) for muscle in Muscle]
    assert np.mean(dices) == pytest.approx(float(trained), abs=0.001)
    assert float(scan["reference_supraspinatus_premorbid_area_mm2"]) > 300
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
    (tmp_path / "folds" / ".DS_Store").touch()
    train("evaluate", path, "--models", tmp_path, "--cross-validate", "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "3 of the set’s 4" in page
    assert cells(page, re.escape("Critical shoulder angle (°), absolute error"))[:2] == ["3", "3"]


def test_the_verdict_of_ten_held_out_patients_is_stored_until_the_weights_change(phantom, train, tmp_path):
    shipped = load_model(SHIPPED / LANDMARKS, build_network)
    # Each landmark gets the heatmap of another.
    for values in shipped.network.maps.parameters():
        values.data = values.data.roll(1, 0)
    save_model(model := tmp_path / "models" / LANDMARKS, shipped.network, shipped.settings)
    for count, worse in ((9, []), (10, [LANDMARKS])):
        save_set(path := tmp_path / "set.json", held_out_copies(phantom, count))
        ran = train("evaluate", path, "--models", model.parent, "--out", tmp_path / "report.html")
        assert ran.out.endswith("Verdict: worse\n")
        assert worse_models(model.parent) == worse
    (model / "model.partial").mkdir()
    ran = train("evaluate", path, "--models", model.parent, "--out", tmp_path / "report.html")
    assert "It cannot be stored" in ran.out and "held-out patients" not in ran.out
    (model / "model.partial").rmdir()
    update_settings(model, {}, {})
    assert worse_models(model.parent)
    save_model(model, shipped.network, shipped.settings)
    assert not worse_models(model.parent)


def test_fit_refits_the_intervals_on_thirty_held_out_patients(phantom, tmp_path):
    recipe, true = (
        load_recipe("radiograph", steps=1, batch_size=2),
        phantom.radiographs[-1].landmarks_px["first"],
    )
    far = {"first": true - [[0, 0], [0, 0], [8, 0], [0, 0]]}
    widths = {}
    for count in (29, 30):
        cases = [phantom.radiographs[0], *held_out_copies(phantom, count, landmarks_px=far)]
        run_recipe(recipe, cases, out := tmp_path / str(count))
        (finding,) = Models.load(out).measure_radiographs([cases[-1].read_radiograph()])
        widths[count] = finding.value(CSA).uncertainty
    error = abs(finding.number(CSA) - measures(far["first"])[CSA, None])
    assert widths[29] < error / 1.5 and widths[30] == pytest.approx(error, rel=0.02)
    assert "times as wide (n = 30)" in (out / LANDMARKS / "card.md").read_text()


def test_the_shipped_models_are_judged_on_all_cases(phantom, train, tmp_path):
    save_set(path := tmp_path / "set.json", phantom.radiographs[2:])
    assert "absolute error" in train("evaluate", path, "--out", tmp_path / "report.html").out
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "2 of the set’s 2" in page
    assert "The gain" not in page
    assert "must end in .html" in train("evaluate", path, "--out", path).err


def test_any_measurement_that_the_list_states_is_scored(phantom, train, tmp_path):
    scan, film = {"image": phantom.study, "patient": "1"}, {"image": phantom.truth.files[-1], "patient": "1"}
    rows = [
        scan
        | {
            "side": "R",
            "rater": "ana",
            "supraspinatus_3d_fat_share": "0,7",
            "y_view_tangent_sign": "negative",
        },
        scan | {"side": "R", "rater": "ben", "supraspinatus_3d_fat_share": "0.8"},
        scan | {"side": "L", "supraspinatus_3d_fat_share": "0.5"},
        film | {"csa_deg": 30},
    ]
    labels, path = write_list(tmp_path / "report.csv", rows), tmp_path / "set.json"
    assert train("import", labels, "--out", path).status == 0
    assert train("evaluate", path, "--out", tmp_path / "report.html").status == 0
    right, left, radiograph = read_csv(tmp_path / "report-cases.csv")
    assert (right["stated_supraspinatus_3d_fat_share"], right["stated_y_view_tangent_sign"]) == (
        "0.75",
        "0.0",
    )
    assert 0.1 < float(right["shipped_as_served_supraspinatus_3d_fat_share"]) <= 1
    assert left["shipped_as_served_supraspinatus_3d_fat_share_reason_code"] == "not_found"
    assert float(radiograph["shipped_as_served_csa_deg"]) == pytest.approx(phantom.truth.csa_deg, abs=3)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "not_found, for example: The labelled shoulder was not found." in page
    assert "Between raters" in page


@pytest.mark.parametrize(
    ("cells", "fault"),
    [
        ({"side": "R", "supraspinatus_atrophy": 12}, "not a share from 0 to 1"),
        ({"side": "R", "csa_deg": 33}, "csa_deg is not measured on this image"),
        ({"bone_glenoid_version_deg": -5}, "states a value, and no side"),
    ],
)
def test_a_stated_value_that_cannot_be_right_is_refused(phantom, tmp_path, cells, fault):
    cases, [line] = read_lists(write_list(tmp_path / "list.csv", [{"image": phantom.study} | cells]))
    assert not cases
    assert fault in line


def test_a_point_that_may_group_thousands_is_refused_in_a_list_with_semicolons(phantom, tmp_path):
    (path := tmp_path / "list.csv").write_text(
        f"image;side;subscapularis_premorbid_area_mm2\n{phantom.study};R;1.850"
    )
    cases, [line] = read_lists(path)
    assert not cases
    assert "ambiguous" in line
