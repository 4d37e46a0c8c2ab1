"""Each kind of file in the data folder: where it is among the downloads, and how it is made from them."""

import re
import shutil
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
import trimesh
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from pipelines.dicom.instance import looks_like_dicom, read_instance
from pipelines.dicom.stack import Stack, stacks_of
from pipelines.dicom.volume import read_volume
from pipelines.errors import InputError
from pipelines.files import itk_image, kind_of_file
from pipelines.study import read_studies
from training.rebuild.manifest import DataFile, block_means, numbers

_AIR_HU, _LUNG_BELOW_HU = -1024, -500
_TABLE_MM = 8


class Originals(ABC):
    """A made file is like the manifest's if no number of its fingerprint is further off than `tolerance`."""

    tolerance: float

    def __init__(self, downloads: Sequence[Path]) -> None:
        self.downloads = downloads

    @abstractmethod
    def candidates(self, entry: DataFile) -> Iterator[Any]: ...

    @abstractmethod
    def make(self, original: Any, entry: DataFile, target: Path) -> None: ...

    @abstractmethod
    def fingerprint(self, path: Path) -> NDArray: ...

    def distance(self, entry: DataFile, path: Path) -> float:
        return float(np.abs(self.fingerprint(path) - numbers(entry.fingerprint)).max())


class Pictures(Originals):
    tolerance = 3

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        """A figure from PubMed Central also goes by its article."""
        named = defaultdict(list)
        for path in self.downloads:
            if kind_of_file(path) == "radiograph":
                for name in (path.name, *re.findall(r"PMC\d+", path.name)):
                    named[_picture_key(name)].append(path)
        return named

    def candidates(self, entry: DataFile) -> Iterator[Path]:
        for name in entry.identifier.split():
            yield from self._by_name.get(_picture_key(name), ())

    def make(self, original: Path, entry: DataFile, target: Path) -> None:
        size, resized_to, crop = (
            tuple(map(int, cell.split())) for cell in (entry.size, entry.resized_to, entry.crop)
        )
        with Image.open(original) as picture:
            if picture.size == size and not crop:
                shutil.copyfile(original, target)
                return
            grey = picture.convert("L")
        # ChestX-ray14 was squeezed into squares, and the crops are of the restored shape.
        grey = grey.resize(resized_to or grey.size, Image.Resampling.LANCZOS).crop(crop or None)  # type: ignore[arg-type]
        grey.resize(size, Image.Resampling.LANCZOS).save(target, quality=95)  # type: ignore[arg-type]

    def fingerprint(self, path: Path) -> NDArray:
        with Image.open(path) as picture:
            return block_means(np.asarray(picture.convert("L")))


def _picture_key(name: str) -> str:
    return re.sub(r"\.(png|jpe?g)$", "", name.casefold().replace(" ", "_"))


class Scans(Originals):
    tolerance = 5

    @cached_property
    def _by_patient(self) -> dict[str, list[list[Path]]]:
        """The Cancer Imaging Archive gives each series a folder, so one header a folder is enough."""
        folders = defaultdict(list)
        for _, group in groupby(self.downloads, lambda path: path.parent):
            files = [path for path in group if not kind_of_file(path) and looks_like_dicom(path)]
            with suppress(InputError, IndexError):
                folders[read_instance(files[0]).tags.text("PatientID")].append(files)
        return folders

    def candidates(self, entry: DataFile) -> Iterator[Stack]:
        for files in self._by_patient.get(entry.identifier, ()):
            for study in read_studies(files)[0]:
                for stack in stacks_of(study):
                    if np.isclose(stack.grid.step_mm, numbers(entry.spacing_mm)[2], rtol=0.02):
                        yield stack

    def make(self, original: Stack, entry: DataFile, target: Path) -> None:
        volume = read_volume(original)
        cropped = sitk.Resample(
            itk_image(np.maximum(volume.hu, _AIR_HU), volume.to_patient),
            size=[int(each) for each in numbers(entry.size)],
            outputOrigin=numbers(entry.crop),
            outputSpacing=numbers(entry.spacing_mm),
            outputDirection=np.eye(3).ravel(),
            defaultPixelValue=_AIR_HU,
            outputPixelType=sitk.sitkFloat32,
        )
        hu, (tissue_step, lung_step) = sitk.GetArrayFromImage(cropped), numbers(entry.rounding)
        step = np.where(hu < _LUNG_BELOW_HU, np.float32(lung_step), np.float32(tissue_step))
        body = _body(hu > _LUNG_BELOW_HU, cropped.GetSpacing()[0])
        made = sitk.GetImageFromArray(np.where(body, step * np.rint(hu / step), _AIR_HU).astype(np.int16))
        made.CopyInformation(cropped)
        sitk.WriteImage(made, target)

    def fingerprint(self, path: Path) -> NDArray:
        """Of the body alone: the manifest's own files still hold bits of the table."""
        image = sitk.ReadImage(path)
        hu = sitk.GetArrayFromImage(image)
        body = _body(hu > _LUNG_BELOW_HU, image.GetSpacing()[0])
        return block_means(np.where(body, np.maximum(hu, -200), -200))


def _body(dense: NDArray[np.bool_], pixel_mm: float) -> NDArray[np.bool_]:
    """The trunk and arms without the table, which is thinner than they are."""
    width = round(_TABLE_MM / pixel_mm) // 2 * 2 + 1
    solid = np.stack([ndimage.binary_fill_holes(each) for each in dense])
    parts, _ = ndimage.label(ndimage.minimum_filter(solid, (1, width, width)))
    sizes = np.bincount(parts.ravel())
    sizes[0] = 0
    return ndimage.maximum_filter((sizes > 0.01 * sizes.max())[parts], (1, width + 4, width + 4))


class Meshes(Originals):
    """BodyParts3D names its files differently in each release, so a mesh is known by its bounding box."""

    tolerance = 1.5

    @cached_property
    def _bounds(self) -> dict[Path, NDArray]:
        meshes = (path for path in self.downloads if path.suffix.lower() in (".obj", ".stl", ".ply"))
        return {path: self.fingerprint(path) for path in meshes}

    def candidates(self, entry: DataFile) -> Iterator[Path]:
        wanted = numbers(entry.fingerprint)
        return (path for path, box in self._bounds.items() if np.allclose(box, wanted, 0, self.tolerance))

    def make(self, original: Path, entry: DataFile, target: Path) -> None:
        if original.suffix == target.suffix:
            shutil.copyfile(original, target)
        else:
            trimesh.load_mesh(original).export(target)

    def fingerprint(self, path: Path) -> NDArray:
        return trimesh.load_mesh(path).bounds.ravel()
