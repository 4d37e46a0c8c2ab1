import csv
import io
import json

import numpy as np
import pytest

from pipelines.errors import InputError
from training.sets.via import LANDMARKS, Annotation, read_via, write_project

POINTS = np.array([[269, 152], [274, 91], [217, 65], [187, 122]])


def region(point, name=""):
    shape = {"name": "point", "cx": int(point[0]), "cy": int(point[1])}
    return {"shape_attributes": shape, "region_attributes": {"landmark": name} if name else {}}


def via_csv(first_column, separator, order):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(
        [first_column, "file_attributes", "region_id", "region_shape_attributes", "region_attributes"]
    )
    writer.writerows(
        ["a.png", "{}", index, json.dumps(region(POINTS[index])["shape_attributes"]), "{}"] for index in order
    )
    return text.getvalue()


REGIONS = [region(point) for point in POINTS]
LINE = {"name": "polyline", "all_points_x": POINTS[:, 0].tolist(), "all_points_y": POINTS[:, 1].tolist()}
FILES = {
    "one.csv": via_csv("#filename", ",", range(4)),
    "two_sorted_in_a_spreadsheet.csv": via_csv("filename", ";", [2, 0, 3, 1]),
    "one.json": json.dumps({"a": {"filename": "a.png", "regions": dict(enumerate(REGIONS))}}),
    "two.json": json.dumps({"a": {"filename": "a.png", "regions": REGIONS}}),
    "line.json": json.dumps({"a": {"filename": "a.png", "regions": [{"shape_attributes": LINE}]}}),
}


@pytest.mark.parametrize("name", FILES)
def test_each_form_gives_the_same_points(tmp_path, name):
    (tmp_path / name).write_text(FILES[name])
    assert read_via(tmp_path / name)["a.png"].landmarks_px().tolist() == POINTS.tolist()


def test_a_point_that_was_deleted_and_set_again_keeps_its_place(tmp_path):
    write_project(tmp_path / "p.json", {"a.png": POINTS, "b.png": None})
    annotations = read_via(tmp_path / "p.json")
    annotations["a.png"].regions.append(region(POINTS[0] + 1))
    del annotations["a.png"].regions[0]
    assert annotations["a.png"].landmarks_px().tolist() == [[270, 153], *POINTS[1:].tolist()]
    assert annotations["b.png"].landmarks_px() is None


@pytest.mark.parametrize(
    ("regions", "message"),
    [
        (REGIONS[:3], "3 points"),
        ([REGIONS[index] for index in (0, 1, 3, 2)], "not a shoulder"),
        ([REGIONS[0]] * 4, "not a shoulder"),
        ([region(point, LANDMARKS[0]) for point in POINTS], "same name"),
        ([{"shape_attributes": {"name": "rect", "x": 1}}], "not a point"),
    ],
)
def test_bad_points_are_named(regions, message):
    with pytest.raises(InputError, match=message):
        Annotation(regions).landmarks_px()


def test_the_surgeons_file_loads_as_it_is(train, data_dir):
    path = data_dir / "paper/surgeon_landmarks_via.csv"
    rows = list(csv.DictReader(train("angles", path).out.splitlines()))
    ratios = {row["#filename"]: float(row["ratio"]) for row in csv.DictReader(path.read_text().splitlines())}
    assert len(rows) == 1178
    assert {row["image"]: float(row["acromion_index"]) for row in rows} == pytest.approx(ratios, abs=0.001)
    angles = [float(row["csa_deg"]) for row in rows]
    assert (np.mean(angles), np.std(angles)) == pytest.approx((33.55, 5.67), abs=0.01)
