from dataclasses import replace

import numpy as np
import pytest

from pipelines.catalogue.radiograph import (
    ACROMIOHUMERAL_DISTANCE,
    ACROMION_INDEX,
    CSA,
    OBLIQUITY,
    PROJECTED_CSA,
)
from pipelines.findings import Caution, Reason, Value, absent
from pipelines.radiograph.validity import DISLOCATED, FRACTURE, NEEDS_TRUE_AP, WRONG_VIEW
from sr_templates.kinds import result_kind
from sr_templates.pictures.figure import render
from sr_templates.radiograph.best_views import best_views
from sr_templates.summary import MOST_WORDS, summary_of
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


@pytest.mark.parametrize(
    ("distance_mm", "is_narrow"), [(2.0, True), (6.9, True), (6.97, False), (13.0, False)]
)
def test_only_a_narrow_distance_is_flagged_and_it_leads(distance_mm, is_narrow):
    finding = angles(replace(DISTANCE, number=distance_mm))
    assert ("large cuff tear" in sent(finding)[1]) == is_narrow
    assert summary_of(finding).startswith("Right shoulder: narrow acromiohumeral distance") == is_narrow


def test_a_head_that_touches_the_acromion_is_reported_without_any_number():
    touching = DISTANCE.withheld(Reason("space_closed", "The humeral head touches the acromion."))
    kinds, report = sent(ordinary("a", 35, touching), ordinary("b", 28))
    assert kinds == ["key_image", "report"]
    assert "Right shoulder: the humeral head touches the acromion." in report


@pytest.mark.parametrize(
    ("injured", "words"),
    [
        (declined("radiograph", side="R", view="ap", reason=DISLOCATED), "suspected dislocation"),
        (
            angles(*absent([CSA], Reason("oblique", "Oblique.")), *absent([ACROMION_INDEX], FRACTURE)),
            "suspected displaced fracture",
        ),
    ],
)
def test_an_injury_leads_and_no_other_view_is_asked_for(injured, words):
    _, report = sent(ordinary("a", 35, DISTANCE), other("y"), injured)
    assert f"Right shoulder: {words}" in report
    assert NEEDS_TRUE_AP not in report


def test_the_longest_summary_fits():
    elsewhere = Caution(
        "injury_on_other_view", "Another view of this shoulder shows a suspected dislocation."
    )
    summary = summary_of(angles(replace(DISTANCE, uncertainty=1.5), side_assumed=True, cautions=(elsewhere,)))
    assert "suspected dislocation" in summary and len(summary.split()) <= MOST_WORDS


def test_the_key_image_is_windowed_on_the_joint():
    """A faint, bright joint beside black air."""
    picture = np.tile(np.linspace(0.8, 0.9, 300, dtype=np.float32)[:, None], (1, 260))
    picture[: int(LANDMARKS_PX[:, 1].min()) - 25] = 0
    joint = np.asarray(render(angles(picture=picture)).convert("L"))[330:630, 300:500]
    dark, median, bright = np.percentile(joint, [10, 50, 90])
    assert bright - dark > 80 and 80 < median < 170
