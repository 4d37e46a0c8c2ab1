from dataclasses import replace

import pytest

from pipelines.catalogue import ct
from pipelines.findings import Muscle, Reason, Value, absent
from sr_templates.summary import summarize, summary_of
from tests.sr_templates.examples import angles, cuff, declined, partly_measured

CLOSING = "Automatic analysis, for research use only."
RAISED = Reason("arm_raised", "The arm is raised.")
BONES = "Tangent sign negative. Glenoid retroversion 7 degrees. Superior inclination 6 degrees."


def healthy(*values):
    rows = [*ct.RATIOS, ct.FAT_FRACTION, ct.FAT_FRACTION_3D]
    return cuff().with_values(
        [*(Value(row, 0.02, muscle=muscle) for row in rows for muscle in Muscle), *values]
    )


def of(muscle, numbers):
    return [Value(row, number, muscle=muscle) for row, number in numbers.items()]


def test_a_cuff_below_the_detection_limits_takes_one_sentence():
    just_under = of(Muscle.INFRASPINATUS, {row: limit - 0.001 for row, limit in ct.DETECTION_LIMITS.items()})
    assert summarize([healthy(*just_under)]) == (
        f"Right shoulder: atrophy or fat: none detected in the rotator cuff. {BONES} {CLOSING}"
    )


def test_the_most_affected_muscle_leads_and_diffuse_fat_counts():
    wasted = {ct.ATROPHY: 0.21, ct.FATTY_INFILTRATION: 0.04, ct.DEGENERATION: 0.27, ct.FAT_FRACTION: 0.25}
    finding = healthy(*of(Muscle.SUPRASPINATUS, wasted), *of(Muscle.INFRASPINATUS, {ct.FAT_FRACTION: 0.35}))
    assert summarize([finding]) == (
        "Right shoulder: infraspinatus fat fraction 35%. Supraspinatus degeneration 27%, mostly atrophy. "
        f"Atrophy or fat: none detected in subscapularis and teres minor. {BONES} {CLOSING}"
    )


@pytest.mark.parametrize(
    ("fat_in_3d", "words"),
    [
        (
            0.02,
            "teres minor. Fat: none detected in supraspinatus. Atrophy not measured in supraspinatus.",
        ),
        (0.3, "supraspinatus fat fraction in 3D 30%. Atrophy or fat: none detected in subscapularis, infra"),
        (None, "none detected in subscapularis, infraspinatus and teres minor. Supraspinatus not measured."),
    ],
)
def test_what_was_not_measured_is_not_called_undetected(fat_in_3d, words):
    muscle = Muscle.SUPRASPINATUS
    withheld = absent([*ct.RATIOS, ct.FAT_FRACTION], RAISED, muscle)
    assert words in summarize([healthy(*withheld, *of(muscle, {ct.FAT_FRACTION_3D: fat_in_3d}))])


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (Value(ct.TANGENT_SIGN, True, muscle=Muscle.SUPRASPINATUS), "Right shoulder: tangent sign positive."),
        (Value(ct.GLENOID_VERSION, -18.2, 4), "glenoid retroversion 18 +/- 4 degrees"),
        (Value(ct.GLENOID_VERSION, 5.2, 4), "Glenoid anteversion 5 +/- 4 degrees"),
        (Value(ct.GLENOID_INCLINATION, -5.2, 4), "inferior inclination 5 +/- 4 degrees"),
        (Value(ct.HUMERAL_SUBLUXATION, 0.74, 0.06), "74 +/- 6% of the head lies behind the scapular plane"),
    ],
)
def test_signs_and_directions_are_put_in_words(value, words):
    assert words in summarize([healthy(value)])


def test_an_injury_leads_and_the_worst_shoulder_fits_in_sixty_words():
    numbers = {ct.ATROPHY: 0.2, ct.FATTY_INFILTRATION: 0.2, ct.DEGENERATION: 0.4, ct.FAT_FRACTION: 0.6}
    values = [Value(row, number, 0.08, muscle=each) for row, number in numbers.items() for each in Muscle]
    injury = Reason("dislocated", "The humeral head lies out of the socket, behind the glenoid.")
    said = summary_of(replace(healthy(*values), injuries=(injury,)))
    assert said.startswith("Right shoulder: the humeral head lies out of the socket, behind the glenoid. Sup")
    assert len(said.split()) <= 60 and said.count("degeneration 40 +/- 8%") == 4
    assert "from atrophy and fatty infiltration; fat fraction 60 +/- 8%" in said


def test_a_shoulder_with_everything_wrong_fits_too_and_says_that_there_is_more():
    bones = {
        ct.GLENOID_VERSION: -25,
        ct.GLENOID_INCLINATION: 30,
        ct.HUMERAL_SUBLUXATION: 0.8,
        ct.BONE_LOSS: 0.2,
    }
    injuries = (Reason("fracture", "The humerus looks broken, so that its head was not measured."),) * 2
    finding = cuff(injuries=injuries).with_values(Value(row, number, 0.1) for row, number in bones.items())
    said = summary_of(finding)
    assert 50 < len(said.split()) <= 60 and said.endswith("More in the measurements.")
    assert said.count("degeneration") == 4


def test_each_shoulder_is_named_and_none_is_called_normal_or_graded():
    said = summarize([partly_measured(), cuff("L")])
    assert "Right shoulder: infraspinatus" in said and "Left shoulder: teres minor" in said
    assert "normal" not in said.lower() and "goutallier" not in said.lower()
    assert said.endswith("; subject to the cautions in the measurement report.")
    assert summarize([cuff("R"), declined()]).endswith(
        f". Left shoulder not measured: metal lies at the joint. {CLOSING}"
    )


def test_other_views_of_a_measured_shoulder_are_not_dictated():
    others = [declined("radiograph", side="R", view="y"), declined("radiograph", side=None)]
    assert summarize([*others, angles()]) == (
        "Right shoulder: critical shoulder angle 29.6 +/- 2.1 degrees, acromion index 0.67 +/- 0.04. "
        + CLOSING
    )


def test_without_a_measurement_the_ap_view_gives_the_reason():
    ap = declined("radiograph", view="ap", reason=Reason("oblique", "CSA needs a true AP. This is 25° off."))
    assert summarize([declined("radiograph", view="y"), ap]) == (
        f"Left shoulder not measured: CSA needs a true AP. This is 25 degrees off. {CLOSING}"
    )
