import json
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image

from pipelines.errors import InputError
from tests.training.phantom_site import read_lists, write_list, write_via
from training.sets.cases import Case, load_set, save_set
from training.sets.images import ImageFolder, open_image
from training.sets.lists import same_patient
from training.sets.splits import folds, set_aside


def test_each_bad_case_is_named_and_stops_the_import(phantom, train, tmp_path):
    points = phantom.points / 2
    good = {"labels": "via.json", "patient": "007"}
    bad = {
        "missing": ({}, "no such image"),
        "reversed": ({}, "not a shoulder’s"),
        "outside": ({}, "outside the image"),
        "copy": ({}, "is a copy of"),
        "turned": ({}, "EXIF"),
        "unlisted": ({}, "has no entry"),
        "nobody": ({"patient": ""}, "patient is not known"),
        "leak": ({"patient": "7", "split": "Test"}, "both the training and the test"),
        "heavy": ({"bmi": "250"}, "bmi = '250'"),
        "lateral": ({"view": "side"}, "view = 'side'"),
    }
    for number, name in enumerate(["good", *list(bad)[1:]]):
        phantom.write_picture(tmp_path / f"{name}.png", number)
    shutil.copy(tmp_path / "good.png", tmp_path / "copy.png")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.open(tmp_path / "turned.png").save(tmp_path / "turned.png", exif=exif)
    marks = {f"{name}.png": points for name in ["good", *bad] if name != "unlisted"}
    write_via(tmp_path / "via.json", marks | {"reversed.png": points[::-1], "outside.png": points * 3})
    rows = [good | {"image": f"{name}.png"} | cells for name, (cells, _) in bad.items()]
    path = write_list(tmp_path / "list.csv", [good | {"image": "good.png", "split": "train"}, *rows])

    ran = train("check", path)
    assert ran.status == 1
    for number, (line, (name, (_, why))) in enumerate(zip(ran.err.splitlines(), bad.items(), strict=True), 3):
        assert line.startswith(f"list.csv, row {number} ({name}.png): ")
        assert why in line
    write_list(path, [good | {"image": "good.png"}, rows[0]])
    assert train("import", path, "--out", tmp_path / "set.json").status == 2
    assert not (tmp_path / "set.json").exists()
    assert "not a set" in train("import", path, "--out", tmp_path / "via.json", "--skip-bad").err
    assert train("import", path, "--out", tmp_path / "set.json", "--skip-bad").status == 0
    assert [case.name for case in load_set(tmp_path / "set.json")] == ["good.png"]


@pytest.mark.parametrize("spellings", [("007", "7", "７"), ("Zoë 1", "ZOE\u0308  1", "Ｚｏë\xa01")])  # noqa: RUF001
def test_a_patient_is_one_however_the_id_is_typed(spellings):
    assert len(set(map(same_patient, spellings))) == 1


def test_a_mura_folder_gives_images_and_patients(phantom, tmp_path):
    assert [case.patient for case in phantom.radiographs] == [f"patient0000{number}" for number in range(4)]
    assert list(phantom.radiographs[0].landmarks_px) == ["first", "second"]
    for part in ("XR_HUMERUS", "XR_SHOULDER"):
        path = phantom.write_picture(tmp_path / part / "patient00001/study1_negative/image1.png")
    assert ImageFolder(tmp_path).find("patient00001_study1_negative_image1.png") == path


def test_without_a_section_the_node_finds_it_and_the_side_is_checked(phantom, tmp_path):
    row = {"image": phantom.study, "labels": phantom.section}
    rows = [row | {"rater": "a"}, row | {"rater": "b", "side": "left"}]
    (case,), (fault,) = read_lists(write_list(tmp_path / "list.csv", rows))
    assert list(case.shoulders) == ["a"]
    assert abs(case.frame.lateral @ phantom.frame.lateral) == pytest.approx(1, abs=1e-4)
    assert "row 3" in fault
    assert "no scapula" in fault


def test_a_series_that_only_some_rows_name_is_not_counted_twice(phantom, tmp_path):
    row = {"image": phantom.study, "labels": phantom.section, "section": phantom.section}
    rows = [row | {"rater": "a", "series": open_image(phantom.study).series}, row | {"rater": "b"}]
    (_,), (fault,) = read_lists(write_list(tmp_path / "list.csv", rows))
    assert "row 3" in fault
    assert "differ in series" in fault


def test_a_set_moves_with_its_images_and_notices_a_changed_one(phantom, tmp_path):
    phantom.write_picture(tmp_path / "old/a.png")
    cases, _ = read_lists(
        write_via(tmp_path / "old/via.json", {"a.png": phantom.points / 2}), one_per_patient=True
    )
    save_set(tmp_path / "old/set.json", [*cases, phantom.scans[0]])
    picture, scan = load_set((tmp_path / "old").rename(tmp_path / "new") / "set.json")
    assert picture.read_radiograph().pixels.any()
    assert np.allclose(
        scan.shoulders["a"].outlines_mm["teres_minor"],
        phantom.scans[0].shoulders["a"].outlines_mm["teres_minor"],
        atol=0.01,
    )
    phantom.write_picture(picture.image, 1)
    with pytest.raises(InputError, match="has changed"):
        picture.read_radiograph()


def test_a_set_of_a_later_format_says_so(tmp_path):
    (tmp_path / "set.json").write_text(json.dumps({"shoulder_set": 2}))
    with pytest.raises(InputError, match="format 2"):
        load_set(tmp_path / "set.json")


def test_splits_go_by_patient_whatever_the_order(tmp_path):
    cases = [Case("ct", "", f"p{number % 10}", tmp_path, str(number)) for number in range(25)]
    split = folds(cases, 5, seed=0)
    assert split == folds(cases[::-1], 5, seed=0) != folds(cases, 5, seed=1)
    assert sorted(patient for fold in split for patient in fold) == [f"p{number}" for number in range(10)]
    assert [len(set_aside(cases, share, 0)) for share in (0, 0.01, 0.3, 0.99, 1)] == [0, 1, 3, 9, 10]
    with pytest.raises(InputError, match="11 folds need 11 patients"):
        folds(cases, 11, seed=0)
