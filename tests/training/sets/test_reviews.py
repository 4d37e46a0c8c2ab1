import numpy as np
import pytest

from node.analysis.stored_finding import entry_from
from node.review.files import add_review, review_file
from pipelines.errors import InputError
from pipelines.findings import Muscle
from tests.training.phantom_site import read_lists
from training.sets.cases import load_set, save_set


def verdict(by, word="corrected", blind=False, **changes):
    shapes = {"a mark": []} if word == "corrected" else {}
    review = {"verdict": word, "by": by, "at": "2025-03-05T09:30:00+00:00", "blind": blind}
    return {
        "status": "declined" if word == "rejected" else "measured",
        "review": review | {"changes": {"shapes": shapes} | changes},
    }


def radiograph(phantom, folder, number, *verdicts):
    """Each verdict has the points one pixel further on."""
    phantom.write_picture(folder / f"{number}.png", number)
    entry = {"kind": "radiograph", "side": "R", "path": f"{number}.png", "patient_id": f"P{number}"}
    for shift, each in enumerate(verdicts):
        points = (phantom.points / 2 + shift).tolist()
        add_review(review_file(folder, str(number)), entry_from(entry | each | {"landmarks_px": points}))


def test_the_last_verdict_counts_and_unmoved_marks_are_not_held_out(phantom, tmp_path):
    radiograph(phantom, tmp_path, 1, verdict("ada"), verdict("ben"), verdict("cleo", blind=True))
    radiograph(phantom, tmp_path, 2, verdict("ada", "accepted"))
    radiograph(phantom, tmp_path, 3, verdict("ada"), verdict("ben", "rejected"))
    (corrected, accepted), faults = read_lists(tmp_path, held_out=1)
    assert not faults and (corrected.held_out, accepted.held_out) == (True, False)
    assert list(corrected.landmarks_px) == ["ben", "cleo"]
    assert np.allclose(corrected.landmarks_px["ben"], phantom.points / 2 + 1)


def test_a_named_view_is_a_label_and_an_overruled_true_ap_is_none(phantom, tmp_path):
    radiograph(phantom, tmp_path, 1, verdict("ada", "rejected", view="y"))
    radiograph(phantom, tmp_path, 2, verdict("ada", "accepted", overruled=["true_ap"]))
    (named, overruled), faults = read_lists(tmp_path, held_out=1)
    assert not faults and (named.view, named.landmarks_px, named.held_out) == ("y", {}, True)
    assert (overruled.view, overruled.stated, overruled.held_out) == ("ap", {}, False)


def test_outlines_and_the_rim_come_with_the_section_that_they_were_drawn_on(phantom, tmp_path):
    outlines = phantom.shoulder.outlines_mm
    entry = {
        "kind": "ct",
        "side": "R",
        "path": str(phantom.study),
        "source": phantom.volume.source,
        "section": {key: each.tolist() for key, each in vars(phantom.frame).items()},
        "glenoid": {"rim_mm": (rim_mm := phantom.frame.to_patient(20 * np.eye(4, 3))).tolist()},
        "muscles": {
            muscle: {"outline_mm": phantom.frame.to_patient(np.insert(points, 0, 0, axis=1)).tolist()}
            for muscle, points in outlines.items()
        }
        | {Muscle.TERES_MINOR: {"reason": "The reader has not outlined the muscle."}},
    }
    add_review(review_file(tmp_path, "ct"), entry_from(entry | verdict("ada")))
    [case], faults = read_lists(tmp_path)
    assert not faults and np.allclose(case.frame.notch_mm, phantom.frame.notch_mm)
    assert set(case.shoulders["ada"].outlines_mm) == set(Muscle) - {Muscle.TERES_MINOR}
    save_set(tmp_path / "set.json", [case])
    assert np.allclose(load_set(tmp_path / "set.json")[0].rim_mm, rim_mm, atol=0.01)


def test_a_folder_without_reviews_says_how_to_get_them(tmp_path):
    with pytest.raises(InputError, match="keep_for_training"):
        read_lists(tmp_path)
