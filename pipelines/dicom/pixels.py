"""Stored pixel values, a frame at a time, so that a multi-frame file is never in memory whole."""

from collections.abc import Generator

import numpy as np
from numpy.typing import NDArray
from pydicom import dcmread
from pydicom.pixels import get_decoder

from pipelines.dicom.codecs import PLUGIN
from pipelines.dicom.instance import Instance
from pipelines.dicom.kinds import TRANSFER_SYNTAXES
from pipelines.dicom.tags import Tags
from pipelines.errors import InputError
from pipelines.findings import Mask
from pipelines.limits import check_size


def stored_frames(instance: Instance) -> Generator[NDArray, None, None]:
    """Use this within `reading`: a damaged file raises whatever its decoder does."""
    syntax = instance.syntax
    if syntax not in TRANSFER_SYNTAXES:
        name = syntax.name if syntax.is_valid else "of this file"
        raise InputError(f"The transfer syntax {name} cannot be decoded.")
    check_size(*instance.shape)
    options = dict(instance.pixel_options)
    plugin = PLUGIN if syntax.is_compressed and options["samples_per_pixel"] == 1 else ""
    with instance.path.open("rb") as file:
        start = instance.pixels_at or 0
        if not syntax.is_little_endian:  # only here does it matter whether the bytes come in pairs
            file.seek(start - 8)
            options["pixel_vr"] = file.read(2).decode()
        file.seek(start)
        source = dcmread(instance.path, force=True) if syntax.is_deflated else file
        for frame, _ in get_decoder(syntax).iter_array(source, decoding_plugin=plugin, **options):
            yield frame


def padding_of(tags: Tags, stored: NDArray) -> Mask | None:
    """Where the stored values are padding, if a tag says so."""
    value = tags.number("PixelPaddingValue")
    if value is None:
        return None
    limit = tags.number("PixelPaddingRangeLimit")
    # Writers mix up US and SS here: casting reads the same bits with the pixels' own sign.
    low, high = np.sort(np.array([value, value if limit is None else limit], np.int64).astype(stored.dtype))
    return (stored >= low) & (stored <= high)
