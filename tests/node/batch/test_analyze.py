import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread
from pydicom.fileset import FileSet

from node.cli import main
from tests.builders import ct_series, phantom, radiograph, write
from tests.fakes import RAISING_ROWS, FakeModels

BLANK = dict.fromkeys(
    ["StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "PatientID", "PatientName"], ""
)


@pytest.fixture
def analyze(tmp_path, monkeypatch, capfd):
    """Runs the command in the temporary folder, with stand-ins for the networks."""
    models = FakeModels()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(
        sys.modules, "pipelines.models", SimpleNamespace(Models=SimpleNamespace(load=lambda _: models))
    )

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
    for other in (["second.png"], ["first", "--fat-below-hu", "-30"]):
        run = analyze(*other)
        assert (run.code, sorted(tmp_path.glob("out/*"))) == (2, before)
        assert "--replace" in run.lines[0]
    assert analyze("second.png", "--replace").code == 0
    assert sorted(path.suffix for path in tmp_path.glob("out/*")) == [".json", ".png", ".txt"]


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
