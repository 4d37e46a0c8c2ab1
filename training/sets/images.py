"""Finding and reading the images that labels refer to."""

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pipelines.dicom.instance import looks_like_dicom, read_instance
from pipelines.dicom.radiograph import read_radiograph
from pipelines.dicom.volume import read_volume
from pipelines.errors import InputError
from pipelines.files import kind_of_file, read_ct, read_picture
from pipelines.images import Radiograph, Volume
from pipelines.routing import rank_ct
from pipelines.study import read_studies

_MURA_NAME = re.compile(r"(patient\d+)_study\d+_[a-z]+_image\d+\.png")


@dataclass(frozen=True, eq=False)
class Opened:
    """`fingerprint` tells the image from any other, and names nobody. `patient` may be empty."""

    image: Volume | Radiograph
    fingerprint: str
    patient: str
    series: str = ""


def open_image(path: Path, series: str = "") -> Opened:
    """Of a DICOM folder's CT series, the one with this UID, or else the one that the node would try first."""
    if not path.exists():
        raise InputError("The image does not exist.")
    if path.is_dir():
        return _open_series(sorted(filter(looks_like_dicom, path.rglob("*"))), series)
    fingerprint = fingerprint_of(path)
    if looks_like_dicom(path):
        instance = read_instance(path)
        if instance.kind != "radiograph":
            return _open_series([path], series)
        return Opened(read_radiograph(instance), fingerprint, instance.tags.text("PatientID"))
    if not (kind := kind_of_file(path)):
        raise InputError("The image is not DICOM, NIfTI, NRRD, PNG or JPEG.")
    mura = _MURA_NAME.fullmatch(path.name) or _MURA_NAME.fullmatch(_mura_name(path))
    return Opened(read_ct(path) if kind == "ct" else read_picture(path), fingerprint, mura[1] if mura else "")


def fingerprint_of(path: Path) -> str:
    if path.is_dir():
        return open_image(path).fingerprint
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def _open_series(files: list[Path], series: str) -> Opened:
    studies = [
        [each for each in study if each.kind == "ct" and series in ("", each.series_uid)]
        for study in read_studies(files)[0]
    ]
    studies = [study for study in studies if study]
    if len(studies) != 1:
        raise InputError(f"The image holds CT series of {len(studies)} studies, not of one.")
    stacks, refusals = rank_ct(studies[0])
    if not stacks:
        raise InputError(refusals[0].reason)
    uid, patient = stacks[0].series_uid, stacks[0].middle.tags.text("PatientID")
    return Opened(read_volume(stacks[0]), hashlib.sha256(uid.encode()).hexdigest()[:24], patient, uid)


def _mura_name(path: Path) -> str:
    """The radiograph paper's name for a MURA image: its patient's folder, its study's and its own name."""
    return "_".join(path.parts[-3:])


@dataclass(frozen=True)
class ImageFolder:
    root: Path

    def find(self, name: str) -> Path:
        """By its path, or else by its bare name anywhere below."""
        path = located(name, self.root)
        if path.exists():
            return path
        found = self._by_name.get(name, [])
        if len(found) > 1:
            raise InputError(f"{len(found)} images have this name, such as {found[0]} and {found[1]}.")
        if not found:
            raise InputError(f"There is no such image in {self.root}. Name the images’ folder with --images.")
        return found[0]

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        names = defaultdict(list)
        for path in sorted(self.root.rglob("*")):
            names[path.name].append(path)
            # MURA files a patient's other body parts under the same names.
            if not any(part.startswith("XR_") and part != "XR_SHOULDER" for part in path.parts[-4:-3]):
                names[_mura_name(path)].append(path)
        return names


def located(name: str, folder: Path) -> Path:
    """A path from a table, which may have been typed on Windows."""
    return folder / name.replace("\\", "/")
