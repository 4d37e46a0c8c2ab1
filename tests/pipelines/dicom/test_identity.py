import pytest
from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from pipelines.dicom.identity import age_years, demographics_of, patient_of
from pipelines.dicom.instance import read_instance
from pipelines.dicom.tags import Tags
from tests.builders import item, radiograph, write


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("age", "born", "years"),
    [
        ("045Y", "", 45),
        ("018M", "", 1.5),
        ("45", "", 45),
        ("000Y", "", None),
        ("000D", "", None),
        ("999Y", "", None),
        ("ANON", "REMOVED", None),
        ("000Y", "20140601", 10),
        ("", "20240101", None),
        ("", "18000101", None),
    ],
)
def test_age(age, born, years):
    tags = Tags(item(PatientAge=age, PatientBirthDate=born, StudyDate="20240601"))
    assert age_years(tags) == pytest.approx(years, abs=0.01)


def test_a_name_is_the_same_however_it_is_padded():
    names = ["Doe^Jane", "DOE^JANE^^^", "Doe Jane"]
    assert len({patient_of(Tags(item(PatientName=name))) for name in names}) == 1


def test_a_uid_that_only_breaks_the_rules_is_kept(tmp_path):
    (path,) = write([radiograph(StudyInstanceUID="1.02.3")], tmp_path)
    assert read_instance(path).header.StudyInstanceUID == "1.02.3"


@pytest.mark.parametrize("bad", [None, "", "../anonymised", "1." + "2" * 70])
def test_unusable_uids_are_replaced_repeatably(tmp_path, bad):
    keywords = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
    (path,) = write([radiograph(**dict.fromkeys(keywords, bad))], tmp_path)
    first, again = ([read_instance(path).header[keyword].value for keyword in keywords] for _ in range(2))
    assert first == again
    assert len({uid for uid in first if uid.is_valid}) == 3


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("written", "numbers"),
    [(b"0.5\\0.7", (0.5, 0.7)), (b"0,5\\0,7", (0.5, 0.7)), (b"n/a\\1", ()), (b"NaN\\1", ()), (b"", ())],
)
def test_malformed_numbers(written, numbers):
    header, tag = item(), Tag("PixelSpacing")
    header[tag] = RawDataElement(tag, "DS", len(written), written, 0, False, True)
    assert Tags(header).numbers("PixelSpacing") == numbers


@pytest.mark.parametrize(
    ("size", "weight", "expected"),
    [
        (1.72, 80.5, (172, 80.5)),
        (172, 80, (172, 80)),
        (1720, 80_000, (172, 80)),
        (0, 0, (None, None)),
        (1, 1, (None, None)),
        (999, 999, (None, None)),
        (68, 80, (None, 80)),  # inches
        (5.7, None, (None, None)),  # feet
        (1.55, 260, (None, None)),  # pounds
        (None, -80, (None, None)),
    ],
)
def test_height_and_weight_are_read_in_any_plausible_unit_or_else_unknown(size, weight, expected):
    header = Dataset()
    header.PatientSize, header.PatientWeight = size, weight
    found = demographics_of(Tags(header))
    assert (found.height_cm, found.weight_kg) == expected
