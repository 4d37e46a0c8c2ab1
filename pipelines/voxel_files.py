"""NIfTI and NRRD files, scans and masks alike: their voxels, and where those lie in the patient."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.errors import UnsuitableError
from pipelines.findings import Points
from pipelines.limits import check_size

_NO_ORIENTATION = "The file does not say how the patient lay, so left cannot be told from right."
_TO_LPS = {"LPS": (1, 1, 1), "LAS": (1, -1, 1), "RAS": (-1, -1, 1)}
_UNITS_MM = {
    "|unknown|mm|millimet(er|re)s?": 1.0,
    "cm|centimet(er|re)s?": 10.0,
    "m|met(er|re)s?": 1000.0,
    "[uµμ]m|microns?|micromet(er|re)s?": 0.001,
}
_NRRD_HEADER_BYTES = 2**22
_NRRD_STORAGE = ("type", "endian", "encoding", "dimension", "sizes", "byteskip")


@dataclass(frozen=True)
class VoxelFile:
    """`shape` is (slices, rows, columns, layers). `to_patient` leads from the first three to LPS millimetres.

    `slices` decodes them in turn, as [row, column, layer]. `header` holds an NRRD's fields.
    """

    shape: tuple[int, ...]
    to_patient: Points
    slices: Iterator[NDArray]
    header: Mapping[str, str] = field(default_factory=dict)


def open_voxels(path: Path) -> VoxelFile:
    """Refuses a file whose geometry is missing or contradicts itself. Use it within `reading`."""
    file = _open_nifti(path) if path.name.lower().endswith((".nii", ".nii.gz")) else _open_nrrd(path)
    slices, rows, columns, layers = file.shape
    check_size(rows, columns, slices * layers)
    check_placed(file.to_patient)
    return file


def check_placed(to_patient: Points) -> None:
    if not np.isfinite(to_patient).all() or abs(np.linalg.det(to_patient)) < 1e-12:
        raise UnsuitableError("The image gives no usable voxel size.")
    if not to_patient[:3, 3].any() and np.isin(to_patient, (-1, 0, 1)).all():
        raise UnsuitableError(
            "The image has no geometry: 1 mm voxels at the origin are what a bare array is given."
            " Copy the scan’s spacing, origin and direction to it."
        )


def _in_lps_mm(steps: NDArray, origin: NDArray, space: str, units: Sequence[str]) -> Points:
    """`steps` has a row each for a column, a row and a slice. `units` are those of x, y and z."""
    to_patient = np.eye(4)
    to_patient[:3] = np.column_stack([*steps[::-1], origin])
    for axis, (sign, unit) in enumerate(zip(_TO_LPS[space], units, strict=True)):
        known = [mm for names, mm in _UNITS_MM.items() if re.fullmatch(names, unit.lower())]
        if not known:
            raise UnsuitableError(f"The file gives its lengths in {unit[:20]!r}, not in mm, cm, m or µm.")
        to_patient[axis] *= sign * known[0]
    return to_patient


def _check_same_size(stated: NDArray, steps: NDArray, name: str, other_name: str) -> None:
    """With a gantry tilt, the slices' spacing may be given along the table or square to the slices."""
    along = np.linalg.norm(steps, axis=1)
    square = [*along[:2], abs(np.linalg.det(steps)) / (along[0] * along[1])]
    if not any(np.allclose(stated, each, rtol=0.01, atol=0) for each in (along, square)):
        one, other = (" × ".join(f"{size:.3g}" for size in each) for each in (stated, along))
        raise UnsuitableError(
            f"The file states two voxel sizes: {one} in {name}, and {other} in {other_name}."
            " Convert the scan again."
        )


def _open_nifti(path: Path) -> VoxelFile:
    import nibabel

    image: Any = nibabel.load(path, keep_file_open=True)
    # The image's own header has been repaired, which turns a missing voxel size into 1.
    with nibabel.openers.ImageOpener(str(path)) as file:
        stated = np.abs(image.header_class.from_fileobj(file, check=False)["pixdim"][1:4])
    sform, qform = image.header.get_sform(coded=True)[0], image.header.get_qform(coded=True)[0]
    if sform is None and qform is None:
        raise UnsuitableError(_NO_ORIENTATION)
    affine = np.where(stated.all(), qform, 0) if sform is None else sform
    steps = affine[:3, :3].T
    to_patient = _in_lps_mm(steps, affine[:3, 3], "RAS", [image.header.get_xyzt_units()[0]] * 3)
    check_placed(to_patient)
    if stated.all() and (stated != 1).any():
        _check_same_size(stated, steps, "its pixdim", "its sform")
    if sform is not None and qform is not None:
        _check_same_axes(qform[:3, :3], sform[:3, :3])
    shape: tuple[int, ...] = (*image.shape, 1)
    columns, rows, slices, *layers = shape
    planes = (image.dataobj[:, :, index] for index in range(slices)) if layers else iter([image.dataobj[:]])
    return VoxelFile(
        (slices, rows, columns, int(np.prod(layers))),
        to_patient,
        (plane.reshape(columns, rows, -1).swapaxes(0, 1) for plane in planes),
    )


def _check_same_axes(qform: NDArray, sform: NDArray) -> None:
    """A registration may have turned the sform a little, and only the sform can hold a gantry tilt."""
    cosines = (qform * sform).sum(axis=0) / np.linalg.norm(qform, axis=0) / np.linalg.norm(sform, axis=0)
    if cosines.min() < np.cos(np.pi / 4):
        raise UnsuitableError(
            "The file’s qform and sform conflict: one mirrors or turns the other, so left cannot be told"
            " from right. Convert the scan again."
        )


def _open_nrrd(path: Path) -> VoxelFile:
    """ITK ignores an NRRD's units and makes up missing directions, so the geometry is read here."""
    with path.open("rb") as file:
        lines = list(takewhile(bytes.strip, file.read(_NRRD_HEADER_BYTES).splitlines()))
    fields = (re.fullmatch(r"([^#:]+):=?(.*)", line.decode(errors="replace")) for line in lines)
    header = {each[1].replace(" ", ""): each[2].strip() for each in fields if each}
    sizes, words = [int(size) for size in header["sizes"].split()], header.get("space", "").upper().split("-")
    space = "".join(word[0] for word in words)[:3] if words[1:] else words[0][:3]
    if space not in _TO_LPS or "spacedirections" not in header:
        raise UnsuitableError(_NO_ORIENTATION)
    steps = _vectors(header["spacedirections"])
    axes, other_axes = np.flatnonzero(steps.any(axis=1)), np.flatnonzero(~steps.any(axis=1))
    if len(axes) != 3:
        raise UnsuitableError(f"The file has {len(axes)} axes in space, not three.")
    units = re.findall('"(.*?)"', header.get("spaceunits", ""))[:3] or ["mm"] * 3
    to_patient = _in_lps_mm(steps[axes], _vectors(header.get("spaceorigin", "none"))[0], space, units)
    if (
        "spacings" in header
        and np.isfinite(stated := np.array(header["spacings"].split(), float)[axes]).all()
    ):
        _check_same_size(np.abs(stated), steps[axes], "its spacings", "its space directions")
    shape = (*(sizes[axis] for axis in axes[::-1]), int(np.prod([sizes[axis] for axis in other_axes])))

    def slices() -> Iterator[NDArray]:
        import SimpleITK as sitk

        image = _decode_nrrd(path, header, len(lines) + 1)
        for plane in sitk.GetArrayViewFromImage(image).T.transpose(*axes[::-1], *other_axes):
            yield plane.reshape(shape[1:])

    return VoxelFile(shape, to_patient, slices(), header)


def _vectors(text: str) -> NDArray:
    """Their parts in space. An axis that has no direction gives zeros."""
    vectors = re.findall(r"\((.*?)\)|none", text)
    return np.array([each.split(",")[:3] if each else [0, 0, 0] for each in vectors], float)


def _decode_nrrd(path: Path, header: Mapping[str, str], header_lines: int) -> Any:
    """Through a header without geometry, since ITK refuses most ways of describing a fourth axis."""
    import SimpleITK as sitk

    data_file = header.get("datafile", "")
    if data_file.startswith("LIST"):
        return sitk.ReadImage(path, imageIO="NrrdImageIO")
    fields = {key: header[key] for key in _NRRD_STORAGE if key in header}
    fields["lineskip"] = str(int(header.get("lineskip", 0)) + (0 if data_file else header_lines))
    fields["datafile"] = str(Path("link", data_file))
    with TemporaryDirectory() as folder:
        Path(folder, "link").symlink_to((path.parent if data_file else path).absolute())
        plain = Path(folder, "plain.nhdr")
        plain.write_text("NRRD0005\n" + "".join(f"{key}: {value}\n" for key, value in fields.items()))
        return sitk.ReadImage(plain, imageIO="NrrdImageIO")
