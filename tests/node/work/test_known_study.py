from types import SimpleNamespace

from node.work.known_study import compare
from pipelines.findings import Muscle, Ratios

TRUTH = SimpleNamespace(ratios={Muscle.SUPRASPINATUS: Ratios(0.3, 0.1, 0)}, csa_deg=33.0, acromion_index=0.6)


def test_a_wrong_value_a_missing_one_and_the_wrong_side_all_disagree():
    muscle = {"atrophy": 0.0, "fatty_infiltration": 0.11, "secondary_bone": 0.0}
    findings = [
        {"kind": "ct", "status": "measured", "side": "R", "muscles": {"supraspinatus": muscle}},
        {"kind": "radiograph", "status": "measured", "side": "L", "csa_deg": 33.0, "acromion_index": 0.6},
    ]
    assert [each.cells() for each in compare(findings, TRUTH) if not each.agrees] == [
        ("Supraspinatus, atrophy", "0%", "30%"),
        ("Supraspinatus, degeneration", "not measured", "40%"),
        ("Critical shoulder angle", "not measured", "33.0°"),
        ("Acromion index", "not measured", "0.60"),
    ]
