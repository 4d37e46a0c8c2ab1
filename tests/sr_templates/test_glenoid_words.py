import pytest

from pipelines.catalogue import ct
from pipelines.findings import Muscle, Value
from sr_templates.ct.glenoid import statements
from sr_templates.statements import Rank
from sr_templates.summary import summary_of
from tests.sr_templates.examples import cuff


@pytest.mark.parametrize(
    ("value", "text", "words", "unusual"),
    [
        (Value(ct.GLENOID_VERSION, -18.2, 6), "18 ± 6° retroversion", "glenoid retroversion 18 ± 6°", True),
        (Value(ct.GLENOID_VERSION, -0.4, 6), "0 ± 6°", "glenoid version 0 ± 6°", False),
        (Value(ct.GLENOID_INCLINATION, -5.2, 6), "5 ± 6° inferior", "inferior inclination 5 ± 6°", True),
        (
            Value(ct.BONE_LOSS, 0.07, 0.06),
            "none detected",
            "anterior glenoid bone loss: none detected",
            False,
        ),
        (Value(ct.BONE_LOSS, 0.21, 0.06), "21 ± 6%", "anterior glenoid bone loss 21 ± 6%", True),
        (
            Value(ct.HUMERAL_SUBLUXATION, 0.43, 0.1),
            "43 ± 10%",
            "43 ± 10% of the head lies behind the scapular plane",
            False,
        ),
    ],
)
def test_people_read_a_direction_and_no_sign(value, text, words, unusual):
    assert value.text == text
    ranks = {each.text: each.rank for each in statements(cuff().with_values([value]))}
    assert ranks[words] is (Rank.ABNORMAL if unusual else Rank.OTHER)


def test_the_worst_joint_keeps_its_intervals_within_sixty_words():
    numbers = {ct.GLENOID_VERSION: -25, ct.GLENOID_INCLINATION: 25, ct.CSA_ON_CT: 40}
    values = [Value(row, number, 6) for row, number in numbers.items()]
    values += [Value(ct.HUMERAL_SUBLUXATION, 0.8, 0.06), Value(ct.BONE_LOSS, 0.2, 0.06)]
    values += [Value(ct.DEGENERATION, 0.4, 0.06, muscle=each) for each in Muscle]
    said = summary_of(
        cuff().with_values([*values, *(Value(ct.ATROPHY, 0.4, muscle=each) for each in Muscle)])
    )
    assert len(said.split()) <= 60 and said.count("+/- 6") == 9
