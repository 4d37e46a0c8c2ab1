import json
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from node.analysis.findings_json import entry_of
from node.review import stored
from node.review.files import read_reviews
from node.review.marks import Marks
from pipelines.catalogue import possible_values
from pipelines.catalogue.ct import ATROPHY
from pipelines.ct.correction import with_outlines
from pipelines.errors import InputError
from pipelines.findings import Caution, Muscle
from tests.sr_templates.examples import GAP, angles, cuff, declined, partly_measured, results
from training.sets import reviews as labels

RELEASED = Path(__file__).parents[2] / "released"


def round_trip(finding, tmp_path):
    (tmp_path / "finding.zip").write_bytes(stored.dump(finding))
    return stored.load(tmp_path / "finding.zip")


@pytest.mark.parametrize("finding", [cuff(), partly_measured(), angles(GAP), declined()])
def test_a_finding_comes_back_as_it_was(finding, tmp_path):
    assert entry_of(round_trip(finding, tmp_path)) == entry_of(finding)


def test_the_results_can_be_made_again_from_it(tmp_path):
    assert results(round_trip(cuff(), tmp_path)) == results(cuff())


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/proposals/*.zip")), ids=lambda path: f"{path.parts[-3]}-{path.stem}"
)
def test_the_findings_of_each_released_format_still_open(path):
    """They are the demo study's, with simplified pixels. A held study must outlast an upgrade."""
    finding = stored.load(path)
    shown = {each.column: round(each.number, 4) for each in finding.values if each.number is not None}
    kept = {"side", *(row.column(muscle) for row, muscle in possible_values())}
    released = json.loads(path.with_suffix(".json").read_bytes())
    assert shown | {"side": finding.side} == {key: released[key] for key in released.keys() & kept}


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*/reviews/*.json")), ids=lambda path: path.parts[-3])
def test_the_reviews_of_each_release_still_open(path):
    [entry], [label] = read_reviews(path), labels.read_reviews(path.parents[1], None)
    changes = Marks.model_validate(entry.review.changes)
    assert np.allclose(changes.shapes["acromion"], label.landmarks_px[2]) and label.rater == "ada"


def test_a_caution_keeps_its_code_and_what_it_concerns(tmp_path):
    cautions = (Caution("notch_fat", "Fat.", Muscle.INFRASPINATUS), Caution("lossy", "Lossy."))
    first, second = round_trip(replace(cuff(), cautions=cautions), tmp_path).cautions
    assert (first, first.code, second.concerns) == ("Fat.", "notch_fat", "shoulder")
    assert first.concerns is Muscle.INFRASPINATUS


def test_a_finding_of_0_3_0_opens_without_what_has_been_removed_since(tmp_path):
    released = RELEASED / "0.3.0/proposals/ct.zip"
    with ZipFile(released) as old, ZipFile(tmp_path / "finding.zip", "w") as new:
        document = json.loads(old.read("finding.json"))
        own = document["finding"]["fields"]
        own |= {"cautions": ["Thick slices."], "removed_field": {"class": "Removed", "fields": {}}}
        del own["filter_mm"]
        removed = own["values"][0]["fields"] | {"measurement": {"measurement": "removed_row"}}
        of_no_muscle = own["values"][0]["fields"] | {"muscle": None}
        own["values"] += [{"class": "Value", "fields": each} for each in (removed, of_no_muscle)]
        for name in set(old.namelist()) - {"finding.json"}:
            new.writestr(name, old.read(name))
        new.writestr("finding.json", json.dumps(document))
    finding = stored.load(tmp_path / "finding.zip")
    assert [each.column for each in finding.values] == [each.column for each in stored.load(released).values]
    assert [(each, each.code, each.concerns) for each in finding.cautions] == [
        ("Thick slices.", "", "shoulder")
    ]


def test_a_finding_of_0_3_0_keeps_the_papers_rule_when_a_reader_corrects_it():
    finding, muscle = stored.load(RELEASED / "0.3.0/proposals/ct.zip"), Muscle.SUBSCAPULARIS
    outline, hu = finding.outlines[muscle], finding.section.hu.copy()
    rows = np.nonzero(outline.tissues.premorbid)[0]
    hu[rows[len(rows) // 3] + np.arange(3)] = -100
    parted = replace(finding, section=replace(finding.section, hu=hu))
    corrected = with_outlines(parted, {muscle: outline.points_px})
    assert corrected.number(ATROPHY, muscle) > 0.3
    assert entry_of(corrected).thresholds["remaining_muscle"] == "largest_island"


def test_a_radiograph_is_not_stored_twice():
    noise = np.random.default_rng(0).random((300, 260), np.float32)
    assert len(stored.dump(replace(angles(), picture=noise))) < 5000


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ({"format": 2}, "later release"),
        ({"format": 1, "finding": {"class": "absent", "fields": {}}}, "damaged"),
        ({"format": 1, "finding": {"array": "0", "dtype": "O", "shape": [1]}}, "damaged"),
    ],
)
def test_another_format_is_refused(document, words, tmp_path):
    with ZipFile(tmp_path / "finding.zip", "w") as archive:
        archive.writestr("finding.json", json.dumps(document))
    with pytest.raises(InputError, match=words):
        stored.load(tmp_path / "finding.zip")


def test_a_damaged_file_is_refused(tmp_path):
    content = bytearray(stored.dump(cuff()))
    content[100] ^= 1
    (tmp_path / "finding.zip").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        stored.load(tmp_path / "finding.zip")
