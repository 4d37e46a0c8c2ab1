import highdicom as hd
import numpy as np
import pytest
import SimpleITK as sitk
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from tests.builders import AXIAL, changed, ct_series, enhanced, phantom
from tests.sr_templates.examples import BOX, cuff, of_kind, partly_measured, results, voxel_labels
from tests.sr_templates.validators import dcmqi, dicom3tools_errors, save

TILTED = AXIAL + np.outer([0, -0.034, 0.259, 0], [0, 1, 0, 0])
GRIDS = {
    "axial": AXIAL,
    "reversed": AXIAL * [-1, 1, 1, 1],
    "tilted": TILTED,
    "coronal, oblong pixels": np.array([[0, 0, 0.7, -24], [2.0, 0, 0, -20], [0, -0.9, 0, 100], [0, 0, 0, 1]]),
}


def expected_volume(shape=(20, 40, 48)):
    volume = np.zeros(shape, np.uint8)
    volume[BOX] = voxel_labels().values
    return volume


def by_source(segmentation, series):
    """The labels as each frame's reference to its source places them. Positions must agree."""
    volume = np.zeros((len(series), segmentation.Rows, segmentation.Columns), np.uint8)
    index_of = {image.SOPInstanceUID: index for index, image in enumerate(series)}
    for groups, frame in zip(
        segmentation.PerFrameFunctionalGroupsSequence, segmentation.pixel_array, strict=True
    ):
        source = groups.DerivationImageSequence[0].SourceImageSequence[0]
        number = source.get("ReferencedFrameNumber")
        index = number - 1 if number else index_of[source.ReferencedSOPInstanceUID]
        assert groups.PlanePositionSequence[0].ImagePositionPatient == series[index].ImagePositionPatient
        assert frame.any()
        volume[index] += frame * np.uint8(groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber)
    return volume


def read_with_dcmqi(segmentation, folder):
    """The patient coordinates of every segment's voxels."""
    [path] = save([segmentation], folder)
    dcmqi("segimage2itkimage", "--inputDICOM", path, "--outputDirectory", folder, "--outputType", "nrrd")
    points = {}
    for file in folder.glob("*.nrrd"):
        image = sitk.ReadImage(file)
        steps = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
        labels = sitk.GetArrayFromImage(image)
        for value in np.unique(labels[labels > 0]):
            points[value] = np.argwhere(labels == value)[:, ::-1] @ steps.T + image.GetOrigin()
    return points


def test_dcmqi_reads_the_section_tissues_pixel_for_pixel(tmp_path):
    finding = cuff()
    points = read_with_dcmqi(results(finding)[1], tmp_path)
    masks = [mask for muscle in finding.outlines.values() for mask in [*vars(muscle.tissues).values()][:4]]
    assert len(points) == len(masks) == 16
    for number, mask in enumerate(masks, start=1):
        assert points[number] == pytest.approx(
            finding.section.to_patient(np.argwhere(mask)[:, ::-1]), abs=1e-3
        )


def test_dcmqi_reads_the_volume_voxel_for_voxel(tmp_path):
    points = read_with_dcmqi(results(cuff())[2], tmp_path)
    assert len(points) == 6
    for number, found in points.items():
        assert found == pytest.approx(
            np.argwhere(expected_volume() == number) @ AXIAL[:3, :3].T + AXIAL[:3, 3]
        )


def test_highdicom_finds_a_muscle_by_its_code_and_source():
    segmentation = hd.seg.Segmentation.from_dataset(results(cuff())[2])
    teres_minor = hd.sr.CodedConcept("51159009", "SCT", "Teres minor muscle")
    numbers = segmentation.get_segment_numbers(segmented_property_type=teres_minor)
    uids = [image.SOPInstanceUID for image in ct_series()[6:12]]
    masks = segmentation.get_pixels_by_source_instance(uids, segment_numbers=numbers)
    assert (masks[..., 0] == (expected_volume()[6:12] == 4)).all()


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("as_frames", [False, True], ids=["classic", "enhanced"])
def test_the_volume_lies_on_the_source_grid(grid, as_frames, tmp_path):
    series = ct_series(phantom(20, 41, 45), GRIDS[grid])
    datasets = results(
        cuff(voxel_labels=voxel_labels(GRIDS[grid])), ct=[enhanced(series)] if as_frames else series
    )
    assert (by_source(datasets[2], series) == expected_volume((20, 41, 45))).all()
    [shared] = datasets[2].SharedFunctionalGroupsSequence
    assert shared.PixelMeasuresSequence[0].PixelSpacing == pytest.approx(series[0].PixelSpacing, abs=1e-5)
    assert shared.PlaneOrientationSequence[0].ImageOrientationPatient == pytest.approx(
        series[0].ImageOrientationPatient, abs=1e-5
    )
    assert dicom3tools_errors(save(datasets[:3], tmp_path)) == []


def test_unevenly_spaced_slices_take_the_nearest_labels():
    series = ct_series()
    series[8].ImagePositionPatient[2] += 0.7
    kept = [*range(10), *range(11, 20, 2)]
    series = [series[index] for index in kept]
    assert (by_source(results(cuff(), ct=series)[2], series) == expected_volume()[kept]).all()


def test_strays_in_the_series_get_no_frames():
    series = ct_series()
    strays = [
        changed(series[8], SOPInstanceUID="1.2.1", ImageOrientationPatient=[1, 0, 0, 0, 0, -1]),
        changed(series[8], SOPInstanceUID="1.2.2", ImagePositionPatient=None),
        changed(series[8], SOPInstanceUID="1.2.3", ImagePositionPatient=[200, -20, 116]),
    ]
    twin = changed(series[8], SOPInstanceUID="1.2.4")
    assert (by_source(results(cuff(), ct=[*strays, *series, twin])[2], series) == expected_volume()).all()


def test_only_the_outline_is_shown_where_the_ratios_would_mislead():
    labels = [segment.SegmentLabel for segment in results(partly_measured())[1].SegmentSequence]
    assert [label for label in labels if "supra" in label] == ["R supraspinatus, premorbid"]
    assert not any("teres" in label for label in labels)


def test_the_tissues_name_their_rule():
    assert "envelope rule" in results(cuff())[1].SegmentSequence[1].SegmentDescription


def test_no_outline_and_no_voxels_give_no_segmentation():
    finding = cuff(outlines={}, voxel_labels=None)
    assert of_kind(results(finding), "segmentation") == []


def test_decimal_commas_in_the_source_lose_no_segmentation():
    series = ct_series()
    for image in series:
        image[0x00280030] = RawDataElement(Tag(0x00280030), "DS", 8, b"1,0\\1,0 ", 0, False, True)
    _, volume = of_kind(results(cuff(), ct=series), "segmentation")
    assert np.array_equal(by_source(volume, series), expected_volume())
