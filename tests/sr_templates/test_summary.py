from sr_templates.summary import summarize
from tests.sr_templates.examples import angles, cuff, declined, partly_measured

CLOSING = "Automatic analysis, for research use only."


def test_one_shoulder_on_ct():
    assert summarize([partly_measured()]) == (
        "Right shoulder, rotator cuff degeneration as a share of premorbid muscle area: "
        "supraspinatus not measured, subscapularis 47%, infraspinatus 58%, teres minor not measured. "
        "The highest value, in infraspinatus, comprises atrophy 52%, fatty infiltration 5% and "
        "secondary bone 2%. "
        "Automatic analysis, for research use only; subject to the cautions in the measurement report."
    )


def test_two_shoulders_take_three_sentences():
    assert summarize([cuff("R"), cuff("L")]).count(". ") == 2
    assert summarize([cuff("R"), declined()]).endswith(
        f". Left shoulder not measured: metal lies at the joint. {CLOSING}"
    )


def test_other_views_of_a_measured_shoulder_are_not_dictated():
    others = [declined("radiograph", side="R", view="y"), declined("radiograph", side=None)]
    assert summarize([*others, angles()]) == (
        f"Right shoulder: critical shoulder angle 29.6 ± 2.1°, acromion index 0.67 ± 0.04. {CLOSING}"
    )


def test_without_a_measurement_the_ap_view_gives_the_reason():
    ap = declined("radiograph", view="ap", reason="CSA needs a true AP. This is 25° off.")
    assert summarize([declined("radiograph", view="y"), ap]) == (
        f"Left shoulder not measured: CSA needs a true AP. This is 25° off. {CLOSING}"
    )
