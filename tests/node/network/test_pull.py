from datetime import date

import pytest
from pydicom import uid

from node.network.pull import Pulled, Query, find, retrieve
from pipelines.errors import InputError
from tests.builders import STUDY_UID, write
from tests.node.harness import small_ct, small_dx
from tests.peers import Orthanc


@pytest.fixture
def source(rig, tmp_path):
    images = [
        *small_ct(1, AccessionNumber="A1", StudyDate="20240101"),
        *small_ct(1, series=2, AccessionNumber="A1", StudyDate="20240101", Modality="MR"),
        *small_dx(2, AccessionNumber="A2", StudyDate="20240201"),
        *small_dx(3, AccessionNumber="A3", StudyDate="20240202", Modality="US"),
        *small_ct(5, AccessionNumber="A5"),
        *small_dx(5, AccessionNumber="A5", SOPClassUID=uid.SecondaryCaptureImageStorage),
        *small_ct(5, 1, series=2, AccessionNumber="A5", SOPClassUID=uid.SecondaryCaptureImageStorage),
        *small_ct(5, 1, series=3, AccessionNumber="A5", SOPClassUID=uid.RawDataStorage),
        *small_dx(4, AccessionNumber="A4", StudyDate="20240301"),
    ]
    for image in images[:4]:
        image.compress(uid.RLELossless, generate_instance_uid=False)
    with Orthanc(tmp_path / "orthanc", rig.port) as orthanc:
        orthanc.upload(write(images, tmp_path / "images"))
        yield {"ae_title": "PACS", "host": "127.0.0.1", "port": orthanc.dicom_port}


@pytest.mark.parametrize("method", ["get", "move"])
def test_pull_by_accession_number_and_by_dates(rig, pacs, source, method):
    with rig.configure(source=source | {"retrieve": method}).running():
        done = rig.command("pull", "--accession", "A1")
        assert (done.returncode, done.stdout.strip()) == (0, f"{STUDY_UID}.1: 4 images.")
        [wanted] = find(rig.site, Query(since=date(2024, 1, 15), until=date(2024, 2, 15)))
        assert retrieve(rig.site, wanted, "test").images == 1
        studies = rig.settled(2)
    assert [(study.identity.accession_number, study.images) for study in studies] == [("A1", 4), ("A2", 1)]
    assert len(pacs.reports) == 2


def test_pull_by_a_spreadsheets_list(rig, source, tmp_path):
    (tmp_path / "list.csv").write_text("Name;Accession No.\nx;A4\ny;77\nz;A2\nx;A4\n")
    done = rig.configure(source=source).command("pull", "--accessions", str(tmp_path / "list.csv"))
    assert done.returncode == 1
    assert done.stdout.splitlines()[:4] == [
        "Row 3: No study with CT or radiographs matches 77.",
        "Check whether the spreadsheet has dropped leading zeros.",
        f"{STUDY_UID}.4: 1 image. ",
        f"{STUDY_UID}.2: 1 image. ",
    ]


def test_a_study_pulled_while_the_node_is_down_is_measured_when_it_starts(rig, source):
    [wanted] = find(rig.configure(source=source).site, Query("A4"))
    assert retrieve(rig.site, wanted, "test").fault is None
    with pytest.raises(InputError, match="not running"):
        retrieve(rig.configure(source={"retrieve": "move"}).site, wanted, "test")
    with rig.running():
        assert rig.settled()[0].state == "measured"


def test_a_copy_pulled_from_a_host_name_corrects_the_one_that_the_same_pacs_forwarded(rig, source):
    with rig.configure(source=source | {"host": "localhost"}).running():
        rig.send(small_dx(4, PatientID="WRONG"))
        rig.settled()
        retrieve(rig.site, *find(rig.site, Query("A4")), "test")
        assert [study.state for study in rig.settled(2)] == ["withdrawn", "measured"]


def test_dose_screens_and_captured_radiographs_are_fetched(rig, source):
    [wanted] = find(rig.configure(source=source).site, Query("A5"))
    assert retrieve(rig.site, wanted, "test") == Pulled(7, None)


def test_a_source_without_query_is_named(rig, pacs):
    with pytest.raises(InputError, match="PACS does not offer C-FIND"):
        find(rig.configure(source=pacs.destination).site, Query("A1"))


@pytest.mark.parametrize(
    "query",
    [{}, {"accession_number": "*"}, {"accession_number": " "}, {"since": date.max, "until": date.min}],
)
def test_a_query_never_means_the_whole_archive(query):
    with pytest.raises(InputError):
        Query(**query)
