import re

import numpy as np
import pytest
import SimpleITK as sitk

from node.api import Analyzer, InputError, Muscle, as_row, ct, radiograph
from node.batch.analyze import analyze_paths
from node.batch.pseudonyms import Pseudonyms
from pipelines.findings import Thresholds
from pipelines.networks.device_request import current_request
from tests.builders import ct_series, write
from tests.fakes import FakeModels
from tests.node.harness import REPOSITORY
from training.demo import generate_study


def example(page):
    """Runs the page's Python, and gives the names that it leaves."""
    [code] = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs" / page).read_text(), re.DOTALL)
    exec(code, names := {})
    return names


def test_the_manuals_example_and_the_same_study_in_memory(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    truth = generate_study(tmp_path / "study")
    names = example("api.md")
    printed = capsys.readouterr().out
    assert re.fullmatch(
        r"R degeneration of supraspinatus: \d+ ± \d+%\nR critical shoulder angle: .*°\n", printed
    )
    (cuff, angles), analyzer = names["findings"], names["analyzer"]
    assert names["rows"][1]["csa_deg"] == pytest.approx(truth.csa_deg, abs=3)

    [scan] = analyzer.measure(sitk.ReadImage(truth.files[:-1]))
    assert scan.side == cuff.side
    for muscle in Muscle:
        assert scan.number(ct.ATROPHY, muscle) == pytest.approx(cuff.number(ct.ATROPHY, muscle), abs=0.01)
    [film] = analyzer.measure(sitk.ReadImage(truth.files[-1]))
    assert film.number(radiograph.CSA) == pytest.approx(angles.number(radiograph.CSA), abs=1)
    assert film.number(radiograph.ACROMIOHUMERAL_DISTANCE) is None


def test_what_cannot_be_measured(tmp_path, monkeypatch):
    monkeypatch.setattr("node.api.Models.load", lambda _: FakeModels())
    analyzer = Analyzer()
    [placeless] = analyzer.measure(sitk.GetImageFromArray(np.zeros((9, 9, 9), np.int16)))
    assert "spacing, origin and direction" in placeless.reason
    with pytest.raises(TypeError, match="not ndarray"):
        analyzer.measure(np.zeros((9, 9)))
    write(ct_series(), tmp_path / "two/a")
    write(ct_series(PatientID="P2"), tmp_path / "two/b")
    for name in ("bad.png", "bad.dcm"):
        (tmp_path / name).write_text("rubbish")
    faults = {
        "two": "holds 2 studies",
        "bad.png": "cannot be read",
        "bad.dcm": "not DICOM",
        "absent": "no such",
    }
    for name, fault in faults.items():
        with pytest.raises(InputError, match=fault):
            analyzer.measure(tmp_path / name)


def test_a_row_has_the_patient_s_age_sex_and_size(tmp_path, monkeypatch):
    monkeypatch.setattr("node.api.Models.load", lambda _: FakeModels())
    write(ct_series(PatientAge="063Y", PatientSex="F", PatientSize="1.68", PatientWeight="61.5"), tmp_path)
    [row] = map(as_row, Analyzer().measure(tmp_path))
    assert [row[name] for name in ("age_years", "sex", "height_cm", "weight_kg")] == [63, "F", 168, 61.5]


def test_an_image_in_memory_is_measured_on_the_cpu_if_the_gpu_is_full(monkeypatch):
    class FullGpu(FakeModels):
        def measure_radiographs(self, images):
            if current_request().setting != "cpu":
                raise RuntimeError("CUDA out of memory")
            return super().measure_radiographs(images)

    monkeypatch.setattr("node.api.Models.load", lambda _: FullGpu())
    [finding] = Analyzer().measure(sitk.GetImageFromArray(np.ones((60, 50), np.uint8)))
    assert finding.number(radiograph.CSA) == pytest.approx(33)


def test_the_manuals_examples_of_masks_and_pseudonyms(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sitk.WriteImage(sitk.ReadImage(write(ct_series(), tmp_path / "ct")), "scan.nii.gz")
    analyze_paths(["scan.nii.gz"], tmp_path / "results", FakeModels, Thresholds(), False, True)
    names = example("analyze.md")
    assert sitk.GetArrayFromImage(names["scan"])[sitk.GetArrayFromImage(names["mask"]) == 1].max() > 0
    (key := tmp_path / "study.key").write_text("0123456789abcdef\n")
    assert example("cohort.md")["pseudonym"] == Pseudonyms.read(key, tmp_path / "out").of("MRN-4711")
