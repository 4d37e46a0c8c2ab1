import pytest

from pipelines.catalogue import CATALOGUE, ct
from pipelines.errors import InputError
from pipelines.findings import Muscle, Value
from tests.sr_templates.examples import cuff
from training.ct.evaluation.population import measure_patients, population_lines


def shoulder(side, version, fat):
    values = [Value(ct.GLENOID_VERSION, version), Value(ct.FAT_FRACTION, fat, muscle=Muscle.SUPRASPINATUS)]
    return cuff(side).with_values(values)


def test_the_table_gives_mean_spread_count_and_the_difference_between_sides():
    patients = [[shoulder("R", -2, 0.1), shoulder("L", -6, 0.2)], [shoulder("R", -10, None)], []]
    text = "\n".join(population_lines(patients))
    assert text.startswith("3 shoulders of 2 patients.")
    assert "| Glenoid version, ° | −6.0±4.0 (3), 4.0 | −6±4 (Gauci)" in text
    assert "| Fat fraction, % | 15.0±7.1 (2), 10.0 |" in text
    assert all(f"| {row.label}" in text for row in CATALOGUE["ct"])


def test_a_folder_without_scans_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no CT"):
        measure_patients(tmp_path, None)
