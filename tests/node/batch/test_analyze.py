import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread
from pydicom.fileset import FileSet

from node.analysis.stored_finding import StoredFinding
from node.batch.folder import entries
from node.cli import main
from node.review.files import add_review, review_file
from pipelines.dicom import instance
from tests.builders import ct_series, phantom, radiograph, write
from tests.fakes import RAISING_ROWS, FakeModels
from tests.node.batch.helpers import read_csv, readable_by_others
from tests.node.review.reading import view

BLANK = dict.fromkeys(
    ["StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "PatientID", "PatientName"], ""
)


@pytest.fixture
def analyze(tmp_path, monkeypatch, capfd):
    """Runs the command in the temporary folder, with stand-ins for the networks."""
    models = FakeModels()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("node.batch.models.load_models", lambda *_: models)

    def analyze(*arguments, out="out"):
        monkeypatch.setattr(sys, "argv", ["shoulder-node", "analyze", *arguments, "--out", out])
        with pytest.raises(SystemExit) as stop:
            main()
        path = tmp_path / out / "findings.json"
        document = json.loads(path.read_text()) if path.is_file() else {}
        errors = capfd.readouterr().err.splitlines()
        return SimpleNamespace(code=stop.value.code, lines=errors, seen=models.seen, **document)

    return analyze


def picture(path, rows=60):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(np.full((rows, 50), 90, np.uint8)).save(path)


def test_a_folder_of_everything(analyze, tmp_path):
    series = ct_series()
    write([*series, radiograph(StudyInstanceUID="1.2.3", PatientID="P2")], tmp_path / "in", "IM{}")
    picture(tmp_path / "in/a/x.png")
    picture(tmp_path / "in/b/x.png")
    for name in ("README.TXT", "._x.png"):
        (tmp_path / "in" / name).write_text("not an image")
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    run = analyze("./in", "in/a/x.png")
    assert (run.code, run.lines, run.errors) == (0, [], [])
    sources = [series[0].SeriesInstanceUID, "./in/IM20", "./in/a/x.png", "./in/b/x.png"]
    assert [entry["source"] for entry in run.findings] == sources
    assert [entry.get("patient_id") for entry in run.findings] == ["P1", "P2", None, None]
    assert sorted(path.name for path in tmp_path.glob("out/*.png")) == [
        entry["picture"] for entry in run.findings
    ]
    assert {dcmread(path).PatientID for path in tmp_path.glob("out/*.dcm")} == {"P1", "P2"}
    angles = run.findings[1]
    assert (angles["view"], angles["csa_deg"], angles["landmarks_px"][2]) == ("ap", 33, [17, 18])


@pytest.mark.parametrize("given", ["cd", "cd/DICOMDIR"])
def test_a_cd(analyze, tmp_path, given):
    disc = FileSet()
    for path in write(ct_series(), tmp_path / "loose"):
        disc.add(path)
    disc.write(tmp_path / "cd")
    picture(tmp_path / "cd/VIEWER/logo.png")
    run = analyze(given)
    assert ([entry["kind"] for entry in run.findings], run.lines) == (["ct"], [])


def test_anonymised_patients_are_kept_apart(analyze, tmp_path):
    write(ct_series(**BLANK), tmp_path / "in/a")
    write(ct_series(phantom() + 20, **BLANK), tmp_path / "in/b")
    write([radiograph(**BLANK), radiograph(**BLANK)], tmp_path / "in/c")
    run = analyze("in")
    assert len({entry["study_uid"] for entry in run.findings}) == 4
    assert [(volume.hu - phantom()).mean() for volume in run.seen[:2]] == [0, 20]


@pytest.mark.parametrize(
    "name", ["bad.dcm", "bad.png", "bad.nii.gz", "bad.nrrd", "bad.txt", "cut.dcm", "empty", "absent"]
)
def test_bad_input_is_one_line(analyze, tmp_path, name):
    (tmp_path / "empty").mkdir()
    if name.startswith("bad"):
        (tmp_path / name).write_bytes(b"rubbish" * 50)
    (tmp_path / "cut.dcm").write_bytes(write([radiograph()], tmp_path / "good")[0].read_bytes()[:-500])
    run = analyze(name)
    assert run.code == 2
    assert [line.split(": ")[0] for line in run.lines] == [name]
    if name != "absent":
        run = analyze(name, "good", out="both")
        assert (run.code, len(run.lines), [error["path"] for error in run.errors]) == (0, 1, [name])
        assert [entry["path"] for entry in run.findings if entry["status"] == "measured"] == ["good/0000.dcm"]


def test_a_fault_in_one_study_spares_the_next(analyze, tmp_path):
    picture(tmp_path / "a.png", RAISING_ROWS)
    picture(tmp_path / "b.png")
    run = analyze("a.png", "b.png")
    assert [entry["source"] for entry in run.findings] == ["b.png"]
    assert run.lines[0].startswith("a.png: The analysis failed: ZeroDivisionError")
    assert "Doe" not in run.lines[0]


def test_another_runs_results_are_kept(analyze, tmp_path):
    write([radiograph()], tmp_path / "first")
    picture(tmp_path / "second.png")
    assert analyze("first").code == analyze("first").code == 0
    (tmp_path / "out/notes.txt").write_text("mine")
    before = sorted(tmp_path.glob("out/*"))
    for other in (
        ["second.png"],
        ["first", "--fat-below-hu", "-30"],
        ["first", "--remaining-muscle", "largest_island"],
    ):
        run = analyze(*other)
        assert (run.code, sorted(tmp_path.glob("out/*"))) == (2, before)
        assert "--replace" in run.lines[0]
    assert analyze("second.png", "--replace").code == 0
    left = sorted(path.suffix for path in tmp_path.glob("out/**/*.*"))
    assert left == [".csv", ".csv", ".json", ".png", ".txt", ".zip"]


def test_reviews_outlast_the_same_run_and_stop_another(analyze, tmp_path, monkeypatch):
    write([radiograph()], tmp_path / "in")
    [entry] = analyze("in").findings
    verdict = {"verdict": "corrected", "by": "ada", "at": "2026-01-01T09:00:00+00:00", "touched": True}
    add_review(
        review_file(tmp_path / "out", Path(entry["proposal"]).stem),
        StoredFinding(**entry | {"csa_deg": 36.5, "review": verdict}),
    )
    assert "reviews of another run" in analyze("in", "--replace", "--fat-below-hu", "-30").lines[0]
    assert analyze("in").code == 0
    [row] = read_csv(tmp_path / "out/findings.csv")
    assert (row["csa_deg"], row["reviewed_csa_deg"], row["review_by"]) == ("33.0", "36.5", "ada")
    monkeypatch.chdir("/")
    assert [each.path for each in entries(tmp_path / "out")] == [str(tmp_path / "in/0000.dcm")]


def test_the_output_is_private_and_its_masks_are_no_input(analyze, tmp_path):
    write(ct_series(), tmp_path / "in")
    [entry] = analyze("in", "--masks", out="in/out").findings
    assert (tmp_path / "in/out" / entry["masks"]["outlines"]).is_file()
    assert not readable_by_others(tmp_path / "in/out")
    assert analyze("in", "--masks", out="in/out").errors == []


def test_one_view_answers_for_a_shoulder(analyze, tmp_path):
    write([view(1, "R"), view(2, "R"), view(3, "L")], tmp_path / "in")
    assert sorted(entry["side"] for entry in analyze("in").findings if entry["best_view"]) == ["L", "R"]


def test_a_series_headers_are_parsed_once(analyze, tmp_path, monkeypatch):
    parsed = []
    monkeypatch.setattr(
        instance, "dcmread", lambda *given, **named: parsed.append(1) or dcmread(*given, **named)
    )
    files = write(ct_series(), tmp_path / "in")
    assert analyze("in").code == 0
    assert len(parsed) == len(files) + 1


def test_patients_who_share_a_folder_and_a_study_uid_keep_their_own_rows(analyze, tmp_path):
    long = "X" * 64 + "=" + "Y" * 30
    others = [
        {"PatientID": "P2"},
        {"PatientName": long + "A", "PatientSex": "M"},
        {"PatientName": long + "B"},
    ]
    images = [
        radiograph(SOPInstanceUID=f"1.2.{number}", **other) for number, other in enumerate([{}, *others])
    ]
    write(images, tmp_path / "in")
    found = {entry["path"]: (entry["patient_id"], entry["sex"]) for entry in analyze("in").findings}
    assert [found[path] for path in sorted(found)] == [("P1", "F"), ("P2", "F"), ("P1", "M"), ("P1", "F")]


def test_results_inside_the_input_folder_are_not_inputs(analyze, tmp_path):
    write([radiograph()], tmp_path / "in")
    assert analyze("in", out="in/out").findings == analyze("in", out="in/out").findings


def test_an_output_folder_that_cannot_be_made(analyze, tmp_path):
    picture(tmp_path / "x.png")
    run = analyze("x.png", out="x.png/out")
    assert (run.code, run.lines) == (2, ["x.png/out: The output folder cannot be written: Not a directory."])


def test_thresholds_in_the_wrong_order(analyze):
    run = analyze(".", "--fat-below-hu", "200")
    assert (run.code, len(run.lines)) == (2, 1)
