import json
import pickle
from pathlib import Path

import pytest

from node.analysis.findings_json import entry_of
from node.analysis.stored_finding import StoredFinding
from pipelines.catalogue import CATALOGUE, ct, in_order, possible_values
from pipelines.catalogue.__main__ import manual
from pipelines.catalogue.radiograph import ACROMION_INDEX, CSA
from pipelines.findings import Muscle, Value, absent
from tests.sr_templates.examples import ABDUCTED, CUT, GAP, NO_INDEX, angles, cuff, partly_measured


def test_the_manual_is_the_catalogue():
    page = Path(__file__).parents[3] / "docs" / "measurements.md"
    assert page.read_text() == "\n".join(manual()) + "\n", "Run python -m pipelines.catalogue to renew it."


def test_no_two_values_share_a_column_a_key_or_a_code():
    values = list(possible_values())
    columns = [row.column(muscle) for row, muscle in values]
    paths = [row.fill(row.group.path, muscle) for row, muscle in values]
    codes = [
        code for rows in CATALOGUE.values() for row in rows for code in (row.code, row.interval_code) if code
    ]
    for names in (columns, paths, codes):
        assert len(set(names)) == len(names)


@pytest.mark.parametrize(
    ("row", "numbers", "text"),
    [
        (CSA, (33.04, 2.06), "33.0 ± 2.1°"),
        (ACROMION_INDEX, (0.666,), "0.67"),
        (ct.DEGENERATION, (0.284, 0.04), "28 ± 4%"),
        (ct.MEAN_HU, (-0.2,), "0 HU"),
        (ct.TANGENT_SIGN, (False,), "negative"),
    ],
)
def test_a_number_is_shown_in_its_unit_and_precision(row, numbers, text):
    assert Value(row, *numbers).text == text


@pytest.mark.parametrize("finding", [partly_measured(), angles(GAP, NO_INDEX)], ids=["ct", "radiograph"])
def test_an_entry_gives_back_every_number_and_reason(finding):
    def facts(values):
        return [(v.column, v.text, v.reason, v.reason and v.reason.code, v.calibrated) for v in values]

    assert facts(StoredFinding(**json.loads(json.dumps(entry_of(finding).as_json()))).values) == facts(
        in_order(finding.values)
    )


def test_an_entry_of_release_0_2_0_keeps_its_reasons():
    entry = {"kind": "radiograph", "status": "measured", "csa_deg": 31.0, "reason": "The arm is abducted."}
    assert [(each.measurement, each.text, each.reason) for each in StoredFinding(**entry).values] == [
        (CSA, "31.0°", None),
        (ACROMION_INDEX, "not measured", "The arm is abducted."),
    ]


def test_a_shoulder_without_any_ratio_is_partial_and_says_why():
    areas = cuff().with_values(each for muscle in Muscle for each in absent(ct.RATIOS, CUT, muscle))
    entry = entry_of(areas)
    assert (entry.status, entry.reason, entry.reason_code) == ("partial", CUT, "scan_edge")
    assert (partly_measured().status, partly_measured().reason) == ("measured", None)


def test_a_reason_keeps_its_code_between_processes():
    copy = pickle.loads(pickle.dumps(ABDUCTED))
    assert (copy, copy.code) == ("The arm is abducted.", "abducted")
