"""Finding the image files. Paths stay strings, to be reported as they were given."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from node.batch.outputs import is_earlier_output
from pipelines.dicom.instance import looks_like_dicom
from pipelines.errors import InputError
from pipelines.files import kind_of_file

_DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")


def place_of(files: Sequence[str]) -> str:
    """The file, or the folder that holds them all."""
    if len(files) == 1:
        return files[0]
    mixed = len({Path(file).is_absolute() for file in files}) > 1
    return os.path.commonpath([Path(file).absolute() if mixed else file for file in files]) or "."


def find_files(paths: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Each image file once, and the fault of each folder that has none or cannot be read."""
    for path in paths:
        if not os.path.isfile(path) and not os.path.isdir(path):  # noqa: PTH112, PTH113 (these never raise)
            raise InputError(f"{path}: There is no such file or folder.")
    files: dict[Path, str] = {}
    faults: dict[str, str] = {}
    for path in paths:
        root = str(Path(path).parent) if _is_dicomdir(Path(path).name) and Path(path).is_file() else path
        found = list(_images_in(root, faults)) if Path(root).is_dir() else [root]
        if not found:
            faults.setdefault(path, "The folder holds no DICOM, NIfTI, NRRD, PNG or JPEG file.")
        for file in found:
            files.setdefault(Path(file).resolve(), file)
    return list(files.values()), faults


def _images_in(root: str, faults: dict[str, str]) -> Iterator[str]:
    def note(error: OSError) -> None:
        faults[error.filename] = f"The folder cannot be read: {error.strerror}."

    seen: set[Path] = set()
    discs: list[Path] = []
    for folder, subfolders, names in os.walk(root, onerror=note, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        on_disc = any(Path(folder).is_relative_to(disc) for disc in discs)
        if any(map(_is_dicomdir, names)):
            discs.append(Path(folder))
        for name in sorted(names):
            if not name.startswith(".") and not _is_dicomdir(name) and _is_image(Path(folder, name), on_disc):
                yield os.path.join(folder, name)  # noqa: PTH118 (a Path would drop a leading ./)


def _is_dicomdir(name: str) -> bool:
    return name.upper().rstrip(".;1") == "DICOMDIR"


def _is_image(path: Path, on_disc: bool) -> bool:
    """Pictures in the folders of a patient's CD are its viewer's icons and previews."""
    if not os.path.isfile(path) or is_earlier_output(path):  # noqa: PTH113
        return False
    if kind := kind_of_file(path):
        return kind == "ct" or not on_disc or looks_like_dicom(path)
    return path.suffix.lower() in _DICOM_SUFFIXES or looks_like_dicom(path) or not os.access(path, os.R_OK)


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]


def fingerprint(files: Iterable[str]) -> str:
    """Changes when a file is added, removed, moved or written to."""

    def state(path: Path) -> tuple[object, ...]:
        try:
            status = path.stat()
        except OSError:
            return (str(path),)
        return str(path.absolute()), status.st_size, status.st_mtime_ns

    return digest([state(Path(file)) for file in files])
