"""Whose image it is, and their age and size, from headers that an anonymiser may have been through."""

import re
import uuid
from datetime import datetime
from pathlib import Path

from pydicom import Dataset
from pydicom.dataelem import DataElement

from pipelines.dicom.kinds import RADIOGRAPH_CLASSES
from pipelines.dicom.tags import Tags
from pipelines.findings import Demographics

Patient = tuple[str, str, str]

_YEARS_PER_UNIT = {"Y": 1.0, "": 1.0, "M": 1 / 12, "W": 7 / 365.25, "D": 1 / 365.25}
_OLDEST_YEARS = 120
_HEIGHT_CM, _WEIGHT_KG, _BODY_MASS_INDEX = (100, 230), (15, 350), (10, 80)
_STUDY_MARKS = ("StudyDate", "StudyTime", "StudyID", "AccessionNumber")
_SERIES_MARKS = ("Modality", "SeriesNumber", "SeriesDescription")


def patient_of(tags: Tags) -> Patient:
    """Images belong to one patient only if ID, name and birth date all agree."""
    name = " ".join(re.findall(r"[^\s^]+", tags.text("PatientName").strip("="))).casefold()
    return tags.text("PatientID"), name, tags.text("PatientBirthDate")


def age_years(tags: Tags) -> float | None:
    """The stated age, or else the one that the dates give. Zero and the impossible are an anonymiser's."""
    ages = []
    if stated := re.fullmatch(r"(\d{1,3}) ?([YMWD]?)", tags.text("PatientAge").upper()):
        ages.append(int(stated[1]) * _YEARS_PER_UNIT[stated[2]])
    try:
        born, seen = (
            datetime.strptime(tags.text(date), "%Y%m%d") for date in ("PatientBirthDate", "StudyDate")
        )
    except ValueError:
        pass
    else:
        # Anonymisers set the birth date to the day, or the start of the year, of the study.
        ages.append(0 if born.year == seen.year else (seen - born).days / 365.25)
    return next((age for age in ages if 0 < age <= _OLDEST_YEARS), None)


def demographics_of(tags: Tags) -> Demographics:
    """The standard asks for metres and kilograms, but scanners also write centimetres, millimetres and grams.

    Only one of those units can give a plausible size. Feet, inches and an anonymiser's 0, 1 or 999 give none.
    """
    age, sex = age_years(tags), tags.text("PatientSex").upper()
    height = _plausible(tags.number("PatientSize"), (100, 1, 0.1), _HEIGHT_CM)
    weight = _plausible(tags.number("PatientWeight"), (1, 0.001), _WEIGHT_KG)
    if height and weight and not _plausible(weight / (height / 100) ** 2, (1,), _BODY_MASS_INDEX):
        height = weight = None
    return Demographics(age and round(age, 1), sex if sex in ("F", "M", "O") else "", height, weight)


def _plausible(stated: float | None, scales: tuple[float, ...], limits: tuple[int, int]) -> float | None:
    scaled = (round((stated or 0) * scale, 1) for scale in scales)
    return next((each for each in scaled if limits[0] < each <= limits[1]), None)


def repair_uids(header: Dataset, path: Path) -> None:
    """Replace blank and unusable UIDs with ones that follow from the header and the file's place.

    A UID that merely breaks the rules, say by a leading zero, is kept: the PACS knows the study by it.
    """
    tags = Tags(header)
    if not is_usable_uid(study := tags.text("StudyInstanceUID")):
        patient, place = patient_of(tags), path.absolute()
        # Nothing says that two such radiographs in one folder are of one person.
        alone = tags.text("SOPClassUID") in RADIOGRAPH_CLASSES
        marks = (study, patient, place if alone else place.parent, *map(tags.text, _STUDY_MARKS))
        set_derived_uid(header, "StudyInstanceUID", *marks)
    if not is_usable_uid(series := tags.text("SeriesInstanceUID")):
        marks = (series, header.StudyInstanceUID, path.absolute().parent, *map(tags.text, _SERIES_MARKS))
        set_derived_uid(header, "SeriesInstanceUID", *marks)
    if not is_usable_uid(tags.text("SOPInstanceUID")):
        set_derived_uid(header, "SOPInstanceUID", header.SeriesInstanceUID, path.name)


def set_derived_uid(header: Dataset, keyword: str, *marks: object) -> None:
    name = ascii([keyword, *map(str, marks)])
    header.add(DataElement(keyword, "UI", f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, name).int}"))


def is_usable_uid(uid: str) -> bool:
    return len(uid) <= 64 and re.fullmatch(r"[0-9]+(\.[0-9]+)+", uid) is not None
