import csv
import json
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipelines.radiograph.crops import apply, similarity
from pipelines.radiograph.geometry import acromion_index, critical_shoulder_angle

SHOULDER = np.array([[0.0, 0.0], [0.0, -40.0], [30.0, -30 * np.sqrt(3)], [50.0, -20.0]])


@given(st.floats(-180, 180), st.floats(0.1, 50), st.booleans())
def test_measurements_depend_on_shape_alone(degrees, scale, mirrored):
    points = apply(similarity((300, 200), scale, degrees, mirrored), SHOULDER)
    assert critical_shoulder_angle(points) == pytest.approx(30)
    assert acromion_index(points) == pytest.approx(0.6)


def test_an_acromion_medial_to_the_glenoid_is_not_read_as_lateral():
    points = SHOULDER * [[1, 1], [1, 1], [-1, 1], [1, 1]]
    assert critical_shoulder_angle(points) == pytest.approx(-30)
    assert acromion_index(points) == pytest.approx(-0.6)


def test_formulas_agree_with_the_surgeon(data_dir):
    points, ratios = defaultdict(list), {}
    with (data_dir / "paper" / "surgeon_landmarks_via.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            point = json.loads(row["region_shape_attributes"])
            points[row["#filename"]].append([point["cx"], point["cy"]])
            ratios[row["#filename"]] = float(row["ratio"])
    shoulders = np.array(list(points.values()), float)
    angles = list(map(critical_shoulder_angle, shoulders))
    assert len(shoulders) == 1178
    assert list(map(acromion_index, shoulders)) == pytest.approx(list(ratios.values()), abs=0.001)
    assert (np.mean(angles), np.std(angles)) == pytest.approx((33.55, 5.67), abs=0.01)
