import pickle

import pytest

from pipelines.findings import Caution, Muscle


@pytest.mark.parametrize(
    ("part", "shown"),
    [
        ("shoulder", ["shoulder", "muscles", "supraspinatus", "glenoid"]),
        ("muscles", ["shoulder", "muscles", "supraspinatus"]),
        (Muscle.SUPRASPINATUS, ["shoulder", "muscles", "supraspinatus"]),
        (Muscle.SUBSCAPULARIS, ["shoulder", "muscles"]),
        ("glenoid", ["shoulder", "glenoid"]),
    ],
)
def test_a_caution_is_shown_with_what_it_concerns(part, shown):
    cautions = [Caution("a", "A.", each) for each in ("shoulder", "muscles", Muscle.SUPRASPINATUS, "glenoid")]
    from_worker = pickle.loads(pickle.dumps(cautions))
    assert [each.concerns for each in from_worker if each.applies_to(part)] == shown
