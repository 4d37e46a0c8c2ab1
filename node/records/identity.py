"""What lists and searches show of a study, taken from an image's header."""

import re
from dataclasses import asdict

from pydicom import Dataset

from node.records.search_key import search_key
from node.records.tables import Identity, Study
from node.storage.folder import key_of
from node.text import printable
from pipelines.dicom.identity import demographics_of, patient_of
from pipelines.dicom.tags import Tags


def study_key(header: Dataset) -> str:
    return key_of(text_of(header, "StudyInstanceUID"), *patient_of(Tags(header)))


def describe(study: Study, header: Dataset) -> None:
    """Take over who and what the study is about. What this header leaves empty stays as it was."""
    columns = identity_columns(header)
    study.identity = study.identity or Identity(**columns)
    if not columns["accession_number"]:
        del columns["search_key"]
    for name, value in columns.items():
        if value:
            setattr(study.identity, name, value)
    if "Rows" in header:
        study.scanner = scanner_of(header) or study.scanner or ""


def header_for(who: Identity | None) -> Dataset:
    """What a notice needs of a study whose files are deleted."""
    header = Dataset()
    header.SpecificCharacterSet = "ISO_IR 192"
    if who:
        header.PatientName, header.PatientID, header.PatientSex = who.patient_name, who.patient_id, who.sex
        header.PatientBirthDate = who.birth_date.replace("-", "")
        header.AccessionNumber = who.accession_number
        header.StudyDate = who.scanned_at[:10].replace("-", "")
    return header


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
        **asdict(demographics_of(tags)),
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
