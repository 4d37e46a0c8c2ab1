"""Writing results to a folder, as STUDY_UID/INSTANCE_UID.dcm."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydicom import Dataset

from node.delivery.statuses import Store
from node.lifecycle.outbox import STORED, Attempt
from node.records.tables import Fault
from node.settings import FolderDestination
from node.storage import durable
from node.storage.folder import key_of
from node.text import cause
from pipelines.errors import InputError


@contextmanager
def connect(destination: FolderDestination) -> Iterator[Store]:
    try:
        # Its parents are not made: they may be a share that is not mounted.
        destination.folder.mkdir(0o750, exist_ok=True)
        yield lambda result: _store(destination.folder, result)
    except OSError as error:
        raise InputError(f"{destination.folder} cannot be written: {error.strerror}.") from error


def probe(destination: FolderDestination) -> None:
    with connect(destination), tempfile.TemporaryFile(dir=destination.folder):
        pass


def _store(root: Path, result: Dataset) -> Attempt:
    folder, name = root / _name(result.StudyInstanceUID), _name(result.SOPInstanceUID)
    partial = folder / f".{name}.partial"
    try:
        durable.make_folder(folder, 0o750)
        partial.touch(0o640)
        result.save_as(partial, enforce_file_format=True)
        durable.move(partial, folder / f"{name}.dcm")
    except OSError as error:
        return Attempt(Fault.UNREACHABLE, f"{root} cannot be written: {cause(error)}.")
    return STORED


def _name(uid: str) -> str:
    return uid if re.fullmatch(r"[0-9][0-9.]{0,63}", str(uid)) else key_of(str(uid))
