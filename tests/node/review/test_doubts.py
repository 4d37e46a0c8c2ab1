from dataclasses import replace

import pytest

from node.analysis.findings_json import entry_of
from node.review.doubts import doubts
from pipelines.catalogue.ct import DEGENERATION
from pipelines.catalogue.radiograph import CSA
from pipelines.findings import Muscle, Value
from tests.sr_templates.examples import NO_INDEX, angles, cuff, declined, partly_measured


def doubt(*findings):
    entries = [entry_of(each) for each in findings]
    return doubts(entries[0], entries)


@pytest.mark.parametrize(
    ("findings", "words"),
    [
        ([angles(side_assumed=True)], "The side is assumed."),
        ([angles(side_disputed=True)], "the other side"),
        ([angles(Value(CSA, 30.0, 5.1))], "Critical shoulder angle is uncertain"),
        (
            [cuff().with_values([Value(DEGENERATION, 0.2, 0.16, muscle=Muscle.TERES_MINOR)])],
            "teres minor is uncertain",
        ),
        ([partly_measured()], "Degeneration of supraspinatus is withheld."),
        ([declined("radiograph")], "Metal"),
        ([declined("radiograph", side="L"), angles()], "Metal"),
    ],
)
def test_what_is_doubtful(findings, words):
    assert words in doubt(*findings)


@pytest.mark.parametrize(
    "findings",
    [
        [cuff()],
        [angles(NO_INDEX)],
        [declined("radiograph", side="R"), angles()],
        [declined("radiograph", side=None), angles()],
        [replace(declined(), shows_shoulder=False)],
    ],
)
def test_what_is_not(findings):
    assert not doubt(*findings)
