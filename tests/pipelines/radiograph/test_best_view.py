from dataclasses import replace
from datetime import datetime

import pytest

from pipelines.catalogue.radiograph import ACROMION_INDEX, CSA, OBLIQUITY, PROJECTED_CSA
from pipelines.findings import Reason, Review, Value
from pipelines.radiograph.best_view import choose_views
from tests.sr_templates.examples import angles, declined

CORRECTED = Review("corrected", "ada", datetime(2026, 1, 1))


def chosen(*findings):
    return [finding for finding, _ in choose_views(findings)]


def answers(*findings):
    return [(each.side, each.value(CSA).text) for each, is_sent in choose_views(findings) if is_sent]


@pytest.fixture
def views():
    """As the pipeline leaves three true APs. Each one's CSA is 30° plus its obliquity."""
    return chosen(
        *(angles(Value(OBLIQUITY, each), csa_deg=30 + each, source=str(each)) for each in (16, 1, 3))
    )


def test_only_the_truest_view_has_a_csa_and_choosing_again_changes_nothing(views):
    for findings in (views, chosen(*views)):
        assert [each.number(CSA) for each in findings] == [None, 31, None]
        assert {findings[0].value(row).reason.code for row in (CSA, ACROMION_INDEX)} == {"other_view"}


def test_the_next_best_view_takes_a_rejected_ones_place(views):
    rejected = declined("radiograph", side="R", view="ap")
    assert answers(views[0], rejected, views[2]) == [("R", "33.0 ± 2.1°")]


def test_each_side_has_its_own_answer_after_a_side_is_corrected(views):
    left = replace(views[1], side="L", review=CORRECTED)
    assert answers(views[0], left, views[2]) == [("L", "31.0 ± 2.1°"), ("R", "33.0 ± 2.1°")]


def test_a_readers_marks_come_first_but_a_corrected_side_does_not(views):
    marked = replace(
        views[0], values=(Value(CSA, 40.0), Value(OBLIQUITY, 16)), set_aside=(), review=CORRECTED
    )
    assert answers(marked, *views[1:]) == [("R", "40.0°")]
    assert answers(replace(views[0], review=CORRECTED), *views[1:]) == [("R", "31.0 ± 2.1°")]


def test_a_view_that_was_stored_without_its_values_gets_the_projected_ones():
    stored = angles(Value(CSA, reason=Reason("other_view", "Another.")), Value(PROJECTED_CSA, 35.0))
    assert answers(stored) == [("R", "35.0°")]


def test_an_image_of_no_shoulder_is_never_sent():
    knee = declined("radiograph", source="a", side=None, view="other", shows_shoulder=False)
    y = declined("radiograph", source="b", side=None, view="y")
    assert [is_sent for _, is_sent in choose_views([knee, y])] == [False, True]
    assert choose_views([knee]) == [(knee, False)]


def test_an_injury_on_another_view_is_named_until_that_view_is_rejected(views):
    injured = declined("radiograph", side="R", view="ap", reason=Reason("dislocated", "Dislocated."))
    best, _ = chosen(*chosen(views[1], injured))
    assert best.cautions == ("Another view of this shoulder shows a suspected dislocation.",)
    assert chosen(best, declined("radiograph", side="R", view="ap"))[0].cautions == ()
