import gzip
import logging
import os
import time
from contextlib import closing
from datetime import date, datetime
from pathlib import Path

import cv2
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

from node.analysis.stored_finding import StoredVerdict
from node.batch.cohort import tasks
from node.batch.cohort.run import run_cohort
from node.batch.cohort.runners import WORKER_NUMBER, Crash, DaskRunner, LocalRunner
from node.batch.cohort.store import open_store
from node.batch.folder import entries, refresh
from node.batch.pseudonyms import Pseudonyms
from node.review.files import add_review, review_file
from pipelines.errors import InputError
from pipelines.findings import Declined, Reason, Thresholds
from tests.builders import ct_series, radiograph, write
from tests.fakes import CRASHING_ROWS, RAISING_ROWS, FakeModels, cuff
from tests.node.batch.helpers import InProcess, read_csv, readable_by_others
from tests.node.review.reading import view


@pytest.fixture
def cohort(tmp_path):
    def cohort(runner=None, load=FakeModels, thresholds=None, out="out", **options):
        run_cohort(
            tmp_path / "in",
            tmp_path / out,
            load,
            thresholds or Thresholds(),
            runner or InProcess(),
            **options,
        )
        return read_csv(tmp_path / out / "cohort.csv")

    return cohort


def add_studies(folder, *heights):
    for rows in heights:
        image = radiograph(np.ones((rows, 50), np.uint16), StudyInstanceUID=f"1.2.{rows}")
        write([image], folder / "in" / str(rows))


def test_a_row_for_each_shoulder_and_each_bad_study(cohort, tmp_path):
    series = ct_series(PatientID="=1+1<script>")
    source = series[0].SeriesInstanceUID
    write(series, tmp_path / "in/ct")
    write(ct_series(StudyInstanceUID="1.5", SOPClassUID="1.2.840.10008.5.1.4.1.1.4"), tmp_path / "in/mr")
    add_studies(tmp_path, RAISING_ROWS, 60)
    (tmp_path / "in/x.dcm").write_text("rubbish")
    (tmp_path / "in/y.png").write_text("rubbish")
    models = FakeModels(
        {source: [cuff(source, muscles=3), Declined("ct", source, Reason("metal", "Metal."), side="L")]}
    )
    rows = cohort(load=lambda: models)
    assert [(row["path"], row["side"], row["status"]) for row in rows] == [
        ("33/0000.dcm", "", "failed"),
        ("60/0000.dcm", "R", "measured"),
        ("ct", "R", "measured"),
        ("ct", "L", "declined"),
        ("mr", "", "skipped"),
        ("x.dcm", "", "failed"),
        ("y.png", "", "failed"),
    ]
    ct = rows[2]
    assert (ct["supraspinatus_degeneration"], ct["supraspinatus_mean_hu"]) == ("0.375", "-5.0")
    assert (ct["teres_minor_atrophy"], ct["teres_minor_reason"]) == ("", "The scan cuts it.")
    assert (ct["patient_id"], rows[1]["csa_deg"], rows[3]["reason"]) == ("'=1+1<script>", "33.0", "Metal.")
    page = (tmp_path / "out/gallery.html").read_text()
    assert "1+1<script>" not in page
    assert f'src="{ct["picture"]}"' in page
    assert (tmp_path / "out" / ct["picture"]).is_file()
    assert not any(b"Doe" in path.read_bytes() for path in tmp_path.glob("out/**/*.*"))
    assert not readable_by_others(tmp_path / "out")

    described = ["age_years", "sex", "accession_number", "kvp", "kernel", "slice_mm", "contrast"]
    assert [ct[name] for name in described] == ["60.0", "F", "A1", "120.0", "STANDARD", "2.0", "False"]
    assert ct["teres_minor_reason_code"] == "scan_edge"
    assert "teres_minor_atrophy=scan_edge" in ct["not_measured"].split()
    codes = ["analysis_failed", "", "", "metal", "nothing_to_measure", "unreadable", "unreadable"]
    assert [row["reason_code"] for row in rows] == codes
    assert rows[0]["patient_id"] == rows[4]["patient_id"] == "P1"
    # The declined shoulder's picture is the scan from the front: 48 mm wide and 40 mm high.
    with Image.open(tmp_path / "out" / rows[3]["picture"]) as scan:
        assert scan.size == (800, 667)
    assert f'src="{rows[3]["picture"]}"' in page

    dictionary = {row["column"]: row for row in read_csv(tmp_path / "out/cohort-dictionary.csv")}
    assert list(dictionary) == list(ct)
    assert dictionary["supraspinatus_atrophy"]["unit"] == "share from 0 to 1"
    counts = {
        (row["step"], row["reason_code"]): int(row["count"]) for row in read_csv(tmp_path / "out/summary.csv")
    }
    assert {step: count for step, count in counts.items() if count} == {
        ("Image files found", ""): 44,
        ("Files and folders that could not be read", ""): 2,
        ("Files and folders that could not be read", "unreadable"): 2,
        ("Studies", ""): 5,
        ("Patients with an ID", ""): 2,
        ("Studies not examined", ""): 3,
        ("Studies not examined", "analysis_failed"): 1,
        ("Studies not examined", "nothing_to_measure"): 1,
        ("Studies not examined", "unreadable"): 1,
        ("Studies examined", ""): 2,
        ("Studies with numbers", ""): 2,
        ("CT: findings", ""): 2,
        ("CT: declined", ""): 1,
        ("CT: declined", "metal"): 1,
        ("CT: measured", ""): 1,
        ("CT: measured without teres_minor_degeneration", ""): 1,
        ("CT: measured without teres_minor_degeneration", "scan_edge"): 1,
        ("CT: shoulders measured", ""): 1,
        ("Radiograph: findings", ""): 1,
        ("Radiograph: measured", ""): 1,
        ("Radiograph: shoulders measured", ""): 1,
    }


def test_the_summary_counts_a_shoulder_with_two_views_once(cohort, tmp_path):
    write([view(1), view(2), view(3, "L")], tmp_path / "in")
    cohort()
    counts = {row["step"]: row["count"] for row in read_csv(tmp_path / "out/summary.csv")}
    assert (counts["Radiograph: measured"], counts["Radiograph: shoulders measured"]) == ("3", "2")


@pytest.mark.parametrize("pseudonyms", [None, Pseudonyms(b"key")])
def test_an_output_within_the_input_is_not_measured(cohort, tmp_path, pseudonyms):
    write(ct_series(), tmp_path / "in/ct")
    for _ in range(2):
        [row] = cohort(out="in/out", masks=True, pseudonyms=pseudonyms)
    assert row["picture"] and row["outlines_file"]


def test_pseudonyms_leave_nothing_that_identifies_in_any_file(cohort, tmp_path):
    who = {"PatientID": "MRN-4711", "AccessionNumber": "ACC-0815", "PatientAge": "093Y"}
    series = ct_series(**who)
    later = radiograph(StudyInstanceUID="1.2.987654321", StudyDate="20240112", **who)
    write(series, tmp_path / "in/Mustermann/scan")
    write([later], tmp_path / "in/Mustermann/film")
    write(
        ct_series(StudyInstanceUID="1.5.55555", SOPClassUID="1.2.840.10008.5.1.4.1.1.4", **who),
        tmp_path / "in/mr",
    )
    for name in ("Mustermann.dcm", "Mustermann.png"):
        (tmp_path / "in" / name).write_text("rubbish")
    Image.new("L", (50, 60)).save(tmp_path / "in/Mustermann/photo.png")
    key = Pseudonyms(b"0123456789abcdef")
    rows = cohort(pseudonyms=key, masks=True)

    secrets = [
        "Mustermann",
        "MRN-4711",
        "ACC-0815",
        "20240102",
        "20240112",
        "Doe",
        "1.5.55555",
        tmp_path.name,
    ]
    secrets += [
        each[f"{level}InstanceUID"].value
        for each in (series[0], later)
        for level in ("Study", "Series", "SOP")
    ]
    for path in filter(Path.is_file, (tmp_path / "out").rglob("*")):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert [each for each in secrets if each.encode() in path.name.encode() + content] == []
    measured = sorted((row for row in rows if row["age_years"] and row["kind"]), key=lambda row: row["kind"])
    assert [(row["patient_id"], row["age_years"]) for row in measured] == [(key.of("MRN-4711"), "90")] * 2
    first, second = (datetime.strptime(row["study_date"], "%Y%m%d").date() for row in measured)
    assert ((second - first).days, second < date(2023, 1, 12)) == (10, True)
    assert cohort(pseudonyms=key, masks=True, out="again") == rows
    assert not {row["path"] for row in rows} & {
        row["path"] for row in cohort(pseudonyms=Pseudonyms(b"x"), out="x")
    }
    for other in (None, Pseudonyms(b"x")):
        with pytest.raises(InputError, match="or key"):
            cohort(pseudonyms=other)
    with pytest.raises(InputError, match="pseudonymised"):
        entries(tmp_path / "out")


def test_the_table_has_the_patient_s_size_and_a_volume_file_s_slices(cohort, tmp_path):
    files = write(ct_series(PatientSize="1.68", PatientWeight="163.4"), tmp_path / "in/a")
    sitk.WriteImage(sitk.ReadImage(files), tmp_path / "in/b.nii.gz")
    dicom, volume = cohort()
    assert (dicom["height_cm"], dicom["weight_kg"], volume["height_cm"]) == ("168.0", "163.4", "")
    assert volume["slice_mm"] == dicom["slice_mm"] != ""
    hidden = cohort(pseudonyms=Pseudonyms(b"key"), out="hidden")
    assert {(row["height_cm"], row["weight_kg"]) for row in hidden} == {("170", "150"), ("", "")}


def test_a_key_is_the_same_from_any_editor_and_stays_out_of_the_output(tmp_path):
    key, out = tmp_path / "key", tmp_path / "out"
    key.write_bytes(b"\xef\xbb\xbf0123456789abcdef\r\n")
    assert Pseudonyms.read(key, out).of("P1") == "p66d63c8f9ab9ec77361b"
    with pytest.raises(InputError, match="outside the output folder"):
        Pseudonyms.read(key, tmp_path)
    key.write_text("\n")
    with pytest.raises(InputError, match="empty"):
        Pseudonyms.read(key, out)


def test_masks_can_be_added_later_and_reviews_stay(cohort, tmp_path):
    write(ct_series(), tmp_path / "in/ct")
    add_studies(tmp_path, 60)
    models, out = FakeModels(), tmp_path / "out"
    assert "review_verdict" not in cohort(load=lambda: models)[0]
    for entry, verdict in zip(entries(out), ["accepted", "rejected"], strict=True):
        assert Path(entry.path).exists()
        review = StoredVerdict(verdict=verdict, by="ada", at="2026-01-01T09:00:00+00:00")
        add_review(review_file(out, Path(entry.proposal).stem), entry.changed(review=review))
    refresh(out)
    assert [row["review_verdict"] for row in read_csv(out / "cohort.csv")] == ["accepted", "rejected"]
    film, ct = cohort(load=lambda: models, masks=True)
    assert len(models.seen) == 3
    assert (out / ct["outlines_file"]).is_file()
    assert (film["reviewed_csa_deg"], ct["reviewed_supraspinatus_atrophy"]) == ("33.0", "")


def test_resuming_measures_only_what_is_new_or_changed(cohort, tmp_path):
    add_studies(tmp_path, 60, 61, 62)
    models = FakeModels()
    with pytest.raises(KeyboardInterrupt):
        cohort(InProcess(stop_after=2), lambda: models)
    first = cohort(load=lambda: models)
    assert cohort(load=lambda: models) == first
    assert [len(image.pixels) for image in models.seen] == [60, 61, 62]
    (tmp_path / "in/60/0000.dcm").unlink()
    (tmp_path / "in/61/0000.dcm").touch()
    add_studies(tmp_path, 63)
    assert [row["path"][:2] for row in cohort(load=lambda: models)] == ["61", "62", "63"]
    assert [len(image.pixels) for image in models.seen[3:]] == [61, 63]


def test_results_of_other_settings_are_not_mixed_in(cohort, tmp_path):
    add_studies(tmp_path, 60)
    cohort()
    with pytest.raises(InputError, match="another folder, release, model, threshold or key"):
        cohort(thresholds=Thresholds(-50, 166))


def test_two_runs_cannot_share_a_folder(tmp_path):
    with open_store(tmp_path, {}), pytest.raises(InputError, match="Another run"), open_store(tmp_path, {}):
        pass


def test_an_empty_folder(cohort, tmp_path):
    (tmp_path / "in").mkdir()
    with pytest.raises(InputError, match="holds no DICOM"):
        cohort()


def damaged_models():
    raise InputError("The model is damaged.")


def test_models_that_a_worker_cannot_load_stop_the_run(cohort, tmp_path):
    add_studies(tmp_path, 60)
    with closing(LocalRunner(1, 120)) as runner, pytest.raises(InputError, match=r"^The model is damaged"):
        cohort(runner, damaged_models)
    assert not (tmp_path / "out").exists()


def test_local_workers_survive_a_crash(cohort, tmp_path):
    add_studies(tmp_path, CRASHING_ROWS, 60, 61)
    with closing(LocalRunner(2, 120)) as runner:
        assert [row["status"] for row in cohort(runner)] == ["failed", "measured", "measured"]


def test_a_large_machine_keeps_few_workers_for_each_gpu(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(os, "sysconf", lambda _: 2**20)
    monkeypatch.setattr(LocalRunner, "_run_one", lambda _, task, item: task(item))
    for chosen, gpus, workers in [(None, 0, 64), (None, 2, 8), (20, 2, 20)]:
        with closing(LocalRunner(chosen, 1)) as runner:
            assert (runner.share_gpus(int, str(gpus)), runner._idle.qsize()) == (gpus, workers)


def opencv_threads(_):
    return cv2.getNumThreads()


def test_workers_share_the_cores_and_do_not_each_take_all(monkeypatch):
    monkeypatch.delenv("OPENCV_FOR_THREADS_NUM", raising=False)
    with closing(LocalRunner(os.cpu_count(), 60)) as runner:
        assert list(runner.run(opencv_threads, [0])) == [(0, 1)]


def test_workers_take_the_working_gpus_in_turn(monkeypatch):
    from pipelines.models import Models
    from tests.stand_in_gpu import stand_in_gpu

    devices = []
    monkeypatch.setattr(tasks, "load_models", lambda _, device: devices.append(device) or Models(None, None))
    monkeypatch.setenv(WORKER_NUMBER, "5")
    with stand_in_gpu(unusable=[1]):
        for gpus, masks in [(0, False), (1, True), (3, True), (2, True)]:
            assert tasks.worker_models.__wrapped__(None, "auto", gpus, masks).with_voxel_labels == masks
    assert devices == ["auto", "auto", "cuda:2", "auto"]


def test_local_workers_survive_a_hang():
    with closing(LocalRunner(1, 1)) as runner:
        (_, hung), (_, after) = runner.run(time.sleep, [600, 0])
    assert isinstance(hung, Crash)
    assert after is None


def test_a_dask_cluster(cohort, tmp_path):
    distributed = pytest.importorskip("distributed")
    add_studies(tmp_path, CRASHING_ROWS, 60, 61)
    with (
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.CRITICAL,
            scheduler_kwargs={"allowed_failures": 1},
        ) as cluster,
        closing(DaskRunner(cluster.scheduler_address)) as runner,
    ):
        assert [row["status"] for row in cohort(runner)] == ["failed", "measured", "measured"]
