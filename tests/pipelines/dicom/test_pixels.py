import shutil
import subprocess
from io import BytesIO

import imagecodecs
import jpeg_ls
import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate

from pipelines.dicom import instance
from pipelines.dicom.instance import read_instance
from pipelines.dicom.pixels import stored_frames
from pipelines.errors import InputError
from pipelines.reading import reading
from tests.builders import changed, ct_series, enhanced, phantom, radiograph, write

SIGNED = phantom(1)[0]
UNSIGNED = (SIGNED + 1024).astype(np.uint16)
IMAGES = {
    "signed": (SIGNED, {}),
    "13 bits signed": (SIGNED, {"BitsStored": 13, "HighBit": 12}),
    "12 bits": (UNSIGNED, {"BitsStored": 12, "HighBit": 11}),
    "8 bits": ((UNSIGNED // 8).astype(np.uint8), {}),
}


def decoded(path):
    with reading("The image"):
        return np.stack(list(stored_frames(read_instance(path))))


def encapsulated(pixels, frame, syntax, **attributes):
    image = radiograph(pixels, **attributes)
    image.file_meta.TransferSyntaxUID = syntax
    image.add_new("PixelData", "OB", encapsulate([frame]))
    return image


def dcmtk(command, path):
    if not shutil.which(command.split()[0]):
        pytest.skip("dcmtk is not installed")
    subprocess.run([*command.split(), path, path.with_suffix(".out")], check=True)
    return path.with_suffix(".out")


@pytest.mark.parametrize("name", IMAGES)
@pytest.mark.parametrize(
    "command",
    [
        "dcmconv +ti",
        "dcmconv +tb",
        "dcmconv +td",
        "dcmconv +ti -F",
        "dcmconv +te -F",
        "dcmcjpeg +e1 +fs 1",
        "dcmcjpeg +el",
        "dcmcjpls",
        "dcmcjpls +pr",
        "dcmcrle",
    ],
)
def test_what_dcmtk_writes(tmp_path, command, name):
    pixels, attributes = IMAGES[name]
    (path,) = write([radiograph(pixels, **attributes)], tmp_path)
    assert np.array_equal(decoded(dcmtk(command, path))[0], pixels)


@pytest.mark.parametrize(
    ("command", "name"),
    [("dcmcjpeg +ee", "12 bits"), ("dcmcjpeg +eb", "8 bits"), ("dcmcjpls +en", "12 bits")],
)
def test_lossy_syntaxes(tmp_path, command, name):
    pixels, attributes = IMAGES[name]
    path = dcmtk(command, write([radiograph(pixels, **attributes)], tmp_path)[0])
    assert np.corrcoef(decoded(path).ravel(), pixels.ravel())[0, 1] > 0.99
    assert read_instance(path).is_lossy


@pytest.mark.parametrize("command", ["dcmcjpeg +e1 -ot +fs 1", "dcmcrle", "dcmconv +td"])
def test_compressed_multi_frame(tmp_path, command):
    (path,) = write([enhanced(ct_series())], tmp_path)
    assert np.array_equal(decoded(dcmtk(command, path)), phantom() + 1024)


@pytest.mark.parametrize("name", IMAGES)
@pytest.mark.parametrize("syntax", [uid.JPEG2000Lossless, uid.HTJ2KLossless])
def test_jpeg_2000(tmp_path, syntax, name):
    pixels, attributes = IMAGES[name]
    encode = imagecodecs.htj2k_encode if syntax == uid.HTJ2KLossless else imagecodecs.jpeg2k_encode
    (path,) = write([encapsulated(pixels, encode(pixels, reversible=True), syntax, **attributes)], tmp_path)
    assert np.array_equal(decoded(path)[0], pixels)


def pillow_jpeg_2000(pixels):
    stream = BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG2000", no_jp2=True)
    return stream.getvalue()


ENCODERS = [
    (uid.JPEGLSLossless, lambda raw, bits: imagecodecs.jpegls_encode(raw)),
    (uid.JPEGLSLossless, lambda raw, bits: bytes(jpeg_ls.encode_array(raw))),
    (uid.JPEGLosslessSV1, lambda raw, bits: imagecodecs.jpeg8_encode(raw, lossless=True, bitspersample=bits)),
    (uid.JPEG2000Lossless, lambda raw, bits: imagecodecs.jpeg2k_encode(raw, bitspersample=bits)),
    (uid.JPEG2000Lossless, lambda raw, bits: pillow_jpeg_2000(raw)),
    (uid.HTJ2KLossless, lambda raw, bits: imagecodecs.htj2k_encode(raw, reversible=True)),
]


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("bits", [8, 10, 12, 13, 15, 16])
def test_every_syntax_sign_and_depth(tmp_path, bits, signed):
    """The encoders here know no sign, and are given the stored bits alone, as many scanners give them."""
    ramp = np.linspace(0, 2**bits - 1, 40 * 48).reshape(40, 48).astype(int)
    size = 1 if bits == 8 else 2
    pixels = (ramp - signed * 2 ** (bits - 1)).astype(f"{'i' if signed else 'u'}{size}")
    raw = (pixels.astype(int) % 2**bits).astype(f"u{size}")
    depth = {"BitsStored": bits, "HighBit": bits - 1}
    images = [encapsulated(pixels, encode(raw, bits), syntax, **depth) for syntax, encode in ENCODERS]
    for syntax in (uid.JPEGLSLossless, uid.RLELossless):
        images.append(radiograph(pixels, **depth))
        images[-1].compress(syntax)
    for path in write(images, tmp_path):
        assert np.array_equal(decoded(path)[0], pixels), path.name


@pytest.mark.parametrize(
    ("encode", "syntax"),
    [
        (
            lambda pixels: imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=16),
            uid.JPEGLosslessSV1,
        ),
        (imagecodecs.jpegls_encode, uid.JPEGLSLossless),
        (imagecodecs.jpeg2k_encode, uid.JPEG2000Lossless),
    ],
)
def test_a_frame_that_is_cut_short_or_of_another_size(tmp_path, capfd, encode, syntax):
    frames = [encode(UNSIGNED), encode(UNSIGNED)[:900], encode(np.zeros((48, 40), np.uint16))]
    whole, *damaged = write([encapsulated(UNSIGNED, frame, syntax) for frame in frames], tmp_path)
    assert np.array_equal(decoded(whole)[0], UNSIGNED)
    for path in damaged:
        with pytest.raises(InputError, match="damaged"):
            decoded(path)
    assert capfd.readouterr() == ("", "")


def test_a_file_cut_off_anywhere(tmp_path):
    (path,) = write([radiograph()], tmp_path)
    whole = path.read_bytes()
    for length in [*range(0, 900, 13), len(whole) - 2]:
        path.write_bytes(whole[:length])
        with pytest.raises(InputError):
            decoded(path)


def test_a_syntax_that_is_not_decoded_is_named(tmp_path):
    (path,) = write([encapsulated(UNSIGNED, b"1234", uid.MPEG2MPML)], tmp_path)
    with pytest.raises(InputError, match="MPEG2"):
        decoded(path)


def test_inflation_has_a_limit(tmp_path, monkeypatch):
    image = changed(radiograph(np.zeros((500, 500), np.uint16)))
    image.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    (path,) = write([image], tmp_path)
    monkeypatch.setattr(instance, "MAX_INFLATED_BYTES", 100_000)
    with pytest.raises(InputError, match="inflates past"):
        read_instance(path)


def test_a_scanners_jpeg_lossless_matches_dcmtk(data_dir, tmp_path):
    path = shutil.copyfile(data_dir / "ct/test/ricord_a/001.dcm", tmp_path / "slice.dcm")
    assert np.array_equal(decoded(path)[0], dcmread(dcmtk("dcmdjpeg", path)).pixel_array)


def test_signed_13_bit_jpeg_ls_from_a_scanner(data_dir):
    packed, plain = (
        data_dir / "faults" / f"{name}.dcm" for name in ("signed-13-bit-jpeg-ls", "rescale-type-us")
    )
    hu = [decoded(path) + float(dcmread(path).RescaleIntercept) for path in (packed, plain)]
    assert np.array_equal(*hu)
