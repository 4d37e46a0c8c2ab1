import json

import numpy as np
import pytest
import SimpleITK as sitk

from node.batch.analyze import analyze_paths
from pipelines.findings import Muscle, Thresholds
from tests.training.phantom_site import read_lists, write_list
from training.ct.painting import outline_mask


def areas_mm2(case):
    return {
        name: outline_mask(line).sum() * 0.16
        for name, line in case.shoulders["the rater"].outlines_mm.items()
    }


def test_the_nodes_results_go_out_and_come_back_corrected(phantom, train, tmp_path):
    analyze_paths([str(phantom.study)], tmp_path / "results", None, Thresholds(), replace=False)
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
