"""Results are valid whatever the source says of its patient and study."""

import logging
import warnings

import pytest
from pydicom import dcmread

from sr_templates.results import build_results
from tests.builders import STUDY_UID, changed, ct_series, write
from tests.sr_templates.examples import angles, cuff, declined, dx, results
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
            "AccessionNumber": "A" * 30,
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
    assert len({ds.StudyInstanceUID for ds in datasets}) == 1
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
        ("StudyID", ["1", "2"], ""),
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
        (None, "Müller^Zoë", "ISO_IR 100"),
        ("ISO_IR 6", "Doe^Jane", None),
        ("ISO_IR 192", "Wałęsa^Żaneta=王^小東", "ISO_IR 192"),
        ("ISO_IR 144", "Иванова^Анна", "ISO_IR 144"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎", ["", "ISO 2022 IR 87"]),
        ("ISO IR 100", "Müller^Zoë", "ISO_IR 100"),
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


def test_nothing_about_the_patient_is_logged(caplog, tmp_path):
    attributes = TEXT_LEFT | {"PatientName": "Secret", "PatientID": "Secret" * 12, "StudyID": "Secret" * 3}
    sources = {
        "ct": read_back(ct_series(**attributes), tmp_path),
        "dx": read_back([dx(**attributes)], tmp_path),
    }
    caplog.clear()
    with caplog.at_level(logging.INFO), warnings.catch_warnings(action="error"):
        assert build_results([cuff(), angles()], sources)
    assert "Secret" not in caplog.text
