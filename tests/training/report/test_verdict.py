import shutil
from pathlib import Path

import numpy as np
import pytest

from pipelines.catalogue.ct import DEGENERATION, GLENOID_VERSION
from pipelines.networks.store import LIMITS, SHIPPED, settings_of
from training.report.ct import ALONG, DICE
from training.report.intervals import refit_intervals
from training.report.scores import Quantity, Reading
from training.report.verdict import judge
from training.sets.cases import Case

CASES = [Case("ct", str(number), str(number), Path(), "") for number in range(40)]
NOISE = np.random.default_rng(0).normal(0, 1, 12)


def scores(reader, quantity, numbers, **more):
    readings = (Reading("CT", case, f"{reader} as served") for case in CASES)
    return [
        reading.score(quantity, number, **more) for reading, number in zip(readings, numbers, strict=False)
    ]


@pytest.mark.parametrize(
    ("trained", "word"),
    [
        (0.93 + 0.01 * NOISE, "better"),
        (0.85 + 0.01 * NOISE, "worse"),
        (0.90 + 0.03 * NOISE, "no different"),
        (0.899 + 0.0001 * NOISE, "no different"),
        ([None] * 12, "worse"),
        ([None] * 8 + [0.97, 0.98, 0.97, 0.98], "worse"),
    ],
)
def test_a_verdict_needs_a_sure_change_that_matters_and_counts_what_is_withheld(trained, word):
    verdict = judge("ct_outliner", scores("Shipped", DICE, [0.9] * 12) + scores("Trained", DICE, trained))
    assert (verdict.word, verdict.patients) == (word, 12)


def test_a_model_is_judged_only_on_what_it_decides():
    rows = scores("Shipped", ALONG, 4 + NOISE) + scores("Trained", ALONG, 1 + NOISE / 4)
    assert judge("ct_aligner", rows).word == "better"
    assert judge("ct_glenoid", rows) is None


@pytest.mark.parametrize(
    ("patients", "error", "scale"), [(30, 0.7, 0.7), (30, 0.1, 0.5), (29, 0.7, 1), (4, 2, 2)]
)
def test_only_thirty_patients_can_narrow_an_interval(tmp_path, patients, error, scale):
    limits = {}
    for name, row in (("ct_outliner", DEGENERATION), ("ct_glenoid", GLENOID_VERSION)):
        model = Path(shutil.copytree(SHIPPED / name, tmp_path / name))
        refit_intervals(model, scores("Trained", Quantity.of(row), [error] * patients, true=0, margin=1), 0)
        limits[row] = settings_of(SHIPPED / name)[LIMITS], settings_of(model)[LIMITS]
    before, after = (each["interval_scales"]["degeneration"] for each in limits[DEGENERATION])
    assert after == pytest.approx(scale * before)
    before, after = (each["uncertainty"]["glenoid_version"] for each in limits[GLENOID_VERSION])
    assert after == np.ceil(scale * before)
