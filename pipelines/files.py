"""Reading what researchers have: NIfTI and NRRD as CT, PNG and JPEG as radiographs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pipelines.errors import InputError, UnsuitableError
from pipelines.findings import Kind, Points
from pipelines.hounsfield import check_hounsfield, mark_filling, to_hu
from pipelines.images import Radiograph, Volume
from pipelines.limits import check_extent, check_size
from pipelines.reading import reading

_SUFFIXES: dict[Kind, tuple[str, ...]] = {
    "ct": (".nii", ".nii.gz", ".nrrd", ".nhdr"),
    "radiograph": (".png", ".jpg", ".jpeg"),
}
_NO_ORIENTATION = "The file does not say how the patient lay, so left cannot be told from right."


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
    hu = _allocate((*size, image.GetNumberOfComponentsPerPixel()))
    if len(size) != 3 or np.array_equal(itk_affine(image), np.eye(4)):
        raise UnsuitableError(
            "The image needs three dimensions, and the scan’s spacing, origin and direction."
        )
    for target, stored in zip(hu, values, strict=True):
        target[:] = to_hu(stored)
    return _volume(source, hu, itk_affine(image))


def read_ct(path: Path) -> Volume:
    """Read a NIfTI or NRRD file, or a folder that holds one DICOM series."""
    if path.is_dir():
        return _read_series(path)
    with reading("The scan"):
        read: Callable = _read_nifti if path.name.lower().endswith((".nii", ".nii.gz")) else _read_nrrd
        hu, xyz_to_patient = read(path)
    return _volume(str(path), hu, xyz_to_patient)


def _volume(source: str, hu: NDArray[np.int16], xyz_to_patient: Points) -> Volume:
    to_patient = xyz_to_patient[:, [2, 1, 0, 3]]
    if not np.isfinite(to_patient).all() or abs(np.linalg.det(to_patient)) < 1e-6:
        raise UnsuitableError("The file gives no usable voxel size in millimetres.")
    check_extent(hu.shape, to_patient)
    volume = Volume(source, hu, to_patient, slice_mm=float(np.linalg.norm(to_patient[:3, :3], axis=0).max()))
    mark_filling(volume)
    check_hounsfield(volume)
    return volume


def _read_nifti(path: Path) -> tuple[NDArray[np.int16], Points]:
    import nibabel

    image = nibabel.load(path, keep_file_open=True)
    assert isinstance(image, nibabel.Nifti1Image)
    hu = _allocate(image.shape)
    if not (image.header["sform_code"] or image.header["qform_code"]):
        raise UnsuitableError(_NO_ORIENTATION)
    for index, target in enumerate(hu):
        target[:] = to_hu(image.dataobj[:, :, index].T).reshape(target.shape)
    return hu, nifti_affine(image)


def nifti_affine(image: Any) -> Points:
    """From (column, row, slice) to LPS millimetres."""
    unit_mm = {"meter": 1000.0, "micron": 0.001}.get(image.header.get_xyzt_units()[0], 1.0)
    return np.diag([-unit_mm, -unit_mm, unit_mm, 1.0]) @ image.affine


def _read_nrrd(path: Path) -> tuple[NDArray[np.int16], Points]:
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    hu = _allocate((*reader.GetSize(), reader.GetNumberOfComponents()))
    if not reader.HasMetaDataKey("NRRD_space") or "posterior" not in reader.GetMetaData("NRRD_space"):
        raise UnsuitableError(_NO_ORIENTATION)
    image = reader.Execute()
    for target, stored in zip(hu, sitk.GetArrayViewFromImage(image), strict=True):
        target[:] = to_hu(stored)
    return hu, itk_affine(image)


def itk_affine(image: Any) -> Points:
    """From (column, row, slice) to LPS millimetres."""
    affine = np.eye(4)
    affine[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    affine[:3, 3] = image.GetOrigin()
    return affine


def itk_image(values: NDArray, to_patient: Points) -> Any:
    """`values` are indexed [slice, row, column], and `to_patient` starts from those indices."""
    import SimpleITK as sitk

    image, steps = sitk.GetImageFromArray(values), to_patient[:3, 2::-1]
    image.SetSpacing(np.linalg.norm(steps, axis=0))
    image.SetDirection((steps / image.GetSpacing()).ravel())
    image.SetOrigin(to_patient[:3, 3])
    return image


def _allocate(shape_xyz: tuple[int, ...]) -> NDArray[np.int16]:
    if len(shape_xyz) < 3 or min(shape_xyz[:3]) < 2 or np.prod(shape_xyz[3:]) != 1:
        raise UnsuitableError(
            f"The file holds an array of shape {shape_xyz}, not one three-dimensional scan."
        )
    columns, rows, slices = shape_xyz[:3]
    check_size(rows, columns, slices)
    return np.empty((slices, rows, columns), np.int16)


def _read_series(folder: Path) -> Volume:
    from pipelines.dicom.instance import read_instance
    from pipelines.dicom.stack import stacks_of
    from pipelines.dicom.volume import read_volume

    stacks = stacks_of([read_instance(path) for path in sorted(folder.iterdir()) if path.is_file()])
    if len(stacks) != 1:
        raise InputError(f"{folder} holds {len(stacks)} CT series, not one.")
    return read_volume(stacks[0])
