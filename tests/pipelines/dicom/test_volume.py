import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipelines.dicom.instance import read_instance
from pipelines.dicom.stack import stacks_of
from pipelines.errors import InputError, UnsuitableError
from pipelines.files import read_ct
from pipelines.images import NO_DATA
from tests.builders import AXIAL, changed, ct_series, enhanced, phantom, write

HU = phantom()


@pytest.fixture
def read(tmp_path):
    def read(images):
        return read_ct(write(images, tmp_path)[0].parent)

    return read


def assert_clean(volume, hu=HU, to_patient=AXIAL):
    """Every voxel lies where it was put in the patient, however the volume is indexed."""
    assert volume.hu.size == hu.size
    indices = np.vstack([np.indices(hu.shape).reshape(3, -1), np.ones(hu.size)])
    found = np.linalg.solve(volume.to_patient, to_patient @ indices)[:3]
    assert np.abs(found - np.rint(found)).max() < 0.1
    assert np.array_equal(volume.hu[tuple(np.rint(found).astype(int))], hu.ravel())
    assert (volume.gaps, volume.cautions) == ((), ())


def stacks_in(images, folder):
    return stacks_of(map(read_instance, write(images, folder)))


def test_a_clean_series(read):
    series = ct_series()
    volume = read(series)
    assert_clean(volume)
    assert (volume.source, volume.slice_mm) == (series[0].SeriesInstanceUID, 2)
    assert (volume.age_years, volume.kvp) == (60, 120)


@settings(max_examples=8)
@given(st.permutations(range(3)), st.tuples(*[st.sampled_from([1, -1])] * 3), st.randoms())
def test_any_storage_order(tmp_path_factory, axes, signs, random):
    hu, to_patient = HU.transpose(axes), AXIAL[:, [*axes, 3]]
    for axis in np.flatnonzero(np.array(signs) < 0):
        hu = np.flip(hu, axis)
        to_patient[:, 3] += to_patient[:, axis] * (hu.shape[axis] - 1)
        to_patient[:, axis] *= -1
    series, folder = ct_series(hu, to_patient, InstanceNumber=None), tmp_path_factory.mktemp("ct")
    random.shuffle(series)
    write(series, folder)
    assert_clean(read_ct(folder))


def test_gantry_tilt_shears_the_grid(read):
    tilted = AXIAL.copy()
    tilted[:3, 1] = [0, np.cos(np.radians(15)), -np.sin(np.radians(15))]
    assert_clean(read(ct_series(HU, tilted, GantryDetectorTilt=15)), HU, tilted)


@pytest.mark.parametrize("parts", [1, 2])
def test_enhanced_multi_frame(read, parts):
    series = ct_series()[::-1]
    series[3] = changed(series[3], RescaleIntercept=-1000)
    series[3].PixelData = (HU[-4] + 1000).tobytes()
    assert_clean(read([enhanced(series[part::parts]) for part in range(parts)]))


@pytest.mark.parametrize(
    "stray",
    [
        {"InstanceNumber": 0},
        {"InstanceNumber": 999},
        {"AcquisitionNumber": 2},
        {"ConvolutionKernel": "BONE"},
        {"ImagePositionPatient": None},
        {"ImagePositionPatient": [40, 0, 111]},
        {"ImagePositionPatient": [-24, -20, 1e300]},
        {"ImageOrientationPatient": [0] * 6},
        {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1]},
        {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"], "ImagePositionPatient": [-24, -20, 111]},
        {"PixelSpacing": [2, 2]},
    ],
    ids=str,
)
def test_a_stray_image_changes_nothing(read, stray):
    series = ct_series()
    intruder = changed(series[5], SOPInstanceUID="1.2.3", PixelData=bytes(HU[0].nbytes), **stray)
    assert_clean(read([intruder, *series]))


@pytest.mark.parametrize("offset_mm", [0, 0.7])
def test_two_phases_are_not_mixed(tmp_path, offset_mm):
    shifted = AXIAL.copy()
    shifted[2, 3] += 6 + offset_mm
    stacks = stacks_in(ct_series() + ct_series(HU, shifted, AcquisitionNumber=2), tmp_path)
    assert [{each.tags.text("AcquisitionNumber") for each in s.slices} for s in stacks] == [{"1"}, {"2"}]


def test_two_unmarked_phases_give_the_first(read):
    later = [changed(each, InstanceNumber=each.InstanceNumber + 20) for each in ct_series(HU + 40)]
    assert_clean(read(later + ct_series()))


def test_passes_that_follow_each_other_are_one_scan(read):
    assert_clean(read([changed(each, AcquisitionNumber=at // 6) for at, each in enumerate(ct_series())]))


def test_both_shoulders_in_one_series_are_two_stacks(tmp_path):
    left = AXIAL.copy()
    left[0, 3] += 250
    stacks = stacks_in(ct_series() + ct_series(HU, left), tmp_path)
    assert sorted((stack.to_patient[0, 3], len(stack.slices)) for stack in stacks) == [(-24, 20), (226, 20)]


def test_rounded_positions_are_even(read):
    thin = AXIAL.copy()
    thin[2, 0] = 0.625
    series = ct_series(HU, thin)
    for image in series:
        image.ImagePositionPatient[2] = round(image.ImagePositionPatient[2], 1)
    assert_clean(read(series), HU, thin)


def test_a_missing_block_is_a_gap_and_stretches_nothing(tmp_path):
    series = ct_series()
    (stack,) = stacks_in(series[:6] + series[11:], tmp_path)
    volume = read_ct(tmp_path)
    (gap,) = volume.gaps
    assert (gap.first_slice, gap.last_slice) == (6, 10)
    assert gap.description == "a gap of 12.0 mm after slice 6 of 15, where 5 slices are missing"
    assert np.flatnonzero(stack.grid.lacking).tolist() == [5]
    assert (volume.hu[6:11] == NO_DATA).all()
    assert np.array_equal(volume.hu[11:], HU[11:])
    assert np.allclose(volume.to_patient, AXIAL)
    assert volume.slice_mm == 2


def test_uneven_spacing_is_interpolated(read):
    heights = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8.5, 10.7, 13, 15.5, 18])
    series = ct_series(np.stack([HU[0] + round(10 * z) for z in heights]), SliceThickness=1)
    volume = read([changed(s, ImagePositionPatient=[0, 0, z]) for s, z in zip(series, heights, strict=True)])
    assert np.abs(volume.hu[:, 20, 30] - HU[0, 20, 30] - 10 * np.arange(19)).max() <= 1
    assert (volume.gaps, volume.slice_mm) == ((), 2.5)
    assert "unevenly" in volume.cautions[0]


def test_a_thick_part_is_a_gap_that_nobody_waits_for(tmp_path):
    series = ct_series()
    (stack,) = stacks_in(series[:11] + [changed(each, SliceThickness=6) for each in series[13::3]], tmp_path)
    volume = read_ct(tmp_path)
    assert [(gap.first_slice, gap.last_slice) for gap in volume.gaps] == [(11, 18)]
    assert (volume.slice_mm, stack.grid.lacking.any()) == (2, False)


@pytest.mark.parametrize("thick", [1, 6, 13])
def test_slices_of_4_mm_and_then_7_mm_are_not_called_missing(read, thick):
    intervals = [4] * 30 + [7] * thick
    series = ct_series(phantom(len(intervals)))
    places = zip(series, np.cumsum(intervals).tolist(), intervals, strict=True)
    volume = read([changed(s, ImagePositionPatient=[0, 0, z], SliceThickness=mm) for s, z, mm in places])
    assert volume.slice_mm == 4
    assert [gap.description for gap in volume.gaps] == [
        f"slices 30 to {30 + thick} of {30 + thick} are up to 7.0 mm apart, and at most 4 mm can be measured"
    ]


def test_an_impossible_pixel_spacing_is_declined_before_decoding(read):
    with pytest.raises(UnsuitableError, match=r"7 × 7 × 2 mm the scan would measure 3\.6 by 3\.6 m"):
        read(ct_series(Rows=512, Columns=512, PixelSpacing=[7, 7]))


def test_rescale_type_us_leaves_it_to_the_values(read):
    assert_clean(read(ct_series(RescaleType="US")))


@pytest.mark.parametrize(
    ("filling_hu", "tag"),
    [(-3024, -2000), (-3024, None), (-1024, 0), (-1024, None), (-1500, None), (0, None)],
)
@pytest.mark.parametrize(("centre", "radius"), [((32, 32), 32), ((32, -30), 75)], ids=["centred", "offset"])
def test_padding_is_never_tissue(read, filling_hu, tag, centre, radius):
    hu = phantom(rows=64, columns=64)
    distance = np.hypot(*(np.indices((64, 64)) - np.reshape(centre, (2, 1, 1))))
    hu[:, distance > radius] = filling_hu
    hu[:, 30, 30] = max(filling_hu, -1024)
    series = ct_series(hu)
    for image in series if tag is not None else ():
        image.add_new("PixelPaddingValue", "SS", tag)
    volume = read(series)
    assert (volume.hu[:, distance > radius + 1] == NO_DATA).all()
    assert np.array_equal(volume.hu[:, distance <= radius], hu[:, distance <= radius])


@pytest.mark.parametrize("axes", [[1, 0, 2, 3], [2, 1, 0, 3]], ids=["coronal", "sagittal"])
def test_filling_round_a_reformat_is_never_tissue(read, axes):
    slices, rows, _ = np.indices(HU.shape)
    beyond = rows > 16 + slices  # where the scan ended, slanting through the reformat
    volume = read(ct_series(np.where(beyond, -1024, HU), AXIAL[:, axes]))
    assert np.array_equal(volume.hu[::-1] == NO_DATA, beyond)


def test_slices_of_nothing_but_filling(read):
    hu = HU.copy()
    hu[:4] = -1024
    assert np.array_equal(read(ct_series(hu)).hu == NO_DATA, hu == -1024)


def test_a_padding_value_written_unsigned(read):
    hu = HU.copy()
    hu[:5, 10:20, 10:20] = -1524
    series = ct_series(hu)
    for image in series:
        image.add_new("PixelPaddingValue", "US", 65536 - 500)
    assert np.array_equal(read(series).hu == NO_DATA, hu == -1524)


@pytest.mark.parametrize(
    "wrong",
    [
        {"RescaleIntercept": None, "RescaleType": "US"},
        {"RescaleIntercept": -2048},
        {"RescaleSlope": 0.01, "RescaleIntercept": 0},
    ],
)
def test_values_that_are_not_hu(read, wrong):
    with pytest.raises(InputError, match="Hounsfield"):
        read(ct_series(**wrong))


@pytest.mark.parametrize(
    ("attributes", "word"),
    [
        ({"ConvolutionKernel": "BONEPLUS"}, "sharp"),
        ({"ImageType": ["DERIVED", "SECONDARY", "MPR"]}, "derived"),
        ({"LossyImageCompression": "01"}, "lossy"),
        ({"SeriesDescription": "MonoE 50keV"}, "spectral"),
    ],
)
def test_cautions(read, attributes, word):
    (caution,) = read(ct_series(**attributes)).cautions
    assert word in caution


def test_a_huge_grid_is_refused_before_it_is_allocated(read):
    with pytest.raises(InputError, match="past the limit"):
        read(ct_series(Rows=60_000, Columns=60_000))


@pytest.mark.parametrize("multi_frame", [False, True])
def test_memory_is_little_more_than_the_volume(tmp_path, multi_frame):
    series = ct_series(np.tile(phantom(1, 256, 256), (100, 1, 1)))
    write([enhanced(series)] if multi_frame else series, tmp_path)
    read_ct(tmp_path)
    tracemalloc.start()
    volume = read_ct(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.8 * volume.hu.nbytes
