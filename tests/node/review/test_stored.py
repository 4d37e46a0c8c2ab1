import json
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from node.analysis.findings_json import entry_of
from node.review import stored
from pipelines.errors import InputError
from tests.sr_templates.examples import GAP, angles, cuff, declined, partly_measured, results

RELEASED = Path(__file__).parent / "released"


def round_trip(finding, tmp_path):
    (tmp_path / "finding.zip").write_bytes(stored.dump(finding))
    return stored.load(tmp_path / "finding.zip")


@pytest.mark.parametrize("finding", [cuff(), partly_measured(), angles(GAP), declined()])
def test_a_finding_comes_back_as_it_was(finding, tmp_path):
    assert entry_of(round_trip(finding, tmp_path)) == entry_of(finding)


def test_the_results_can_be_made_again_from_it(tmp_path):
    assert results(round_trip(cuff(), tmp_path)) == results(cuff())


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/*.zip")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_the_findings_of_each_released_format_still_open(path):
    """They are the demo study's, with simplified pixels. A held study must outlast an upgrade."""
    finding = stored.load(path)
    shown = {each.column: each.text for each in finding.values if each.number is not None}
    assert shown | {"side": finding.side} == json.loads(path.with_suffix(".json").read_bytes())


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
