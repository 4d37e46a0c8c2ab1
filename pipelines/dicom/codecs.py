"""A pydicom decoding plugin for greyscale frames, on imagecodecs.

Its libjpeg-turbo is several times as fast as GDCM, reads 12-bit JPEG, and prints nothing on bad data.
"""

import struct
from contextlib import suppress

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

from pipelines.dicom.kinds import TRANSFER_SYNTAXES

PLUGIN = "shoulder-node"
DECODER_DEPENDENCIES = {
    syntax: ("imagecodecs",) for syntax in map(uid.UID, TRANSFER_SYNTAXES) if syntax.is_compressed
}
_END_OF_IMAGE = b"\xff\xd9"
_JPEG_2000_START = b"\xff\x4f\xff\x51"


def is_available(syntax: str) -> bool:
    return syntax in DECODER_DEPENDENCIES


def decode(frame: bytes, runner: DecodeRunner) -> bytearray:
    """Writable, because pydicom corrects the sign and the unused bits in place."""
    if runner.transfer_syntax == uid.RLELossless:
        size = runner.rows * runner.columns * runner.pixel_dtype.itemsize
        return bytearray(imagecodecs.dicomrle_decode(frame, runner.pixel_dtype, out=size))
    # Given half a frame, libjpeg makes up the rest.
    if _END_OF_IMAGE not in frame[-16:] and not frame.rstrip(b"\0").endswith(_END_OF_IMAGE):
        raise ValueError("the frame is cut short")
    if runner.transfer_syntax in uid.JPEG2000TransferSyntaxes:
        pixels = _decode_jpeg_2000(frame, runner)
    else:
        pixels = _decode_jpeg(frame, runner)
    unused_bits = 8 * runner.pixel_dtype.itemsize - runner.bits_stored
    is_bare = pixels.dtype.kind == "u" and unused_bits > 0 and int(pixels.max()) < 2**runner.bits_stored
    pixels = pixels.astype(runner.pixel_dtype, copy=False)
    if runner.pixel_representation and is_bare:
        # pydicom extends the sign from the stream's precision, which may be more than the bits stored.
        pixels = pixels << unused_bits >> unused_bits
    return bytearray(pixels.data)


def _decode_jpeg_2000(frame: bytes, runner: DecodeRunner) -> NDArray:
    right, bottom, left, top = struct.unpack_from(">4I", frame, frame.index(_JPEG_2000_START) + 8)
    if (bottom - top, right - left) != (runner.rows, runner.columns):
        raise ValueError("the frame is not of the size that the header states")
    return imagecodecs.jpeg2k_decode(frame)


def _decode_jpeg(frame: bytes, runner: DecodeRunner) -> NDArray:
    """Decoding into a given array refuses a frame of another size or depth before anything is allocated."""
    is_ls = runner.transfer_syntax in uid.JPEGLSTransferSyntaxes
    codec = imagecodecs.jpegls_decode if is_ls else imagecodecs.jpeg8_decode
    with suppress(ValueError):
        return codec(frame, out=np.empty((runner.rows, runner.columns), np.uint16))
    return codec(frame, out=np.empty((runner.rows, runner.columns), np.uint8))


for _syntax in DECODER_DEPENDENCIES:
    get_decoder(_syntax).add_plugin(PLUGIN, (__name__, "decode"))
