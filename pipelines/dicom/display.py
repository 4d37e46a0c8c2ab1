"""A radiograph's stored values as a viewer shows them: look-up tables, window, polarity and shutters."""

import cv2
import numpy as np
from numpy.typing import NDArray

from pipelines.dicom.instance import Instance
from pipelines.dicom.kinds import DX_FOR_PROCESSING
from pipelines.dicom.pixels import padding_of
from pipelines.dicom.tags import Tags
from pipelines.errors import InputError
from pipelines.findings import Mask

# Grey values are hidden where less than this share of their contrast is left.
_LEAST_CONTRAST = 0.1


def is_for_processing(instance: Instance) -> bool:
    stated = instance.tags.words("PresentationIntentType")
    return instance.sop_class == DX_FOR_PROCESSING or "PROCESSING" in stated


def is_inverted(tags: Tags) -> bool:
    """Where both attributes say so, the image is inverted once."""
    return (
        tags.text("PhotometricInterpretation") == "MONOCHROME1"
        or tags.text("PresentationLUTShape") == "INVERSE"
    )


def displayed(instance: Instance, stored: NDArray) -> NDArray[np.float32]:
    """From 0 to 1. What a shutter or padding hides is black. A window or table that would hide any other
    part of the image is ignored."""
    tags = instance.tags
    if stored.ndim == 3:
        stored = np.rint(stored.mean(axis=2)).astype(np.uint16)
    if stored.dtype.itemsize > 2:
        raise InputError("The radiograph has more than 16 bits to a pixel.")
    shown = _within_shutters(tags, stored.shape)
    if (padding := padding_of(tags, stored)) is not None:
        shown &= ~padding

    # Each step works on a table of the possible values, and the large image is passed over once.
    values = np.arange(int(stored.min()), int(stored.max()) + 1)
    stride = max(1, min(stored.shape) // 256)
    sample = stored[::stride, ::stride][shown[::stride, ::stride]].astype(int) - values[0]
    # The lowest and the highest value are often burnt-in text, a border or saturated air.
    if len(inner := sample[(sample > 0) & (sample < len(values) - 1)]) > len(sample) / 100:
        sample = inner
    table = _brightness(instance, values, sample) if len(sample) else np.zeros(len(values))
    by_bits = np.zeros(2**16, np.float32)
    by_bits[values] = table  # negative values wrap round, here and below
    pixels = cv2.LUT(stored.astype(np.uint16, copy=False), by_bits)
    if not shown.all():
        pixels *= shown
    return pixels


def _brightness(instance: Instance, values: NDArray, sample: NDArray) -> NDArray:
    tags = instance.tags
    if is_for_processing(instance) and tags.text("PixelIntensityRelationship") == "LIN":
        rising = (tags.number("PixelIntensityRelationshipSign") or 1) > 0
        intensity = (
            values - min(values[0], 0) if rising else 2 ** (tags.number("BitsStored") or 16) - 1 - values
        )
        return _stretched(-np.log1p(np.maximum(intensity, 0)), sample)

    rescaled = values * (tags.number("RescaleSlope") or 1.0) + (tags.number("RescaleIntercept") or 0.0)
    looked_up = _look_up(tags, "ModalityLUTSequence", values)
    if looked_up and not _hides_a_part(looked_up[0] / max(np.ptp(looked_up[0]), 1), sample):
        rescaled = looked_up[0]
    table = _through_voi(tags, rescaled)
    if table is None or _hides_a_part(table, sample):
        table = _stretched(rescaled, sample)
    return 1 - table if is_inverted(tags) else table


def _look_up(tags: Tags, sequence: str, values: NDArray) -> tuple[NDArray, float] | None:
    """The values through the sequence's first table, and its highest output. None without a sound table."""
    lut = Tags(*tags.items(sequence)[:1])
    descriptor, data = lut.numbers("LUTDescriptor", 3), lut.values("LUTData")
    if not (descriptor and data):
        return None
    count, first, bits = int(descriptor[0]) % 2**16 or 2**16, descriptor[1], descriptor[2]
    if isinstance(data[0], bytes):
        order = "<" if tags.datasets[0].original_encoding[1] is not False else ">"
        entries = np.frombuffer(data[0], f"{order}u{1 if len(data[0]) < 2 * count else 2}")
    else:
        entries = np.array(data)
    if len(entries) < count:
        return None
    if first >= 2**15 and values.min() < 0:
        first -= 2**16
    indices = np.clip(np.rint(values - first), 0, count - 1).astype(int)
    return entries[indices].astype(float), max(2**bits - 1, float(entries.max()))


def _through_voi(tags: Tags, values: NDArray) -> NDArray | None:
    if (looked_up := _look_up(tags, "VOILUTSequence", values)) is not None:
        return looked_up[0] / looked_up[1]
    centre, width = tags.number("WindowCenter"), tags.number("WindowWidth")
    if centre is None or width is None or width <= 1:
        return None
    if tags.text("VOILUTFunction") == "SIGMOID":
        return 0.5 + 0.5 * np.tanh(2 * (values - centre) / width)
    return np.clip((values - centre + 0.5) / (width - 1) + 0.5, 0, 1)


def _hides_a_part(table: NDArray, sample: NDArray) -> bool:
    """Whether the table leaves a hundredth of the pixels without contrast. That may be the joint."""
    percentiles = np.unique(np.percentile(sample, range(101), method="nearest"))
    contrast = np.abs(np.diff(table[percentiles])) / np.diff(percentiles) * np.ptp(percentiles)
    return bool((contrast < _LEAST_CONTRAST).any())


def _stretched(table: NDArray, sample: NDArray) -> NDArray:
    low, high = np.percentile(table[sample], [0.1, 99.9])
    return np.clip((table - low) / max(high - low, 1e-6), 0, 1)


def shutters_of(tags: Tags) -> dict[str, dict[str, list[int]]]:
    """Each shape that the image states in full, with its attributes. Rows and columns count from 1."""

    def values(keyword: str) -> list[int]:
        return [round(number) for number in tags.numbers(keyword)]

    edges = [
        f"Shutter{edge}Edge"
        for edge in ("LeftVertical", "RightVertical", "UpperHorizontal", "LowerHorizontal")
    ]
    left, right, top, bottom = ((values(edge) or [0])[:1] for edge in edges)
    centre, radius = values("CenterOfCircularShutter"), values("RadiusOfCircularShutter")[:1]
    vertices = values("VerticesOfThePolygonalShutter")
    shapes = {}
    if left < right and top < bottom:
        shapes["RECTANGULAR"] = dict(zip(edges, (left, right, top, bottom), strict=True))
    if len(centre) == 2 and any(radius):
        shapes["CIRCULAR"] = {"CenterOfCircularShutter": centre, "RadiusOfCircularShutter": radius}
    if len(vertices) >= 6 and len(vertices) % 2 == 0:
        shapes["POLYGONAL"] = {"VerticesOfThePolygonalShutter": vertices}
    return {shape: attributes for shape, attributes in shapes.items() if shape in tags.words("ShutterShape")}


def _within_shutters(tags: Tags, shape: tuple[int, ...]) -> Mask:
    """Shutters that would hide everything are ignored."""
    shutters, shown = shutters_of(tags), np.ones(shape, bool)
    rows, columns = np.ogrid[1 : shape[0] + 1, 1 : shape[1] + 1]
    if rectangle := shutters.get("RECTANGULAR"):
        [left], [right], [top], [bottom] = rectangle.values()
        shown &= (columns >= left) & (columns <= right) & (rows >= top) & (rows <= bottom)
    if circle := shutters.get("CIRCULAR"):
        (row, column), [radius] = circle.values()
        shown &= (rows - row) ** 2 <= radius**2 - (columns - column) ** 2
    if polygon := shutters.get("POLYGONAL"):
        [vertices] = polygon.values()
        corners_px = np.reshape(vertices, (-1, 2))[:, ::-1].astype(np.int32) - 1
        shown &= cv2.fillPoly(np.zeros(shape, np.uint8), [corners_px], 1).astype(bool)
    return shown if shown.any() else ~shown
