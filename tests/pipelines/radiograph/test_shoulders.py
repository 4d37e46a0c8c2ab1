from dataclasses import replace

import numpy as np
import pytest

from pipelines.catalogue.radiograph import CSA, OBLIQUITY, PROJECTED_CSA
from pipelines.findings import Caution, Value
from pipelines.radiograph.shoulders import Candidate, combine_views


@pytest.fixture(scope="module")
def right(phantom):
    return phantom[0]


@pytest.fixture(scope="module")
def left(right):
    return replace(right, source="mirrored", pixels=right.pixels[:, ::-1])


def sides(findings):
    return [(finding.side, finding.side_assumed, finding.status) for finding in findings]


def test_without_a_tag_the_side_is_assumed_from_the_anatomy(measure, right, left):
    assert sides(measure(right, left)) == [("R", True, "measured"), ("L", True, "measured")]


def test_patient_orientation_undoes_a_mirrored_image(measure, left):
    assert sides(measure(replace(left, mirrored=True))) == [("R", True, "measured")]
    [tagged] = measure(replace(left, mirrored=True, side="R"))
    assert not any("side" in caution for caution in tagged.cautions)


def test_the_tag_stands_against_the_picture_and_the_conflict_is_said_first(measure, right):
    [finding] = measure(replace(right, side="L", cautions=(Caution("lossy", "Lossy."),)))
    assert (finding.side, finding.side_assumed) == ("L", False)
    assert finding.cautions[0].startswith("Check the side")
    assert finding.cautions[-1] == "Lossy."


def test_both_shoulders_under_one_tag_are_both_measured(measure, right, left):
    findings = measure(replace(left, side="R"), replace(right, side="R"))
    assert sides(findings) == [("L", True, "measured"), ("R", False, "measured")]
    assert findings[0].cautions[0].startswith("Check the side")


def test_a_declined_view_keeps_its_tag(measure, right, left):
    findings = measure(replace(left, side="R", age_years=10), replace(right, side="R"))
    assert sides(findings) == [("R", False, "declined"), ("R", False, "measured")]


def test_one_tag_cannot_name_two_shoulders_on_one_image(measure, right, left):
    findings = measure(replace(right, pixels=np.hstack([right.pixels, left.pixels]), side="L"))
    findings.sort(key=lambda finding: finding.landmarks_px[0, 0])
    assert sides(findings) == [("R", True, "measured"), ("L", True, "measured")]


def test_only_the_truest_view_is_measured_and_keeps_its_whole_picture(measure, right):
    finding = replace(measure(right)[0], picture=np.zeros((2000, 1000), np.float32))
    findings = combine_views(
        Candidate(finding.with_values([Value(OBLIQUITY, each)]), "R") for each in (9, 2, 5)
    )
    assert [each.status for each in findings] == ["partial", "measured", "partial"]
    assert findings[0].reason.code == "other_view"
    assert findings[0].number(PROJECTED_CSA) == finding.number(CSA)
    assert [len(each.picture) for each in findings] == [768, 2000, 768]
    assert {each.shape for each in findings} == {(2000, 1000)}
