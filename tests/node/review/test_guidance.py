"""A reader places or moves a CT's section, corrects the glenoid and overrules the models. The networks are
the shipped ones, and the scan is the demo's."""

import csv
import json
import shutil
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from pydicom import dcmread

from node.analysis.findings_json import entry_of
from node.batch import analyze
from node.batch.outputs import clear
from node.commands import verdicts
from node.console.review.folder import FolderExams
from node.console.server import console
from node.review.marks import Landmarks, Marks, Section
from node.service.run import running
from node.settings import DicomDestination, MeasurementSettings
from node.work.answers import answer
from node.work.asking import asking
from node.work.job import Analyzer, load_analyzer
from pipelines.ct.alignment import frame_difference
from pipelines.errors import InputError
from pipelines.findings import Thresholds
from pipelines.models import Models
from tests.node.review import unaligned
from tests.node.review.hands import Reader
from tests.node.review.reading import SSP, reports, signed_by
from tests.peers import Orthanc, wait_for
from tests.sr_templates.examples import numbers, texts
from tests.training.phantom_site import read_lists
from training.demo import generate_study
from training.recipes.run import run_recipe
from training.recipes.settings import load_recipe

LANDMARKS_MM = np.array([[0, 0, 0], [-10, 3, 0], [-50, 1, 0], [-85, 3, -2], [-72, 3, -70.0]])


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    truth = generate_study(tmp_path_factory.mktemp("demo"))
    truth.files[-1].unlink()
    return replace(truth, files=truth.files[:-1])


@pytest.fixture(scope="module")
def models():
    return Models.load()


def entry(node):
    return node.studies[0].findings[0].as_json()


def test_from_a_declined_ct_to_a_verified_report_in_orthanc_and_a_trained_model(
    staffed, demo, models, page, tmp_path
):
    node, ada = staffed, Reader(page)
    with Orthanc(tmp_path / "orthanc") as pacs:
        node.configure(
            destinations=(DicomDestination(ae_title="PACS", host="127.0.0.1", port=pacs.dicom_port),)
        )

        def verified(reader):
            own = [each for each in reports(pacs.instances()) if each.VerificationFlag == "VERIFIED"]
            return [each for each in own if signed_by([each]) == reader]

        node.set(hold="always", keep_for_training=True).receive(map(dcmread, demo.files))
        with running(node.settings, unaligned.load):
            wait_for(lambda: node.waiting)
            ada.open(node.settings.console.port, "1")
            page.wait_for_selector("#stage.views-3")
            assert page.inner_text("#accept span") == "Accept as declined"
            for point in demo.frame.to_patient(LANDMARKS_MM):
                ada.click_in_scan(point)
            ada.look("placing")
            ada.press("Enter")
            page.wait_for_selector("[data-mark=supraspinatus]")
            ada.wait()
            area = ada.number("Premorbid area")

            ada.press("PageDown", "PageDown")
            assert (
                page.inner_text("#hint").startswith("2.0 mm medial") and ada.number("Premorbid area") != area
            )
            page.wait_for_selector("#stage.scouts")
            ada.pull("section_axis", (0, 10))
            assert "tilted 0.0" not in page.inner_text("#hint")
            ada.look("moving")
            ada.press("z")

            page.get_by_role("button", name="Raised").click()
            ada.wait()
            assert ada.number("Atrophy") == "–"
            ada.press("Enter")
            version = ada.number("Glenoid version")
            ada.pull("glenoid_anterior", (20, 0))
            assert ada.number("Glenoid version") != version
            shown = ada.number("Glenoid version")
            ada.look("glenoid")
            ada.leave("Enter")

            [report] = wait_for(lambda: verified("ada"))
            section = Section(**entry(node)["section"]).frame
            assert demo.frame.from_patient(section.notch_mm) == pytest.approx([-2, 0, 0], abs=1)
            assert section.axes @ demo.frame.axes.T == pytest.approx(np.eye(3), abs=0.05)
            assert shown.startswith(f"{abs(round(float(numbers(report)['GLENOID_VERSION'])))}°")
            for words in ("placed the section", "arm to be raised", "glenoid's rim"):
                assert any(words in each for each in texts(report))

            # A command is another process, and reaches the same worker.
            (file := tmp_path / "finding.json").write_text(
                '{"kind": "ct", "side": "R", "arm": "down", "glenoid": null}'
            )
            verdicts.correct(node.site, 1, file, "ben", "test")
            assert "degeneration" in entry(node)["muscles"][SSP] and "bone_angles_deg" not in entry(node)
            assert "GLENOID_VERSION" not in numbers(*wait_for(lambda: verified("ben")))
    assert not ada.complaints

    # The reader's section trains a model, which the node then serves.
    [case], faults = read_lists(node.site.folder.training)
    assert not faults and case.frame.notch_mm == pytest.approx(section.notch_mm, abs=0.1)
    run_recipe(
        load_recipe("section", steps=30, batch_size=2, learning_rate=0.001), [case], tmp_path / "models"
    )
    served = load_analyzer(MeasurementSettings(models_dir=tmp_path / "models")).models
    apart_mm = [
        frame_difference(section, each.measure_ct(case.read_volume(), Thresholds())[0].frame)[0]
        for each in (models, served)
    ]
    assert apart_mm[1] < apart_mm[0] / 2


def test_correct_takes_a_section_an_arm_and_the_glenoid(node, demo, models, monkeypatch):
    node.models = models
    monkeypatch.setattr(verdicts, "asking", lambda site: node.ask)
    node.set(hold="always").process(map(dcmread, demo.files))
    automatic = whole_entry(node)
    frame = Section(**automatic["section"]).frame

    # The whole entry, of which only the section is edited.
    moved = automatic["section"] | {"notch_mm": frame.to_patient(np.array([-4.0, 0, 0])).tolist()}
    node.correct(**automatic | {"section": moved})
    areas = [each["muscles"][SSP]["premorbid_area_mm2"] for each in (entry(node), automatic)]
    assert entry(node)["section"]["notch_mm"] == pytest.approx(moved["notch_mm"]) and areas[0] != areas[1]

    # The section stays, and needs no network again.
    node.models = None
    rim_mm = frame.to_patient(np.array([[20, 10, 14], [20, 10, -22], [22.29, 23, -4], [17.71, -3, -4]]))
    node.correct(kind="ct", glenoid={"rim_mm": rim_mm.tolist()})
    node.accept(by="ben")
    assert entry(node)["bone_angles_deg"]["glenoid_version"] == pytest.approx(-10, abs=0.1)
    assert entry(node)["muscles"][SSP]["premorbid_area_mm2"] == areas[0]

    # A round face of 28 mm with a narrow top, of whose front 7 mm are missing.
    turn = np.linspace(0, 2 * np.pi, 60)
    forward_mm = np.minimum(14 * np.cos(turn), 7)
    face_mm = np.column_stack(
        [
            20 + 0.176 * forward_mm,
            10 + forward_mm,
            -6 + 14 * np.sin(turn) * (1 + 0.8 * np.sin(turn).clip(0) ** 12),
        ]
    )
    node.correct(kind="ct", glenoid={"outline_mm": frame.to_patient(face_mm).tolist()})
    assert entry(node)["glenoid"]["bone_loss"] == pytest.approx(0.25, abs=0.03)

    node.models = models
    mirrored = {"lateral": (-frame.lateral).tolist()}
    for given, words in [
        ({"section": moved | {"lateral": moved["anterior"]}}, "perpendicular"),
        ({"section": moved | mirrored}, "points the wrong way"),
        ({"section": moved | {"notch_mm": [900, 0, 0]}}, "is declined"),
        ({"section": {"notch_mm": [0, 0, 0]}}, "section.lateral: Field required"),
        ({"arm": "akimbo"}, "arm: Input should be"),
        ({"glenoid": {"rim_mm": rim_mm[::-1].tolist()}}, "do not form a glenoid"),
        ({"glenoid": {"outline_mm": rim_mm[[0, 1, 1]].tolist()}}, "Draw round its whole face"),
        ({"glenoid": {"head_centre_mm": [0, 0, 0]}}, "head_radius_mm"),
    ]:
        with pytest.raises(InputError, match=words):
            node.correct(kind="ct", **given)
    assert not node.deliver()

    # No node runs, so the command starts a worker of its own.
    monkeypatch.setattr(verdicts, "asking", asking)
    said = texts(*reports(node.correct(kind="ct", overruled=["dislocated"])))
    assert any("overruled any suspicion of a dislocation" in each for each in said)


def whole_entry(node):
    return json.loads(json.dumps(entry_of(node.exams().open("1").proposals[0].finding).as_json()))


def test_a_blind_reader_moves_the_section_and_marks_the_glenoid_in_a_folder(demo, models, tmp_path):
    analyze.analyze_paths([str(demo.files[0].parent)], tmp_path, lambda: models, Thresholds(), False, False)
    analyzer, scans = Analyzer(models, MeasurementSettings()), {}
    with closing(
        FolderExams(tmp_path, "ada", True, lambda question: answer(question, analyzer, scans))
    ) as exams:
        [proposal] = (exam := exams.open(exams.worklist().waiting[0].key)).proposals
        for lateral_mm in range(-6, 0):
            frame = replace(demo.frame, notch_mm=demo.frame.to_patient(np.array([lateral_mm, 0, 0])))
            marks = proposal.marks_with(Marks(section=Section.of(frame)))
        assert not marks.shapes and len(list((tmp_path / "proposals").iterdir())) == 6
        rim_mm = frame.to_patient(np.array([[20, 10, 14], [20, 10, -22], [22.29, 23, -4], [17.71, -3, -4]]))
        keys = [f"glenoid_{each}" for each in ("superior", "inferior", "anterior", "posterior")]
        shapes = {key: [point] for key, point in zip(keys, rim_mm.tolist(), strict=True)}
        exams.sign(exam, {proposal.id: marks.changed(Marks(shapes=shapes))})
    with (tmp_path / "findings.csv").open(encoding="utf-8-sig") as table:
        row = next(csv.DictReader(table))
    assert float(row["reviewed_bone_glenoid_version_deg"]) == pytest.approx(-10, abs=0.1)
    assert not row["reviewed_supraspinatus_degeneration"] and not row["reviewed_humeral_subluxation"]
    assert not row["reviewed_glenoid_bone_loss"]
    [case], faults = read_lists(tmp_path)
    assert not faults and not case.outlined and case.rim_mm == pytest.approx(rim_mm, abs=0.1)

    # Nothing of this scan may pass for that of a later run, whose proposal has the same name.
    shutil.rmtree(tmp_path / "reviews")
    clear(tmp_path, {"inputs": "others"}, [], replace=True)
    assert not list((tmp_path / "proposals").iterdir())


def test_outlines_are_never_carried_to_another_reader_s_section(staffed, demo, models, page, monkeypatch):
    node, ada = staffed, Reader(page)
    node.models = models
    monkeypatch.setattr(verdicts, "asking", lambda site: node.ask)
    node.set(hold="always").process(map(dcmread, demo.files))
    own = entry(node)["section"]
    with console(node.site, ask=node.ask):
        ada.open(node.settings.console.port, "1")
        ada.pull(SSP, (0, -15))
        area = ada.number("Premorbid area")
        node.correct(
            kind="ct", by="ben", section=own | {"notch_mm": (np.array(own["notch_mm"]) + 2).tolist()}
        )
        ada.press("Enter")
        ada.leave("Enter")
        assert "worked on another section" in page.inner_text("#dispute")
        page.get_by_text("Keep mine").click()
        assert ada.number("Premorbid area") == area
        ada.press("Enter")
        ada.press("r", "2", "Enter")
        page.wait_for_selector("#message :text('The report has changed')")
        assert "Glenoid not measured" in page.inner_text("#report")
        ada.leave("Enter")
    assert entry(node)["section"] == own and "bone_angles_deg" not in entry(node)
    assert round(entry(node)["muscles"][SSP]["premorbid_area_mm2"]) == int(area)


def test_landmarks_in_the_wrong_order_give_no_section(demo):
    for order in ([0, 2, 1, 3, 4], [1, 0, 2, 3, 4][::-1], [0, 0, 0, 0, 0], [0, 1, 2, 4, 3]):
        points = demo.frame.to_patient(LANDMARKS_MM[order]).tolist()
        with pytest.raises(InputError, match="do not form a scapula"):
            _ = Landmarks(**dict(zip(Landmarks.model_fields, points, strict=True))).section
