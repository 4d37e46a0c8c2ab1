"""What lists and searches show of a study, taken from an image's header."""

import re

from pydicom import Dataset

from node.records.search_key import search_key
from node.text import printable
from pipelines.dicom.identity import age_years
from pipelines.dicom.tags import Tags


def identity_columns(header: Dataset) -> dict[str, str | float | None]:
    tags = Tags(header)
    name, patient_id, accession = (
        text_of(header, each) for each in ("PatientName", "PatientID", "AccessionNumber")
    )
    return {
        "patient_name": name,
        "patient_id": patient_id,
        "accession_number": accession,
        "search_key": search_key(name, patient_id, accession),
        "birth_date": _date(tags.text("PatientBirthDate")),
        "sex": sex if (sex := tags.text("PatientSex").upper()) in ("F", "M", "O") else "",
        "age_years": age_years(tags),
        "scanned_at": _scanned_at(tags),
    }


def scanner_of(header: Dataset) -> str:
    maker, model, station = (
        text_of(header, each) for each in ("Manufacturer", "ManufacturerModelName", "StationName")
    )
    return " ".join(filter(None, (maker, model, station and f"({station})")))


def text_of(header: Dataset, keyword: str) -> str:
    return printable(Tags(header).text(keyword)[:256])


def _date(text: str) -> str:
    found = re.fullmatch(r"([12]\d{3})[-./]?(0[1-9]|1[0-2])[-./]?(0[1-9]|[12]\d|3[01])", text)
    return "-".join(found.groups()) if found else ""


def _scanned_at(tags: Tags) -> str:
    for event in ("Study", "Series", "Acquisition", "Content"):
        if day := _date(tags.text(f"{event}Date")):
            time = re.match(r"([01]\d|2[0-3]):?([0-5]\d)", tags.text(f"{event}Time"))
            return f"{day} {time[1]}:{time[2]}" if time else day
    return ""
