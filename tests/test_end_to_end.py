"""The whole path, with the shipped models."""

import subprocess
import sys

import numpy as np
from PIL import Image
from pydicom import dcmread
from pydicom.uid import ExplicitVRLittleEndian

from sr_templates.kinds import ResultKind, is_own_result, result_kind
from tests.builders import radiograph, write
from tests.node.harness import Pacs, Rig
from tests.peers import Orthanc, run, storescu, wait_for

TRUE_AP = "radiographs/test/ap/commons_normal-shoulder-grashey.jpg"


def test_real_studies_go_from_storescu_through_orthanc_to_the_node_and_back(data_dir, tmp_path):
    slices = sorted((data_dir / "ct/test/ricord_a").glob("*.dcm"))
    ct = dcmread(slices[0], stop_before_pixels=True)
    dx = radiograph(np.asarray(Image.open(data_dir / TRUE_AP).convert("L")), ImageLaterality="R")
    rig = Rig(tmp_path, {"folder": "unused"})
    with Orthanc(tmp_path / "orthanc", rig.port, forward=True) as orthanc:
        rig.configure(destinations=[{"ae_title": "PACS", "host": "127.0.0.1", "port": orthanc.dicom_port}])
        with rig.process(real=True):
            storescu(
                orthanc.dicom_port,
                "PACS",
                [*slices, *write([dx], tmp_path / "dx")],
                "-R",
                "-xs",
                calling="SCANNER",
            )
            rig.settled(2, seconds=600)
            # Orthanc forwards each study again once it has grown by our results.
            wait_for(lambda: len(rig.events("ignored")) >= 2)
            studies = rig.settled(2, seconds=600)
        assert len(orthanc.find("Patient")) == len(orthanc.find("Study")) == 2
        in_orthanc = [each for each in orthanc.instances() if is_own_result(each)]

    assert [study.state for study in studies] == ["measured", "measured"]
    assert {delivery.state for delivery in rig.deliveries()} == {"delivered"}
    assert len(in_orthanc) == len(rig.deliveries())
    for source, sides, kinds in (
        (ct, ["L", "R"], {"section", "segmentation", "report", "key_image"}),
        (dx, ["R"], {"report", "key_image", "presentation_state"}),
    ):
        [study] = [each for each in studies if each.study_uid == source.StudyInstanceUID]
        assert sorted(each.side for each in study.findings if each.status == "measured") == sides
        results = [each for each in in_orthanc if each.StudyInstanceUID == source.StudyInstanceUID]
        assert {result_kind(each) for each in results} == kinds
        assert [result_kind(each) for each in results].count(ResultKind.REPORT) == 1
        assert {(each.PatientID, each.PatientName) for each in results} == {
            (source.PatientID, source.PatientName)
        }
    for result in in_orthanc:
        # dciodvfy cannot read the deflated syntax, in which a large segmentation is sent.
        result.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    for path in write(in_orthanc, tmp_path / "results"):
        complaints = run("dciodvfy", path, check=False).stderr.splitlines()
        assert not [line for line in complaints if "Error" in line], dcmread(path).SeriesDescription


def test_the_demo_shows_every_value_and_saves_the_key_images(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "node", "demo"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "Critical shoulder angle" in done.stdout and "Supraspinatus, atrophy" in done.stdout
    assert "not measured" not in done.stdout
    pictures = list((tmp_path / "demo-output").glob("*.png"))
    assert len(pictures) == 3
    assert all(np.asarray(Image.open(path)).std() > 10 for path in pictures)


def test_check_passes_on_a_sound_installation(tmp_path):
    with Pacs() as pacs:
        done = Rig(tmp_path, pacs.destination).command("check")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "A known CT and radiograph came out right" in done.stdout
