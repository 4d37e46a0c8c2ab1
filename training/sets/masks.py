"""Muscles from DICOM SEG, NIfTI and NRRD, and outlines as a segmentation for 3D Slicer."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from pipelines.ct.anatomy import bounding_box
from pipelines.ct.sampling import block_affine
from pipelines.dicom.instance import looks_like_dicom
from pipelines.errors import InputError, UnsuitableError
from pipelines.files import itk_image, kind_of_file, plane_affine
from pipelines.findings import Mask, Muscle, Plane, Points
from pipelines.limits import check_size
from pipelines.reading import reading
from pipelines.voxel_files import open_voxels
from training.sets.drawings import Voxels, muscle_named

_COLOURS = ("0.9 0.62 0", "0.34 0.71 0.91", "0 0.62 0.45", "0.8 0.47 0.65")

Part = tuple[Muscle | None, Mask, Points]


def is_mask(path: Path) -> bool:
    return kind_of_file(path) == "ct" or looks_like_dicom(path)


def read_masks(path: Path, names: Sequence[str] = ()) -> list[Voxels]:
    """`names` are those of the values 1, 2, …, and overrule the file's own."""
    with reading(path.name):
        parts = _read_seg(path, names) if looks_like_dicom(path) else _read_label_map(path, names)
        return [_cropped(muscle, mask, affine) for muscle, mask, affine in parts if muscle and mask.any()]


def _cropped(muscle: Muscle, mask: Mask, to_patient: Points) -> Voxels:
    box = bounding_box(mask)
    return Voxels(muscle, mask[box].copy(), to_patient @ block_affine(np.array([side.start for side in box])))


def _read_seg(path: Path, names: Sequence[str]) -> Iterator[Part]:
    import highdicom

    seg = highdicom.seg.segread(path)
    check_size(seg.Rows, seg.Columns, int(seg.NumberOfFrames))
    for number in seg.segment_numbers:
        described = seg.get_segment_description(number)
        own = muscle_named(described.segment_label) or muscle_named(described.segmented_property_type.meaning)
        if muscle := muscle_named("".join(names[number - 1 : number])) if names else own:
            volume = seg.get_volume(segment_numbers=[number])
            yield muscle, volume.array[..., 0] >= 0.5, volume.affine


def _read_label_map(path: Path, names: Sequence[str]) -> Iterator[Part]:
    try:
        file = open_voxels(path)
    except UnsuitableError as error:
        raise InputError(f"{path.name}: {error}") from error
    layers = np.stack(list(file.slices))
    numbers = [int(found[1]) for key in file.header if (found := re.fullmatch(r"Segment(\d+)_Name", key))]
    if numbers and not names:
        for number in numbers:
            segment = _segment(path, file.header, number, layers)
            yield muscle_named(file.header[f"Segment{number}_Name"]), segment, file.to_patient
        return
    values = layers[..., 0]
    if layers.shape[-1] > 1 or values.min() < 0 or (values.dtype.kind == "f" and (values % 1).any()):
        raise InputError(
            f"{path.name} is not a label map: it must hold one whole number from 0 up for each voxel."
        )
    muscles = list(map(muscle_named, names)) or [muscle_named(path.name)]
    # Only a name says what a mask of one structure shows: it may as well be the trapezius.
    if len(muscles) == 1 and (values[values > 0] == values.max()).all():
        yield muscles[0], values > 0, file.to_patient
    else:
        for value, muscle in enumerate(muscles if names else Muscle, 1):
            yield muscle, values == value, file.to_patient


def _segment(path: Path, header: Mapping[str, str], number: int, layers: np.ndarray) -> Mask:
    """Before Slicer 4.11 each segment had a layer to itself. Scripts write one layer, and do not name it."""
    value = header.get(f"Segment{number}_LabelValue")
    layer = int(header.get(f"Segment{number}_Layer", 0 if value and layers.shape[-1] == 1 else number))
    if layer >= layers.shape[-1]:
        raise InputError(f"{path.name} does not give the LabelValue and Layer that hold segment {number}.")
    return layers[..., layer] == int(value) if value else layers[..., layer] > 0


def write_section(path: Path, plane: Plane) -> None:
    _write_plane(path, plane, np.nan_to_num(plane.hu, nan=-1024).round().astype(np.int16), {})


def write_segmentation(path: Path, plane: Plane, outlines: Mapping[Muscle, Mask]) -> None:
    """A muscle that has no outline gets an empty segment to draw in."""
    values = np.zeros(plane.hu.shape, np.uint8)
    header = {
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    for index, (muscle, colour) in enumerate(zip(Muscle, _COLOURS, strict=True)):
        if muscle in outlines:
            values[outlines[muscle]] = index + 1
        extent = f"0 {len(values[0]) - 1} 0 {len(values) - 1} 0 0"
        fields = {
            "ID": muscle,
            "Name": muscle.label,
            "LabelValue": index + 1,
            "Layer": 0,
            "Color": colour,
            "Extent": extent,
        }
        header |= {f"Segment{index}_{name}": str(value) for name, value in fields.items()}
    _write_plane(path, plane, values, header)


def _write_plane(path: Path, plane: Plane, values: np.ndarray, header: Mapping[str, str]) -> None:
    image = itk_image(values[None], plane_affine(plane))
    for key, value in header.items():
        image.SetMetaData(key, value)
    sitk.WriteImage(image, str(path), useCompression=True)
