import csv
import logging
import time
from contextlib import closing

import numpy as np
import pytest

from node.batch.cohort.run import run_cohort
from node.batch.cohort.runners import Crash, DaskRunner, LocalRunner
from node.batch.cohort.store import open_store
from pipelines.errors import InputError
from pipelines.findings import Declined, Reason, Thresholds
from tests.builders import ct_series, radiograph, write
from tests.fakes import CRASHING_ROWS, RAISING_ROWS, FakeModels, cuff


class InProcess:
    def __init__(self, stop_after=None):
        self.stop_after = stop_after

    def run(self, task, items):
        for number, item in enumerate(items):
            if number == self.stop_after and hasattr(item, "files"):
                raise KeyboardInterrupt
            yield item, task(item)


@pytest.fixture
def cohort(tmp_path):
    def cohort(runner=None, load=FakeModels, thresholds=None):
        run_cohort(tmp_path / "in", tmp_path / "out", load, thresholds or Thresholds(), runner or InProcess())
        with (tmp_path / "out/cohort.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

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
    assert "<script>" not in page
    assert f'src="{ct["picture"]}"' in page
    assert (tmp_path / "out" / ct["picture"]).is_file()
    assert not any(b"Doe" in path.read_bytes() for path in tmp_path.glob("out/**/*.*"))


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
    with pytest.raises(InputError, match="another folder, release, model or threshold"):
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
