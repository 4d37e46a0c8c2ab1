from dataclasses import replace

import highdicom as hd
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.sr.coding import Code
from scipy.spatial.transform import Rotation

from pipelines.ct.alignment import frame_difference
from pipelines.ct.sampling import transform
from pipelines.ct.section import PIXEL_MM, section_pixels
from pipelines.errors import InputError
from pipelines.files import plane_affine
from pipelines.findings import Frame, Muscle
from tests.training.other_site import plane_of, write_curves, write_markups
from tests.training.phantom_site import write_volume
from training.ct.painting import outline_mask
from training.report.ct import dice
from training.sets.drawings import muscle_named
from training.sets.markups import read_frame
from training.sets.masks import write_segmentation
from training.sets.sections import label_shoulder, read_drawings

SS, SC, IS, TM = Muscle


def imported(phantom, *paths, names=()):
    raters = {path.name: read_drawings(path, names) for path in paths}
    return label_shoulder("", phantom.volume, phantom.frame, raters)[paths[0].name]


def least_dice(phantom, shoulder):
    return min(dice(mask, outline_mask(shoulder.outlines_mm[name])) for name, mask in phantom.masks.items())


@pytest.fixture(scope="module")
def on_voxels(phantom):
    """The outlines on the CT's own grid, drawn out to a thickness."""
    indices = np.moveaxis(np.indices(phantom.volume.hu.shape, np.float32)[..., ::2, ::2], 0, -1)
    places = phantom.frame.from_patient(transform(phantom.volume.to_patient, indices))
    section = sum(value * phantom.masks[muscle] for value, muscle in enumerate(Muscle, 1)).astype(np.uint8)
    columns, rows = np.moveaxis(np.rint(section_pixels(places[..., 1:], PIXEL_MM)).astype(int), -1, 0)
    values = section[rows.clip(0, section.shape[0] - 1), columns.clip(0, section.shape[1] - 1)]
    return lambda thickness_mm: values * (np.abs(places[..., 0]) < thickness_mm / 2)


@pytest.mark.parametrize(
    ("name", "thickness_mm"), [("solid.nii.gz", 20), ("solid.nrrd", 20), ("one_slice.nii", 1.6)]
)
def test_a_label_map_on_a_scans_grid(phantom, on_voxels, tmp_path, name, thickness_mm):
    path = write_volume(
        tmp_path / name, on_voxels(thickness_mm), phantom.volume.to_patient @ np.diag([1, 2, 2, 1])
    )
    assert least_dice(phantom, imported(phantom, path)) > 0.93


def test_a_dicom_seg_goes_by_its_segments_names(phantom, on_voxels, tmp_path):
    values = on_voxels(12).repeat(2, axis=1).repeat(2, axis=2)
    used = np.flatnonzero(values.any(axis=(1, 2)))
    tissue = Code("85756007", "SCT", "Tissue")
    labels = ["Teres minor", "ISP", "subscapularis_right", "Supraspinatus muscle"]
    hd.seg.Segmentation(
        [pydicom.dcmread(phantom.truth.files[index], stop_before_pixels=True) for index in used],
        np.array([0, 4, 3, 2, 1], np.uint8)[values[used]],
        "BINARY",
        [hd.seg.SegmentDescription(*segment, tissue, tissue, "MANUAL") for segment in enumerate(labels, 1)],
        hd.UID(), 1, hd.UID(), 1, "maker", "model", "1", "1",
    ).save_as(tmp_path / "seg")  # fmt: skip
    assert least_dice(phantom, imported(phantom, tmp_path / "seg")) > 0.9


def test_a_slicer_segmentation_with_layers(phantom, tmp_path):
    write_segmentation(tmp_path / "flat.nrrd", phantom.plane, {})
    layers = np.stack(
        [phantom.masks[SS] + 3 * phantom.masks[TM], phantom.masks[IS] + 2 * phantom.masks[SC]], axis=-1
    )
    image = sitk.GetImageFromArray(layers[None].astype(np.uint8), isVector=True)
    image.CopyInformation(sitk.ReadImage(tmp_path / "flat.nrrd"))
    for index, segment in enumerate([(SS, 0, 1), (TM, 0, 3), (IS, 1, 1), (SC, 1, 2)]):
        for key, value in zip(("Name", "Layer", "LabelValue"), segment, strict=True):
            image.SetMetaData(f"Segment{index}_{key}", str(value))
    sitk.WriteImage(image, tmp_path / "a.seg.nrrd")
    assert least_dice(phantom, imported(phantom, tmp_path / "a.seg.nrrd")) > 0.98


def test_a_segmentation_that_names_no_layer(phantom, tmp_path):
    def without(*fields):
        write_segmentation(tmp_path / "a.seg.nrrd", phantom.plane, phantom.masks)
        image = sitk.ReadImage(tmp_path / "a.seg.nrrd")
        for key in image.GetMetaDataKeys():
            if key.endswith(fields):
                image.EraseMetaData(key)
        sitk.WriteImage(image, tmp_path / "a.seg.nrrd")
        return tmp_path / "a.seg.nrrd"

    assert least_dice(phantom, imported(phantom, without("_Layer"))) > 0.98
    with pytest.raises(InputError, match="does not give the LabelValue and Layer"):
        read_drawings(without("_Layer", "_LabelValue"))


def test_a_mask_of_one_structure_is_no_muscle_unless_it_is_named(phantom, tmp_path):
    for name in ("trapezius", "infraspinatus"):
        mask = phantom.masks[IS][None].astype(np.uint8)
        write_volume(tmp_path / f"{name}.nii.gz", mask, plane_affine(phantom.plane))
    assert [each.muscle for each in read_drawings(tmp_path)] == [IS]
    with pytest.raises(InputError, match="name that in the muscles column"):
        read_drawings(tmp_path / "trapezius.nii.gz")
    assert [each.muscle for each in read_drawings(tmp_path / "trapezius.nii.gz", ["ISP"])] == [IS]


def test_a_mask_without_geometry_is_refused_with_the_cause(tmp_path):
    with pytest.raises(InputError, match=r"ssp\.nii: The image has no geometry"):
        read_drawings(
            write_volume(tmp_path / "ssp.nii", np.ones((4, 4, 4), np.uint8), np.eye(4)[:, [2, 1, 0, 3]])
        )


@pytest.mark.parametrize("system", ["LPS", "RAS"])
def test_curves_in_a_folder(phantom, tmp_path, system):
    for muscle, mask in phantom.masks.items():
        write_curves(tmp_path / f"{muscle}.mrk.json", phantom.frame, {"CC_1": mask}, system)
    assert least_dice(phantom, imported(phantom, tmp_path)) > 0.96


def moved(frame, along_mm, degrees):
    turn = Rotation.from_rotvec(degrees * frame.superior, degrees=True)
    return Frame(frame.notch_mm + along_mm * frame.lateral, *turn.apply(frame.axes))


def test_the_section_follows_a_raters_own_plane(phantom, tmp_path):
    own = moved(phantom.frame, -3, 5)
    write_segmentation(tmp_path / "a.seg.nrrd", plane_of(own), phantom.masks)
    shoulder = imported(phantom, tmp_path / "a.seg.nrrd")
    assert frame_difference(own, shoulder.frame) == pytest.approx((0, 0), abs=0.01)
    assert shoulder.side == "R"
    with pytest.raises(InputError, match="3 mm and 5° from another rater"):
        imported(phantom, tmp_path / "a.seg.nrrd", phantom.section)


def test_a_drawing_on_another_plane_is_refused(phantom, tmp_path):
    with pytest.raises(InputError, match="from the section through the notch"):
        imported(phantom, write_curves(tmp_path / "a.json", moved(phantom.frame, 0, 60), phantom.masks))


@pytest.mark.parametrize("names", [[SC, SS, IS, TM], [SS, SC, TM, IS], [SS, IS, SC, TM]])
def test_values_in_another_order_are_caught_and_can_be_named(phantom, tmp_path, names):
    path = tmp_path / "a.nrrd"
    write_segmentation(
        path, phantom.plane, {muscle: phantom.masks[name] for muscle, name in zip(Muscle, names, strict=True)}
    )
    with pytest.raises(InputError, match="not where that muscle lies"):
        imported(phantom, path)
    assert least_dice(phantom, imported(phantom, path, names=names)) > 0.98


def test_labels_of_another_image_are_caught(phantom):
    air = replace(phantom.volume, hu=np.full_like(phantom.volume.hu, -1000))
    with pytest.raises(InputError, match="bone or air"):
        label_shoulder("", air, phantom.frame, {"a": read_drawings(phantom.section)})


@pytest.mark.parametrize("mirror", [1, -1])
def test_the_frame_from_points_on_the_scapula(phantom, tmp_path, mirror):
    frame = Frame(*(np.array([phantom.frame.notch_mm, *phantom.frame.axes]) * [mirror, 1, 1]))
    places = {"Notch": (0, 0, 0), "inferior angle": (-70, 6, -110), "trigonum": (-85, 6, 0)}
    places |= {f"groove-{mm}": (-mm, 6 + (mm - 10) / 9, 4) for mm in (30, 10, 50, 20, 40)}
    points = [(name, frame.to_patient(np.array(place))) for name, place in places.items()]
    found = read_frame(write_markups(tmp_path / "f.mrk.json", [("Fiducial", "F", points)], "RAS"))
    assert found.side == frame.side
    assert np.r_[found.axes, [found.notch_mm]] == pytest.approx(np.r_[frame.axes, [frame.notch_mm]], abs=1e-4)


@pytest.mark.parametrize(
    "name",
    [
        "teres major",
        "scapula",
        "infraspinatus + teres minor",
        "Segment_1",
        "this is it.nii",
        "SSP_tendon.nii",
        "supraspinous fossa",
    ],
)
def test_other_names_are_no_muscle(name):
    assert muscle_named(name) is None
