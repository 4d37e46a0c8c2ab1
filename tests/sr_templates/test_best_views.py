from dataclasses import replace

import pytest

from pipelines.catalogue.radiograph import (
    ACROMIOHUMERAL_DISTANCE,
    ACROMION_INDEX,
    CSA,
    OBLIQUITY,
    PROJECTED_CSA,
)
from pipelines.findings import Reason, Value, absent
from pipelines.radiograph.validity import NEEDS_TRUE_AP, WRONG_VIEW
from sr_templates.kinds import result_kind
from sr_templates.radiograph.best_views import best_views
from tests.sr_templates.examples import LANDMARKS_PX, angles, declined, dx, results

DISTANCE = Value(
    ACROMIOHUMERAL_DISTANCE, 6.0, graphic_px=LANDMARKS_PX[2] + [[0, 0], [0, 30]], calibrated=True
)


def ordinary(source, obliquity_deg, *values, **changes):
    reason = Reason("oblique", f"The view is about {obliquity_deg}° from a true AP. {NEEDS_TRUE_AP}")
    withheld = absent([CSA, ACROMION_INDEX], reason)
    projected = Value(PROJECTED_CSA, 47.3, graphic_px=LANDMARKS_PX[[1, 0, 2]])
    return angles(*withheld, projected, Value(OBLIQUITY, obliquity_deg), *values, source=source, **changes)


def other(view, side="R"):
    return declined("radiograph", source=view, reason=WRONG_VIEW[view], view=view, side=side)


def sent(*findings):
    """The kinds of object, and the report's words and numbers."""
    objects = results(*findings, **{finding.source: [dx(number=n)] for n, finding in enumerate(findings)})
    items = [e for e in objects[-1].iterall() if e.keyword in ("TextValue", "NumericValue")]
    return [result_kind(ds) for ds in objects], "\n".join(str(item.value) for item in items)


def test_five_views_give_one_key_image_and_no_request_for_a_true_ap():
    kinds, report = sent(
        ordinary("a", 35, DISTANCE), other("y"), angles(), other("axillary", None), ordinary("b", 30)
    )
    assert kinds == ["presentation_state", "key_image", "report"]
    assert NEEDS_TRUE_AP not in report
    [line] = [line for line in report.splitlines() if "other views" in line]
    assert all(name in line for name in ("about 35", "about 30", "Y view", "axillary view"))


def test_without_a_good_view_the_nearest_is_named_once():
    kinds, report = sent(ordinary("a", 35), other("y"), ordinary("b", 28))
    assert kinds == ["key_image", "report"]
    [omission] = [line for line in report.splitlines() if NEEDS_TRUE_AP in line and "Automatic" not in line]
    assert "about 28" in omission


def test_an_ordinary_ap_sends_its_distance_with_the_reference_and_nothing_projected():
    kinds, report = sent(ordinary("a", 35, DISTANCE), ordinary("b", 28))
    assert kinds == ["presentation_state", "key_image", "report"]
    assert "acromiohumeral distance 6.0 mm" in report and "under 7 mm" in report
    assert "47.3" not in report
    [(answer, _)] = best_views([ordinary("a", 35, DISTANCE)])
    assert answer.number(PROJECTED_CSA) is None


@pytest.mark.parametrize("second", [angles(source="b", side="L"), other("y", "L")])
def test_each_shoulder_has_its_own_answer(second):
    assert sent(angles(), second)[0].count("key_image") == 2


def test_one_more_view_leaves_the_presentation_state_as_it_is():
    image = {"dx": [dx()]}
    before, after = results(angles(), **image), results(angles(), replace(other("y"), source="dx"), **image)
    assert [a.SOPInstanceUID == b.SOPInstanceUID for a, b in zip(before, after, strict=True)] == [
        True,
        False,
        False,
    ]
