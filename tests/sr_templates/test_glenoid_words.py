import pytest

from pipelines.catalogue import ct
from pipelines.findings import Value
from sr_templates.ct.glenoid import statements
from sr_templates.statements import Rank
from tests.sr_templates.examples import cuff


@pytest.mark.parametrize(
    ("value", "text", "words", "unusual"),
    [
        (Value(ct.GLENOID_VERSION, -18.2, 6), "18 ± 6° retroversion", "glenoid retroversion 18 ± 6°", True),
        (Value(ct.GLENOID_VERSION, -0.4, 6), "0 ± 6°", "glenoid version 0 ± 6°", False),
        (Value(ct.GLENOID_INCLINATION, -5.2, 6), "5 ± 6° inferior", "inferior inclination 5 ± 6°", True),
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
