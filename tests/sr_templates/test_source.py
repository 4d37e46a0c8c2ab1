"""Results are valid whatever the source says of its patient and study."""

import logging
import warnings

import pytest
from pydicom import dcmread
from pydicom.uid import JPEGLSNearLossless

from pipelines.findings import Review
from sr_templates.results import build_results
from tests.builders import STUDY_UID, changed, ct_series, item, write
from tests.sr_templates.examples import NOW, angles, cuff, declined, dx, parsed, report_of, results
from tests.sr_templates.validators import dicom3tools_errors, save

PATIENT = "PatientName PatientID PatientBirthDate PatientSex"
STUDY = "StudyDate StudyTime StudyID AccessionNumber ReferringPhysicianName"
UIDS = "StudyInstanceUID SeriesInstanceUID SOPInstanceUID FrameOfReferenceUID"
TEXT_LEFT = dict.fromkeys(
    ["PatientBirthDate", "PatientSex", "PatientAge", "StudyDate", "StudyTime"], "Anonymized"
)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def read_back(images, folder):
    return [dcmread(path, stop_before_pixels=True) for path in write(images, folder)]


def whole_set(folder, **attributes):
    ct, radiograph = ([changed(image, **attributes) for image in images] for images in (ct_series(), [dx()]))
    return results(cuff(), angles(), ct=read_back(ct, folder / "ct"), dx=read_back(radiograph, folder / "dx"))


@pytest.mark.parametrize(
    "attributes",
    [
        dict.fromkeys(PATIENT.split() + STUDY.split()),
        TEXT_LEFT
        | {
            "StudyDescription": "x" * 80,
            "ReferringPhysicianName": "a^b^c^d^e^f",
        },
        dict.fromkeys(UIDS.split()),
        dict.fromkeys(UIDS.split(), "not a UID"),
    ],
    ids=["missing", "invalid", "no UIDs", "invalid UIDs"],
)
def test_the_whole_set_is_valid(attributes, tmp_path):
    datasets = whole_set(tmp_path, **attributes)
    assert len(datasets) == 8
    # Nothing says that a radiograph without a study UID belongs with the CT.
    assert len({ds.StudyInstanceUID for ds in datasets}) == 1 + ("StudyInstanceUID" in attributes)
    assert dicom3tools_errors(save(datasets, tmp_path)) == []


@pytest.mark.parametrize(
    ("keyword", "given", "written"),
    [
        *((keyword, text, "") for keyword, text in TEXT_LEFT.items()),
        ("PatientSex", "U", ""),
        ("PatientSex", "m", "M"),
        ("PatientAge", "000Y", ""),
        ("PatientAge", "999Y", ""),
        ("PatientAge", "061Y", "061Y"),
        ("PatientBirthDate", "00000000", ""),
        ("PatientBirthDate", "19610230", ""),
        ("PatientBirthDate", "1961.02.03", "19610203"),
        ("StudyTime", "10:11:12", "101112"),
        ("StudyTime", "101112.25", "101112.25"),
        ("StudyTime", "250000", ""),
        ("AccessionNumber", "A" * 30, "A" * 30),
        ("StudyDescription", "x" * 80, ""),
        ("PatientWeight", "0", None),
        ("PatientWeight", "71.5", 71.5),
        ("ReferringPhysicianName", "Roe^Richard", "Roe^Richard"),
        ("IssuerOfPatientID", "HOSPITAL", "HOSPITAL"),
        ("PatientName", "Anonymous", "Anonymous"),
        ("PatientID", "9" * 70, "9" * 70),
        ("StudyInstanceUID", "1.2.03.4", "1.2.03.4"),
    ],
)
def test_a_value_is_kept_mended_or_left_empty(keyword, given, written, tmp_path):
    for ds in results(declined("radiograph"), dx=read_back([changed(dx(), **{keyword: given})], tmp_path)):
        assert ds[keyword].value == written


@pytest.mark.parametrize(
    ("character_set", "name", "written"),
    [
        ("ISO_IR 100", "Müller^Zoë", "ISO_IR 100"),
        ("ISO 2022 IR 100", "Müller^Zoë", "ISO_IR 100"),
        ("ISO_IR 6", "Doe^Jane", None),
        ("ISO_IR 192", "Wałęsa^Żaneta=王^小東", "ISO_IR 192"),
        ("ISO_IR 144", "Иванова^Анна", "ISO_IR 144"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎", ["", "ISO 2022 IR 87"]),
    ],
)
def test_a_name_is_kept_in_the_source_character_set(character_set, name, written, tmp_path):
    datasets = whole_set(tmp_path, SpecificCharacterSet=character_set, PatientName=name)
    for ds in datasets:
        assert (ds.PatientName, ds.get("SpecificCharacterSet"), ds.StudyInstanceUID) == (
            name,
            written,
            STUDY_UID,
        )
    assert dicom3tools_errors(save(datasets, tmp_path)) == []


@pytest.mark.parametrize(
    ("character_set", "encoded"),
    [
        ("ISO_IR 149", "가상^하늘".encode("euc_kr")),
        (["", "ISO 2022 IR 149"], b"Hong=\x1b$)C\xfb\xf3"),
        ("ISO 2022 IR 87", "Yamada=山田".encode("iso2022_jp")),
        (None, "Иванова^Анна".encode("cp1251")),
        ("ISO IR 100", b"M\xfcller"),
        ("ISO_IR 192", b"M\xfcller"),
    ],
)
def test_a_name_keeps_its_bytes_and_its_label_even_if_they_are_wrong(character_set, encoded, tmp_path):
    image = changed(dx(), SpecificCharacterSet=character_set)
    image.add_new("PatientName", "PN", encoded)
    image.add_new("IssuerOfPatientID", "LO", encoded)
    for ds in results(angles(), dx=read_back([image], tmp_path)):
        assert ds.get("SpecificCharacterSet") == character_set
        assert {ds.get_item(key).value.rstrip() for key in ("PatientName", "IssuerOfPatientID")} == {encoded}


@pytest.mark.parametrize(("reader", "written"), [("김^의사", "ISO_IR 149"), ("Müller", "ISO_IR 192")])
def test_a_korean_name_stays_korean_beside_a_reader_s_name(reader, written, tmp_path):
    image = changed(dx(), SpecificCharacterSet="ISO_IR 149", PatientName="가상^하늘")
    report = report_of(angles(review=Review("accepted", reader, NOW)), dx=read_back([image], tmp_path))
    assert (report.SpecificCharacterSet, report.PatientName) == (written, "가상^하늘")
    assert report.VerifyingObserverSequence[0].VerifyingObserverName == reader


def test_issuers_and_other_ids_are_copied_whole(tmp_path):
    filed_by = {
        "IssuerOfPatientIDQualifiersSequence": [item(UniversalEntityID="1.2.3", UniversalEntityIDType="ISO")],
        "OtherPatientIDsSequence": [item(PatientID="É2", IssuerOfPatientID="B", TypeOfPatientID="TEXT")],
        "IssuerOfAccessionNumberSequence": [item(LocalNamespaceEntityID="RIS")],
    }
    datasets = whole_set(tmp_path, SpecificCharacterSet="ISO_IR 192", **filed_by)
    assert all(ds[keyword].value == items for ds in datasets for keyword, items in filed_by.items())
    assert dicom3tools_errors(save(datasets, tmp_path)) == []


def test_results_of_a_lossy_syntax_say_so_without_the_attribute():
    series = ct_series()
    series[3].file_meta.TransferSyntaxUID = JPEGLSNearLossless
    made = [ds for ds in results(cuff(), ct=series) if ds.Modality in ("CT", "SEG")]
    assert [ds.LossyImageCompression for ds in made] == ["01"] * 3


def test_nothing_about_the_patient_is_logged(caplog, tmp_path):
    attributes = TEXT_LEFT | {"PatientName": "Secret", "PatientID": "Secret" * 12, "StudyID": "Secret" * 3}
    sources = {
        "ct": read_back(ct_series(**attributes), tmp_path),
        "dx": read_back([dx(**attributes)], tmp_path),
    }
    caplog.clear()
    with caplog.at_level(logging.INFO), warnings.catch_warnings(action="error"):
        assert build_results([cuff(), angles()], parsed(sources))
    assert "Secret" not in caplog.text
