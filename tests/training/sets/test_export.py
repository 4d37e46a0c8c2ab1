import json

import numpy as np
import pytest
import SimpleITK as sitk

from node.batch.analyze import analyze_paths
from node.batch.cohort.run import run_cohort
from pipelines.findings import Declined, Muscle, Reason, Thresholds
from tests.fakes import FakeModels
from tests.node.batch.helpers import InProcess
from tests.training.phantom_site import read_lists, write_list
from training.ct.painting import outline_mask


def areas_mm2(case):
    return {
        name: outline_mask(line).sum() * 0.16
        for name, line in case.shoulders["the rater"].outlines_mm.items()
    }


def test_the_nodes_results_go_out_and_come_back_corrected(phantom, train, tmp_path):
    analyze_paths(
        [str(phantom.study)], tmp_path / "results", lambda: phantom.models, Thresholds(), False, False
    )
    findings = {
        each["kind"]: each
        for each in json.loads((tmp_path / "results/findings.json").read_text())["findings"]
    }
    areas = {name: muscle["premorbid_area_mm2"] for name, muscle in findings["ct"]["muscles"].items()}
    out = tmp_path / "correct"
    assert train("export", tmp_path / "results/findings.json", "--out", out).status == 0

    segmentation = sitk.ReadImage(path := out / "ct/0001_R/outlines.seg.nrrd")
    assert segmentation.GetOrigin() == sitk.ReadImage(path.with_name("section.nrrd")).GetOrigin()
    segmentation[segmentation == 4] = 0
    sitk.WriteImage(segmentation, path)
    project = json.loads((path := out / "radiographs/via_project.json").read_text())
    next(iter(project["_via_img_metadata"].values()))["regions"][2]["shape_attributes"]["cx"] += 5
    path.write_text(json.dumps(project))

    (scan, picture), faults = read_lists(out / "labels.csv")
    assert not faults
    assert scan.patient == picture.patient
    assert areas_mm2(scan) == pytest.approx({name: areas[name] for name in list(Muscle)[:3]}, rel=0.02)
    moved = picture.landmarks_px["the rater"] - findings["radiograph"]["landmarks_px"]
    assert moved == pytest.approx(np.array([[0, 0], [0, 0], [5, 0], [0, 0]]), abs=0.06)
    assert "may hold corrections" in train("export", tmp_path / "results/findings.json", "--out", out).err

    seg = min(tmp_path.glob("results/*-segmentation.dcm"))
    row = {"image": phantom.study, "labels": seg, "section": out / "ct/0001_R/section.json"}
    (scan,), _ = read_lists(write_list(tmp_path / "seg.csv", [row]))
    assert areas_mm2(scan) == pytest.approx(areas, rel=0.02)


def test_a_cohort_goes_out_with_points_proposed_on_a_declined_view(phantom, train, tmp_path):
    class Declining(FakeModels):
        def measure_radiographs(self, images):
            return [
                Declined("radiograph", each.source, Reason("child", "A child."), view="ap") for each in images
            ]

    for number in range(2):
        phantom.write_picture(tmp_path / f"in/{number}.png", number)
    run_cohort(tmp_path / "in", results := tmp_path / "results", Declining, Thresholds(), InProcess())
    assert "Cases to correct: 2." in train("export", results, "--out", tmp_path / "all").out
    assert (tmp_path / "all").stat().st_mode & 0o077 == 0

    header, _, second = (results / "cohort.csv").read_text("utf-8").splitlines()
    (results / "chosen.csv").write_text(f"{header}\n{second}\n", "utf-8")
    assert train("export", results / "chosen.csv", "--out", tmp_path / "one").status == 0
    (case,), _ = read_lists(tmp_path / "one/labels.csv", one_per_patient=True)
    assert case.image == tmp_path / "in/1.png"
    assert case.landmarks_px["the rater"] == pytest.approx(phantom.points / 2, abs=8)
