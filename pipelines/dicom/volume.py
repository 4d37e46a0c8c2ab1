"""Decoding a stack into a volume of Hounsfield units, with little memory beyond the volume's own."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
from numpy.typing import NDArray

from pipelines.dicom.grid import SliceGrid
from pipelines.dicom.identity import age_years
from pipelines.dicom.instance import Instance
from pipelines.dicom.pixels import padding_of, stored_frames
from pipelines.dicom.stack import Slice, Stack
from pipelines.dicom.tags import Tags
from pipelines.errors import InputError
from pipelines.findings import Caution, Mask
from pipelines.hounsfield import check_hounsfield, mark_filling, to_hu
from pipelines.images import NO_DATA, Volume
from pipelines.limits import check_extent, check_size
from pipelines.reading import reading


class DamagedImagesError(InputError):
    """Some of a stack's files cannot be decoded. The others may still make a volume."""

    def __init__(self, causes: Mapping[Instance, str]) -> None:
        super().__init__(next(iter(causes.values())))
        self.causes = causes


def read_volume(stack: Stack) -> Volume:
    grid, (size, rows, columns) = stack.grid, stack.shape
    check_size(rows, columns, max(size, len(stack.slices)))
    check_extent(stack.shape, stack.to_patient)
    with reading("The series"):
        hu = np.empty(stack.shape, np.int16)
        decoded = [
            hu[int(place)] if place.is_integer() else np.empty((rows, columns), np.int16)
            for place in grid.places
        ]
        _decode(stack, decoded)
        _fill_between(grid, decoded, hu)
        volume = Volume(
            source=stack.series_uid,
            hu=hu,
            to_patient=stack.to_patient,
            slice_mm=stack.slice_mm,
            gaps=grid.gaps(),
            age_years=age_years(stack.middle.tags),
            kvp=stack.middle.tags.number("KVP") or None,
            cautions=tuple(_cautions(stack)),
        )
    mark_filling(volume)
    check_hounsfield(volume)
    return volume


def _decode(stack: Stack, targets: list[NDArray[np.int16]]) -> None:
    wanted: dict[Instance, dict[int, tuple[Slice, NDArray[np.int16]]]] = defaultdict(dict)
    for each, target in zip(stack.slices, targets, strict=True):
        wanted[each.instance][each.index] = each, target
    with ThreadPoolExecutor(cv2.getNumThreads()) as pool:
        faults = list(pool.map(_decode_file, wanted, wanted.values()))
    if damaged := {instance: fault for instance, fault in zip(wanted, faults, strict=True) if fault}:
        raise DamagedImagesError(damaged)


def _decode_file(instance: Instance, frames: dict[int, tuple[Slice, NDArray[np.int16]]]) -> str | None:
    """The fault, if there is one."""
    if instance.decoded:
        frames[0][1][:] = instance.decoded.pop()
        return None
    try:
        with reading("The image"):
            for frame, stored in enumerate(stored_frames(instance)):
                if frame in frames:
                    each, target = frames.pop(frame)
                    target[:] = slice_hu(each.tags, stored)
    except InputError as error:
        return str(error)
    return "The image holds fewer frames than its header lists." if frames else None


def slice_hu(tags: Tags, stored: NDArray) -> NDArray[np.int16]:
    hu = to_hu(stored, tags.number("RescaleSlope") or 1.0, tags.number("RescaleIntercept") or 0.0)
    padding = padding_of(tags, stored)
    if padding is not None and (padding & (hu != NO_DATA)).any():
        # Some scanners pad with the value of air, which also turns up in the lungs.
        hu[_reaching_the_border(padding) | (padding & (hu < -1024))] = NO_DATA
    return hu


def _reaching_the_border(mask: Mask) -> Mask:
    framed = np.pad(mask.astype(np.uint8), 1, constant_values=1)
    cv2.floodFill(framed, None, (0, 0), 2)
    return framed[1:-1, 1:-1] == 2


def _fill_between(grid: SliceGrid, decoded: list[NDArray[np.int16]], hu: NDArray[np.int16]) -> None:
    """Interpolate the planes of the grid on which no slice lies, or mark them as no data."""
    for index in np.setdiff1d(np.arange(grid.size), grid.places):
        before = int(np.searchsorted(grid.places, index)) - 1
        if not grid.bridged[before]:
            hu[index] = NO_DATA
            continue
        first, second = decoded[before : before + 2]
        weight = (index - grid.places[before]) / (grid.places[before + 1] - grid.places[before])
        blend = np.rint(first * np.float32(1 - weight) + second * np.float32(weight))
        hu[index] = np.where((first == NO_DATA) | (second == NO_DATA), NO_DATA, blend)


def _cautions(stack: Stack) -> Iterator[Caution]:
    reconstructions = {each.reconstruction for each in stack.slices}
    if any(each.sharp for each in reconstructions):
        yield Caution(
            "sharp_kernel",
            "The series was reconstructed with a sharp kernel, whose noise can raise the ratios.",
            "muscles",
        )
    if any(each.derived for each in reconstructions):
        yield Caution(
            "derived_series",
            "The series is derived from other images, and may be smoother than the original.",
        )
    if any(each.spectral for each in reconstructions):
        yield Caution(
            "spectral",
            "The series is a spectral reconstruction, in which fat and muscle can lie at other thresholds.",
            "muscles",
        )
    if any(instance.is_lossy for instance in stack.instances):
        yield Caution(
            "lossy", "The images went through lossy compression, which can shift the ratios.", "muscles"
        )
    grid = stack.grid
    if (widest_mm := grid.intervals_mm[grid.bridged].max()) > 1.3 * grid.step_mm:
        yield Caution(
            "uneven_slices",
            f"The slices are unevenly spaced, and were interpolated across up to {widest_mm:.1f} mm.",
        )
