import numpy as np
import pytest

from pipelines.dicom.instance import read_instance
from pipelines.dicom.radiograph import read_radiograph
from tests.builders import item, radiograph, write

SHOWN = np.linspace(0, 1, 60 * 50).reshape(60, 50)
WINDOW = {"WindowCenter": [2048, 100], "WindowWidth": [4096, 50]}


@pytest.fixture
def read(tmp_path):
    return lambda *pixels, **tags: read_radiograph(
        read_instance(*write([radiograph(*pixels, **tags)], tmp_path))
    )


def stored(values, dtype=np.uint16):
    return np.rint(values).astype(dtype)


def table(values, first=0, bits=12):
    lut = item()
    lut.add_new("LUTDescriptor", "US", [len(values), first, bits])
    lut.add_new("LUTData", "OW", stored(values).tobytes())
    return [lut]


RAMP = np.arange(4096)
SQUARES = RAMP**2 / 4095
ENCODINGS = {
    "8 bits": (stored(255 * SHOWN, np.uint8), {}),
    "16 bits": (stored(65535 * SHOWN), {}),
    "signed": (stored(4000 * SHOWN - 2000, np.int16), {}),
    "window": (stored(4095 * SHOWN), WINDOW),
    "monochrome1": (stored(4095 * (1 - SHOWN)), {"PhotometricInterpretation": "MONOCHROME1", **WINDOW}),
    "inverse": (stored(4095 * (1 - SHOWN)), {"PresentationLUTShape": "INVERSE"}),
    "both, which invert once": (
        stored(4095 * (1 - SHOWN)),
        {"PhotometricInterpretation": "MONOCHROME1", "PresentationLUTShape": "INVERSE"},
    ),
    "rescale": (stored(2047 * SHOWN + 100), {"RescaleSlope": 2, "RescaleIntercept": -200, **WINDOW}),
    "voi table": (stored(4095 * np.sqrt(SHOWN)), {"VOILUTSequence": table(SQUARES), **WINDOW}),
    "modality table": (stored(4095 * np.sqrt(SHOWN)), {"ModalityLUTSequence": table(SQUARES), **WINDOW}),
    "broken voi table": (stored(4095 * SHOWN), {"VOILUTSequence": [item()], **WINDOW}),
    "window of an 8-bit copy": (stored(4095 * SHOWN), {"WindowCenter": 128, "WindowWidth": 256}),
    "window of a 16-bit copy": (stored(4095 * SHOWN), {"WindowCenter": 32768, "WindowWidth": 65536}),
    "window that whitens a twentieth": (stored(4095 * SHOWN), {"WindowCenter": 1945, "WindowWidth": 3890}),
    "window that blackens a third": (stored(4095 * SHOWN), {"WindowCenter": 2730, "WindowWidth": 2730}),
    "steep sigmoid": (
        stored(4095 * SHOWN),
        {"WindowCenter": 1000, "WindowWidth": 500, "VOILUTFunction": "SIGMOID"},
    ),
    "voi table that whitens half": (stored(4095 * SHOWN), {"VOILUTSequence": table(2 * RAMP.clip(0, 2047))}),
    "voi table that is too short": (stored(4095 * SHOWN), {"VOILUTSequence": table(2 * RAMP[:2048])}),
    "voi table with a grey plateau": (
        stored(4095 * SHOWN),
        {"VOILUTSequence": table(RAMP - (RAMP - 2000).clip(0, 300))},
    ),
    "saturating modality table": (stored(4095 * SHOWN), {"ModalityLUTSequence": table(RAMP.clip(0, 2000))}),
    "no width": (stored(4095 * SHOWN), {"WindowCenter": 0, "WindowWidth": 0}),
    "linear, for processing": (
        stored(60000 * np.exp(-4 * SHOWN)),
        {"PresentationIntentType": "FOR PROCESSING", "PixelIntensityRelationship": "LIN"},
    ),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_every_encoding_shows_the_same_picture(read, name):
    pixels, tags = ENCODINGS[name]
    image = read(pixels, **tags)
    assert image.pixels.dtype == np.float32
    assert np.abs(image.pixels - SHOWN).max() < 0.01


def test_a_window_that_hides_nothing_is_honoured(read):
    pixels = read(stored(4095 * SHOWN), WindowCenter=2048, WindowWidth=8192).pixels
    assert np.abs(pixels - (SHOWN / 2 + 0.25)).max() < 0.01


def test_burnt_in_text_takes_none_of_the_contrast(read):
    pixels = stored(4095 * SHOWN)
    pixels[20:23, :20] = 65535
    assert np.abs(read(pixels).pixels - SHOWN)[23:].max() < 0.01


@pytest.mark.parametrize(
    "shutter",
    [
        {
            "ShutterShape": "RECTANGULAR",
            "ShutterLeftVerticalEdge": 11,
            "ShutterRightVerticalEdge": 31,
            "ShutterUpperHorizontalEdge": 31,
            "ShutterLowerHorizontalEdge": 51,
        },
        {"ShutterShape": "CIRCULAR", "CenterOfCircularShutter": [41, 21], "RadiusOfCircularShutter": 10},
        {"ShutterShape": "POLYGONAL", "VerticesOfThePolygonalShutter": [31, 21, 41, 31, 51, 21, 41, 11]},
    ],
    ids=lambda shutter: shutter["ShutterShape"],
)
def test_shutters_hide_what_lies_outside(read, shutter):
    rows, columns = np.nonzero(read(**shutter, **WINDOW).pixels)
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (30, 50, 10, 30)


@pytest.mark.parametrize(
    ("tags", "aspect", "column_mm", "calibrated"),
    [
        ({"ImagerPixelSpacing": [0.3, 0.2]}, 1.5, 0.2, False),
        ({"PixelSpacing": [0.2, 0.2]}, 1, 0.2, False),
        ({"PixelSpacing": [0.18, 0.18]}, 1, 0.18, True),
        ({"PixelSpacing": [0.2, 0.2], "PixelSpacingCalibrationType": "FIDUCIAL"}, 1, 0.2, True),
        ({"PixelSpacing": [0.14, 0.14], "ImagerPixelSpacing": [0.143, 0.143]}, 1, 0.143, False),
        ({"PixelSpacing": [0.139, 0.139], "ImagerPixelSpacing": [0.14, 0.14]}, 1, 0.139, False),
        ({"PixelSpacing": [0.14, 0.14], "ImagerPixelSpacing": [0.148, 0.148]}, 1, 0.148, False),
        ({"PixelSpacing": [0.13, 0.13], "ImagerPixelSpacing": [0.125, 0.125]}, 1, 0.125, False),
        ({"PixelSpacing": [0.200001, 0.200001]}, 1, 0.200001, False),
        ({"PixelSpacing": [0.13, 0.13], "ImagerPixelSpacing": [0.143, 0.143]}, 1, 0.13, True),
        ({"PixelSpacing": [0, 0]}, 1, 0.2, False),
        ({"ImagerPixelSpacing": None}, 1, None, False),
        ({"ImagerPixelSpacing": None, "PixelAspectRatio": [4, 5]}, 0.8, None, False),
        ({"ImagerPixelSpacing": None, "PixelSpacing": [1, 1], "PixelAspectRatio": [4, 5]}, 1, 1, False),
    ],
)
def test_pixel_size(read, tags, aspect, column_mm, calibrated):
    image = read(**tags)
    assert (image.pixel_aspect, image.column_mm, image.calibrated) == (
        pytest.approx(aspect),
        column_mm,
        calibrated,
    )


@pytest.mark.parametrize(
    ("tags", "side"),
    [
        ({}, None),
        ({"ImageLaterality": "L"}, "L"),
        ({"Laterality": "R"}, "R"),
        ({"ImageLaterality": "U", "Laterality": "R"}, "R"),
        ({"ImageLaterality": "B", "Laterality": "R"}, None),
        ({"AnatomicRegionSequence": [item(AnatomicRegionModifierSequence=[item(CodeValue="7771000")])]}, "L"),
    ],
)
def test_side(read, tags, side):
    image = read(**tags)
    assert (image.side, image.cautions) == (side, ())


def test_tags_that_disagree_give_no_side(read):
    image = read(ImageLaterality="L", Laterality="R")
    assert image.side is None
    assert "both the left and the right" in image.cautions[0]


@pytest.mark.parametrize(
    ("orientation", "mirrored"),
    [
        (["L", "F"], False),
        (["LP", "F"], False),
        (["R", "H"], False),
        (["F", "R"], False),
        (["A", "F"], False),
        (["R", ""], False),
        ("", False),
        (["R", "F"], True),
        (["AR", "FP"], True),
        (["L", "H"], True),
        (["H", "R"], True),
    ],
)
def test_patient_orientation_shows_a_mirrored_image(read, orientation, mirrored):
    assert read(PatientOrientation=orientation).mirrored == mirrored
