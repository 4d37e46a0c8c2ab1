"""Reading what researchers have: NIfTI and NRRD as CT, PNG and JPEG as radiographs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pipelines.errors import InputError, UnsuitableError
from pipelines.findings import Kind, Plane, Points
from pipelines.hounsfield import check_hounsfield, mark_filling, to_hu
from pipelines.images import Radiograph, Volume
from pipelines.limits import check_extent, check_size
from pipelines.reading import reading
from pipelines.voxel_files import check_placed, open_voxels

_SUFFIXES: dict[Kind, tuple[str, ...]] = {
    "ct": (".nii", ".nii.gz", ".nrrd", ".nhdr"),
    "radiograph": (".png", ".jpg", ".jpeg"),
}


def kind_of_file(path: Path) -> Kind | None:
    """What a file that is not DICOM holds, going by its name."""
    return next((kind for kind, ends in _SUFFIXES.items() if path.name.lower().endswith(ends)), None)


def read_picture(path: Path) -> Radiograph:
    """Read a PNG or JPEG on its stored grid: an EXIF rotation is not applied."""
    with reading("The picture"), Image.open(path, formats=["PNG", "JPEG"]) as image:
        check_size(image.height, image.width)
        if image.mode.startswith("I"):
            pixels = _stretched(np.asarray(image, np.float32))
        else:
            pixels = np.asarray(image.convert("L"), np.float32) / np.float32(255)
        across, down = (
            image.info.get("dpi") or image.info.get("aspect") or image.info.get("jfif_density", (1, 1))
        )
    return Radiograph(
        str(path), pixels, pixel_aspect=float(across) / float(down) if across > 0 and down > 0 else 1.0
    )


def _stretched(pixels: NDArray[np.float32]) -> NDArray[np.float32]:
    """From 0 to 1. 16-bit images seldom use their whole range."""
    return (pixels - pixels.min()) / (np.ptp(pixels) or np.float32(1))


def read_itk_image(image: Any, source: str) -> Volume | Radiograph:
    """A SimpleITK image. One of a single plane is a radiograph, and has no scale: SimpleITK makes one up."""
    import SimpleITK as sitk

    size, values = image.GetSize(), sitk.GetArrayViewFromImage(image)
    if np.prod(size[2:]) == 1:
        check_size(size[1], size[0])
        grey = values.reshape(size[1], size[0], -1)[..., :3].mean(axis=2, dtype=np.float32)
        pixels = grey / np.float32(255) if values.dtype == np.uint8 else _stretched(np.nan_to_num(grey))
        return Radiograph(source, pixels, pixel_aspect=image.GetSpacing()[1] / image.GetSpacing()[0])
    columns, rows, slices, *others = size
    check_size(rows, columns, slices)
    steps = np.reshape(image.GetDirection(), (len(size), -1)) * image.GetSpacing()
    to_patient = np.vstack([np.c_[steps[:3, 2::-1], image.GetOrigin()[:3]], [0, 0, 0, 1]])
    check_placed(to_patient)
    shape = slices, rows, columns, int(np.prod(others)) * image.GetNumberOfComponentsPerPixel()
    return _volume(source, shape, to_patient, values.reshape(shape))


def read_ct(path: Path) -> Volume:
    """Read a NIfTI or NRRD file, or a folder that holds one DICOM series."""
    if path.is_dir():
        return _read_series(path)
    with reading("The scan"):
        file = open_voxels(path)
        return _volume(str(path), file.shape, file.to_patient, file.slices)


def _volume(source: str, shape: tuple[int, ...], to_patient: Points, slices: Iterable[NDArray]) -> Volume:
    """`shape` is (slices, rows, columns, layers)."""
    if min(shape[:3]) < 2 or shape[3] != 1:
        size = " × ".join(map(str, (*shape[2::-1], shape[3])))
        raise UnsuitableError(f"The image holds {size} values, not one three-dimensional scan.")
    check_extent(shape[:3], to_patient)
    hu = np.empty(shape[:3], np.int16)
    for target, stored in zip(hu, slices, strict=True):
        target[:] = to_hu(stored[..., 0])
    volume = Volume(source, hu, to_patient, slice_mm=float(np.linalg.norm(to_patient[:3, :3], axis=0).max()))
    mark_filling(volume)
    check_hounsfield(volume)
    return volume


def plane_affine(plane: Plane) -> Points:
    """From (0, row, column) to LPS millimetres, as if the plane were a volume of one slice."""
    axes = np.array([np.cross(plane.rightward, plane.downward), plane.downward, plane.rightward])
    return np.vstack([np.c_[plane.pixel_mm * axes.T, plane.first_pixel_mm], [0, 0, 0, 1]])


def itk_image(values: NDArray, to_patient: Points) -> Any:
    """`values` are indexed [slice, row, column], and `to_patient` starts from those indices."""
    import SimpleITK as sitk

    image, steps = sitk.GetImageFromArray(values), to_patient[:3, 2::-1]
    image.SetSpacing(np.linalg.norm(steps, axis=0))
    image.SetDirection((steps / image.GetSpacing()).ravel())
    image.SetOrigin(to_patient[:3, 3])
    return image


def _read_series(folder: Path) -> Volume:
    from pipelines.dicom.instance import read_instance
    from pipelines.dicom.stack import stacks_of
    from pipelines.dicom.volume import read_volume

    stacks = stacks_of([read_instance(path) for path in sorted(folder.iterdir()) if path.is_file()])
    if len(stacks) != 1:
        raise InputError(f"{folder} holds {len(stacks)} CT series, not one.")
    return read_volume(stacks[0])
