import shutil
import subprocess

import imagecodecs
import numpy as np
import pytest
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
