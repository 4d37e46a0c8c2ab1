import pytest

from pipelines.dicom.reconstruction import reconstruction_of
from pipelines.dicom.tags import Tags
from tests.builders import item


def made(**attributes):
    return reconstruction_of(Tags(item(**attributes)))


@pytest.mark.parametrize(
    "kernel", ["BONE", "LUNG", "B60f", "Br59", ["I70f", "3"], "U90u", "YC", "D", "FC30", "FC52"]
)
def test_sharp_kernels(kernel):
    assert made(ConvolutionKernel=kernel).sharp


@pytest.mark.parametrize("kernel", ["STANDARD", "SOFT", "B31s", "Br40", ["I30f", "3"], "B", "FC08", "FC18"])
def test_soft_kernels_whatever_the_description(kernel):
    assert not made(ConvolutionKernel=kernel, SeriesDescription="Shoulder bone protocol").sharp


@pytest.mark.parametrize(
    "attributes",
    [
        {"ImageType": ["DERIVED", "SECONDARY", "REFORMATTED", "MIP"]},
        {"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "MAT_SPECIFIC"]},
        {"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "EFF_ATOMIC_NUM"]},
        {"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "MAT_REMOVED"], "SeriesDescription": "Calcium removed"},
        {"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "MAT_MODIFIED"]},
        {"SeriesDescription": "Iodine (Water)"},
        {"SeriesDescription": "cor_MIP 5mm"},
        {"RescaleType": "MGML"},
        {"SamplesPerPixel": 3},
        {"BitsAllocated": 8},
    ],
    ids=str,
)
def test_not_ordinary_hu(attributes):
    assert "Hounsfield" in made(**attributes).not_hu


@pytest.mark.parametrize("description", ["", "VNC 1.0 Qr40", "Iodine removed"])
def test_virtual_non_contrast_is_measured_as_spectral(description):
    series = made(ImageType=["DERIVED", "PRIMARY", "AXIAL", "MAT_REMOVED"], SeriesDescription=description)
    assert series.spectral and series.not_hu is None


@pytest.mark.parametrize(
    "attributes",
    [
        {"RescaleType": "US"},
        {"RescaleType": "Hounsfield Unit"},
        {"SeriesDescription": "Chest with iodine"},
        {"SeriesDescription": "SEMIPRONE"},
    ],
)
def test_ordinary_hu(attributes):
    assert made(**attributes).not_hu is None
