"""Which study a file belongs to, and whose study it is."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from node.analysis.study import is_study_of_its_own
from pipelines.catalogue.entries import Entry
from pipelines.dicom.identity import age_years
from pipelines.dicom.instance import Instance, looks_like_dicom, read_instance
from pipelines.errors import InputError

_HEAD_BYTES = 2**14
_PIXEL_DATA = b"\xe0\x7f\x10\x00"
# The tags of the patient's name, ID and birth date and of the study's UID, each with room for its value.
_IDENTITY = re.compile(rb"(?=((?:\x10\x00[\x10\x20\x30]\x00|\x20\x00\x0d\x00).{0,68}))", re.DOTALL)


@dataclass(frozen=True)
class Label:
    """`study` is the same for one patient's files of one study, and empty for a file that stands alone."""

    study: str = ""
    fault: str = ""


def labels_of(files: Iterable[str]) -> list[Label]:
    """A header is parsed only if the bytes that name its study and patient are new.

    That only sorts the files. The analysis parses each header, and keeps patients apart by itself.
    """
    known: dict[bytes, Label] = {}
    labels = []
    for path in map(Path, files):
        marks = _identity_bytes(path)
        label = known.get(marks)
        if label is None:
            label, study_uid = _label(path)
            # A blank UID is replaced by one that depends on the file's place.
            if study_uid and study_uid.encode() in marks:
                known[marks] = label
        labels.append(label)
    return labels


def _identity_bytes(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return b"".join(_IDENTITY.findall(file.read(_HEAD_BYTES).partition(_PIXEL_DATA)[0]))
    return b""


def _label(path: Path) -> tuple[Label, str]:
    if is_study_of_its_own(path):
        return Label(), ""
    if os.access(path, os.R_OK) and not looks_like_dicom(path):
        return Label(fault="The file is not DICOM, NIfTI, NRRD, PNG or JPEG."), ""
    try:
        instance = read_instance(path)
    except InputError as error:
        return Label(fault=str(error)), ""
    study_uid = instance.tags.text("StudyInstanceUID")
    return Label(ascii([study_uid, instance.patient])), study_uid


def identity_of(instance: Instance) -> Entry:
    """As keys of an entry. `patient_id` is there even if it is blank."""
    tags, age = instance.tags, age_years(instance.tags)
    stated = {
        "accession_number": tags.text("AccessionNumber"),
        "study_date": tags.text("StudyDate"),
        "age_years": age and round(age, 1),
        "sex": tags.text("PatientSex").upper(),
    }
    always = {"study_uid": tags.text("StudyInstanceUID"), "patient_id": tags.text("PatientID")}
    return always | {key: value for key, value in stated.items() if value}


def identity_in(file: str) -> Entry:
    with suppress(InputError):
        return identity_of(read_instance(Path(file)))
    return {}
