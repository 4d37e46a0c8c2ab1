"""Sorting files into studies, without parsing every header."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from node.analysis.study import is_study_of_its_own
from pipelines.dicom.instance import looks_like_dicom, read_instance
from pipelines.errors import InputError

_HEAD_BYTES = 2**14
_PIXEL_DATA = b"\xe0\x7f\x10\x00"
# The tags of the patient's name, ID and birth date and of the study's UID, each with room for its value.
_IDENTITY = re.compile(rb"(?=((?:\x10\x00[\x10\x20\x30]\x00|\x20\x00\x0d\x00).{0,68}))", re.DOTALL)

# The files of one patient's study.
Study = tuple[str, ...]


class StudyKey(NamedTuple):
    """`text` is the same for one patient's files of one study. It is empty for a file that is a study of its
    own, and for one with a `fault`."""

    text: str = ""
    fault: str = ""


def find_studies(files: Sequence[str]) -> tuple[list[Study], dict[str, str]]:
    return group_studies(zip(files, study_keys(files), strict=True))


def group_studies(keyed: Iterable[tuple[str, StudyKey]]) -> tuple[list[Study], dict[str, str]]:
    """The studies, in the order of their first files, and the fault of each file that belongs to none."""
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    faults = {}
    for file, key in keyed:
        if key.fault:
            faults[file] = key.fault
        else:
            groups[key.text, "" if key.text else file].append(file)
    return [tuple(group) for group in groups.values()], faults


def study_keys(files: Iterable[str]) -> list[StudyKey]:
    """A header is parsed only if the bytes that name its study and patient are new.

    That only sorts the files. The analysis parses each header, and keeps patients apart by itself.
    """
    known: dict[bytes, StudyKey] = {}
    keys = []
    for path in map(Path, files):
        identity = _identity_bytes(path)
        key = known.get(identity)
        if key is None:
            key, study_uid = _read_key(path)
            # A blank UID is replaced by one that depends on the file's place.
            if study_uid and study_uid.encode() in identity:
                known[identity] = key
        keys.append(key)
    return keys


def _identity_bytes(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return b"".join(_IDENTITY.findall(file.read(_HEAD_BYTES).partition(_PIXEL_DATA)[0]))
    return b""


def _read_key(path: Path) -> tuple[StudyKey, str]:
    """The key, and the Study Instance UID within it."""
    if is_study_of_its_own(path):
        return StudyKey(), ""
    if os.access(path, os.R_OK) and not looks_like_dicom(path):
        return StudyKey(fault="The file is not DICOM, NIfTI, NRRD, PNG or JPEG."), ""
    try:
        instance = read_instance(path)
    except InputError as error:
        return StudyKey(fault=str(error)), ""
    study_uid = instance.tags.text("StudyInstanceUID")
    return StudyKey(ascii([study_uid, instance.patient])), study_uid
