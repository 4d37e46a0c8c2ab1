"""Writing results to a folder, as STUDY_UID/INSTANCE_UID.dcm."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pydicom import Dataset

from node.delivery.attempt import Attempt, Stored
from node.network.calling import Unreachable
from node.service.settings import FolderDestination
from node.spool import durable
from node.spool.folder import key_of


def send(destination: FolderDestination, results: Sequence[Dataset]) -> Iterator[Attempt]:
    for result in results:
        folder = destination.folder / _name(result.StudyInstanceUID)
        target = folder / f"{_name(result.SOPInstanceUID)}.dcm"
        partial = folder / f".{target.stem}.partial"
        with _writing(destination):
            durable.make_folder(folder, 0o750)
            with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o640), "wb") as file:
                result.save_as(file, enforce_file_format=True)
            durable.move(partial, target)
        yield Stored.of(result)


def probe(destination: FolderDestination) -> None:
    with _writing(destination), tempfile.TemporaryFile(dir=destination.folder):
        pass


@contextmanager
def _writing(destination: FolderDestination) -> Iterator[None]:
    try:
        # Its parents are not made: they may be a share that is not mounted.
        destination.folder.mkdir(0o750, exist_ok=True)
        yield
    except OSError as error:
        raise Unreachable(f"{destination.folder} cannot be written: {error.strerror}.") from error


def _name(uid: str) -> str:
    return uid if re.fullmatch(r"[0-9][0-9.]{0,63}", str(uid)) else key_of(str(uid))
