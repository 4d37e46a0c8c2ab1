"""`shoulder-node review` on the output of `analyze`."""

import csv
import shutil
from contextlib import closing
from functools import partial

import pytest
import requests

from node.batch import analyze
from node.console.review.folder import FolderExams
from node.console.standalone import reviewing
from node.review.marks import Marks
from node.settings import MeasurementSettings
from pipelines.errors import InputError
from pipelines.findings import Thresholds
from tests.builders import ct_series, write
from tests.fakes import FakeModels
from tests.node.review.reading import CORRECTED, view
from tests.node.review.test_pages import exam_in, moved
from tests.sr_templates.examples import cuff

SETTINGS = MeasurementSettings()
LANDMARKS = ("inferior_rim", "superior_rim", "acromion", "tuberosity")


@pytest.fixture
def out(tmp_path):
    write([view()], tmp_path / "in")
    analyze.analyze_paths([str(tmp_path / "in")], tmp_path / "out", FakeModels, Thresholds(), False, False)
    return tmp_path / "out"


def read(out, reader, marks_of, blind=False):
    """The page that the reader saw, and the table afterwards."""
    with reviewing(out, reader, blind, 0, SETTINGS) as address, requests.Session() as session:
        session.trust_env, root = False, address.partition("/?")[0]
        assert session.get(f"{root}/review").status_code == 403
        assert "1 waiting" in session.get(address).text
        page = session.get(f"{root}/review/next")
        exam = exam_in(page)
        [finding] = exam["findings"]
        assert session.post(root + finding["key_images"], json=marks_of(finding)).ok != blind
        body = {"version": exam["version"], "marks": {finding["id"]: marks_of(finding)}}
        assert session.post(page.url, json=body).ok
        assert session.post(page.url, json=body).status_code == 412
        assert "0 waiting" in session.get(address).text
    with (out / "findings.csv").open(encoding="utf-8-sig") as table:
        return finding, next(csv.DictReader(table))


def test_the_table_has_the_reviewed_values_beside_the_automatic_ones(out):
    _, row = read(out, "ada", lambda finding: moved(finding, acromion=[[15, 20]]))
    assert (row["review_verdict"], row["review_by"], float(row["csa_deg"])) == ("corrected", "ada", 33)
    assert float(row["reviewed_csa_deg"]) == pytest.approx(36.87, abs=0.01)


def test_a_blind_reader_gets_neither_the_node_s_marks_nor_another_reader_s(out):
    shapes = {key: [point] for key, point in zip(LANDMARKS, CORRECTED, strict=True)}
    for reader in ("ada", "ben"):
        finding, row = read(out, reader, lambda _: {"side": "R", "shapes": shapes}, blind=True)
        assert not finding["marks"]["shapes"] and not finding["base"]["automatic"]["shapes"]
        assert list(finding["measured"]) == ["fault"] and not finding["state"]
        assert (row["review_by"], row["review_blind"].lower()) == (reader, "true")


def test_unsaved_changes_are_kept_apart_by_folder_and_from_a_blind_reading(out):
    shapes = {key: [point] for key, point in zip(LANDMARKS, CORRECTED, strict=True)}
    copy = shutil.copytree(out, out.with_name("copy"))
    drafts = {
        read(folder, "ada", lambda _: {"side": "R", "shapes": shapes}, blind)[0]["draft"]
        for folder, blind in [(out, False), (out, True), (copy, False)]
    }
    assert len(drafts) == 3


def test_a_damaged_review_is_named_and_never_overwritten(out):
    read(out, "ada", lambda finding: finding["marks"])
    [path] = (out / "reviews").iterdir()
    path.write_text(path.read_text()[:-20])
    with pytest.raises(InputError, match="is damaged"), reviewing(out, "ada", False, 0, SETTINGS):
        pass


def test_a_blind_ct_waits_until_both_shoulders_are_read(tmp_path):
    write(series := ct_series(), tmp_path / "in")
    source = series[0].SeriesInstanceUID
    models = partial(FakeModels, {source: [cuff(side, source=source) for side in "RL"]})
    analyze.analyze_paths([str(tmp_path / "in")], tmp_path / "out", models, Thresholds(), False, False)
    square = {"supraspinatus": [(25, 5), (45, 5), (45, 25), (25, 25)]}
    for side, remarks in (("R", ["The left shoulder has still to be read."]), ("L", [])):
        with closing(FolderExams(tmp_path / "out", "ada", True, None)) as exams:
            exam = exams.open(exams.worklist().waiting[0].key)
            marks = {each.id: each.marks for each in exam.proposals}
            [chosen] = [each.id for each in exam.proposals if each.finding.side == side]
            exams.sign(exam, marks | {chosen: Marks(side=side, shapes=square)})
            assert [each.remark for each in exams.worklist().waiting] == remarks
