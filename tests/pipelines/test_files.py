import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import ExifTags, Image

from pipelines.errors import InputError
from pipelines.files import read_ct, read_itk_image, read_picture
from pipelines.images import NO_DATA
from tests.builders import AXIAL, phantom

HU = phantom()


def save_scan(path, hu=HU):
    image = sitk.GetImageFromArray(hu)
    image.SetSpacing((1, 1, 2))
    image.SetOrigin(AXIAL[:3, 3])
    sitk.WriteImage(image, path)
    return path


@pytest.mark.parametrize("name", ["ct.nii", "ct.nii.gz", "ct.nrrd", "ct.nhdr"])
def test_scans_are_in_lps(tmp_path, name):
    hu = HU.astype(np.float32)
    hu[3, 20, 20:22] = -3024, np.nan
    volume = read_ct(save_scan(tmp_path / name, hu))
    assert np.allclose(volume.to_patient, AXIAL)
    assert np.array_equal(volume.hu, np.where(hu > -2000, HU, NO_DATA))
    assert volume.slice_mm == 2


def test_a_sheared_nifti_with_a_fourth_axis(tmp_path):
    sheared = AXIAL.copy()
    sheared[2, 1] = 0.25
    ras = np.diag([-1, -1, 1, 1]) @ sheared[:, [2, 1, 0, 3]]
    nibabel.save(nibabel.Nifti1Image(HU.T[..., None], ras), tmp_path / "ct.nii")
    volume = read_ct(tmp_path / "ct.nii")
    assert np.allclose(volume.to_patient, sheared)
    assert np.array_equal(volume.hu, HU)


RAS = np.diag([-1, -1, 1, 1]) @ AXIAL[:, [2, 1, 0, 3]]
TILTED = RAS + np.diag([0, 0.5, 0], 1)
TURNED = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.2), [9, 0, 0]) @ RAS


def nifti(path, qform, sform, pixdim=None, unit="unknown"):
    image = nibabel.Nifti1Image(HU.T, None)
    image.header.set_qform(qform, 0 if qform is None else 1)
    image.header.set_sform(sform, 0 if sform is None else 2)
    image.header.set_xyzt_units(unit)
    if pixdim:
        image.header["pixdim"][1:4] = pixdim
    path.write_bytes(image.to_bytes())
    return path


def scaled(affine, *factors):
    return np.diag([*factors, 1]) @ affine


@pytest.mark.parametrize(
    ("header", "ras"),
    [
        ((RAS, None), RAS),
        ((None, RAS), RAS),
        ((RAS, TILTED), TILTED),
        ((TILTED, TILTED), TILTED),
        ((RAS, TURNED), TURNED),
        ((scaled(RAS, 1e-3, 1e-3, 1e-3), None, None, "meter"), RAS),
    ],
)
def test_a_nifti_whose_statements_agree(tmp_path, header, ras):
    volume = read_ct(nifti(tmp_path / "ct.nii", *header))
    assert np.allclose(volume.to_patient, scaled(ras, -1, -1, 1)[:, [2, 1, 0, 3]], atol=1e-4)


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ((RAS, scaled(RAS, -1, 1, 1)), "qform and sform conflict"),
        ((RAS, scaled(RAS, -1, -1, 1)), "qform and sform conflict"),
        ((RAS, scaled(RAS, 1, 1, 1.25)), "1 × 1 × 2 in its pixdim, and 1 × 1 × 2.5 in its sform"),
        ((None, RAS, (0.85, 0.85, 2)), "two voxel sizes"),
        ((None, np.eye(4), (0.85, 0.85, 1)), "no geometry"),
        ((RAS, None, (1, 1, 0)), "no usable voxel size"),
        ((None, scaled(RAS, 0.1, 0.1, 0.1)), "units must be wrong"),
        ((None, scaled(RAS, 1e-3, 1e-3, 1e-3)), "units must be wrong"),
        ((RAS, RAS, None, "meter"), "units must be wrong"),
    ],
)
def test_a_nifti_with_a_doubtful_geometry_is_refused_with_the_cause(tmp_path, header, cause):
    with pytest.raises(InputError, match=cause):
        read_ct(nifti(tmp_path / "ct.nii", *header))


def nrrd(path, line_end="\n", **changes):
    fields = {"dimension": 3, "sizes": "48 40 20", "space": "left-posterior-superior"}
    fields |= {"space_directions": "(1,0,0) (0,1,0) (0,0,2)", "space_origin": "(-24,-20,100)", **changes}
    lines = ["NRRD0005", "# A comment: 1", "type: short", "endian: little", "encoding: raw"]
    lines += [f"{key.replace('_', ' ')}: {value}" for key, value in fields.items() if value]
    path.write_bytes(line_end.join([*lines, "", ""]).encode() + HU.tobytes())
    return path


FOURTH = {"dimension": 4, "sizes": "48 40 20 1", "space_directions": "(1,0,0) (0,1,0) (0,0,2) none"}


@pytest.mark.parametrize(
    "changes",
    [
        {"line_end": "\r\n"},
        {"spacings": "1 1 2"},
        {"space": "RAS", "space_directions": "(-1,0,0) (0,-1,0) (0,0,2)", "space_origin": "(24, 20, 100)"},
        {
            "space_units": '"cm" "cm" "cm"',
            "space_directions": "(.1,0,0) (0,.1,0) (0,0,.2)",
            "space_origin": "(-2.4,-2,10)",
        },
        FOURTH,
        FOURTH | {"kinds": "space space space time"},
        FOURTH | {"sizes": "1 48 40 20", "space_directions": "none (1,0,0) (0,1,0) (0,0,2)"},
        FOURTH | {"space": "LPST", "space_directions": "(1,0,0,0) (0,1,0,0) (0,0,2,0) (0,0,0,1)"},
    ],
)
def test_one_scan_in_every_kind_of_nrrd(tmp_path, changes):
    volume = read_ct(nrrd(tmp_path / "ct 100%d.nrrd", **changes))
    assert np.allclose(volume.to_patient, AXIAL) and np.array_equal(volume.hu, HU)


@pytest.mark.parametrize("files", ["%d.raw 0 19 1", "\n".join(["LIST", *map("{}.raw".format, range(20))])])
def test_an_nrrd_with_a_file_for_each_slice(tmp_path, files):
    for index, plane in enumerate(HU):
        plane.tofile(tmp_path / f"{index}.raw")
    header = nrrd(tmp_path / "ct.nhdr", data_file=files)
    header.write_bytes(header.read_bytes()[: -HU.nbytes - 1])
    assert np.array_equal(read_ct(header).hu, HU)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"space_directions": None}, "left cannot be told from right"),
        ({"space": "scanner-xyz"}, "left cannot be told from right"),
        ({"spacings": "0.7 0.7 2"}, "two voxel sizes"),
        ({"space_units": '"px" "px" "px"'}, "lengths in 'px'"),
        (FOURTH | {"sizes": "48 40 10 2"}, "48 × 40 × 10 × 2 values, not one"),
    ],
)
def test_a_doubtful_nrrd_is_refused_with_the_cause(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        read_ct(nrrd(tmp_path / "ct.nrrd", **changes))


@pytest.mark.parametrize("name", ["ct.nii.gz", "ct.nrrd"])
def test_a_bare_array_is_refused(tmp_path, name):
    sitk.WriteImage(sitk.GetImageFromArray(HU), tmp_path / name)
    with pytest.raises(InputError, match="no geometry"):
        read_ct(tmp_path / name)


def test_an_image_in_memory_may_have_a_fourth_axis(tmp_path):
    volume = read_itk_image(sitk.JoinSeries([sitk.ReadImage(save_scan(tmp_path / "ct.nii"))]), "image")
    assert np.allclose(volume.to_patient, AXIAL) and np.array_equal(volume.hu, HU)


def test_without_orientation_the_side_is_not_guessed(tmp_path):
    nibabel.save(nibabel.Nifti1Image(HU.T, None), tmp_path / "ct.nii")
    header = b"NRRD0004\ntype: short\ndimension: 3\nsizes: 48 40 20\nendian: little\nencoding: raw\n\n"
    (tmp_path / "ct.nrrd").write_bytes(header + HU.tobytes())
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="left cannot be told from right"):
            read_ct(path)


@pytest.mark.parametrize(
    "values", [HU + 1024, (HU - HU.mean()) / HU.std(), np.clip(HU, -160, 240), (HU > 300).astype(np.uint8)]
)
def test_values_that_are_not_hu(tmp_path, values):
    with pytest.raises(InputError, match="Hounsfield"):
        read_ct(save_scan(tmp_path / "ct.nii", values))


@pytest.mark.parametrize("name", ["ct.nii", "ct.nii.gz", "ct.nrrd"])
@pytest.mark.parametrize("share", [0, 0.001, 0.7])
def test_a_scan_that_is_cut_short(tmp_path, capfd, name, share):
    path = save_scan(tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="cut short"):
        read_ct(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P", "I;16"])
def test_pictures(tmp_path, mode):
    grey = np.arange(256, dtype=np.uint8).reshape(8, 32)
    image = Image.fromarray(grey * np.uint16(16)) if mode == "I;16" else Image.fromarray(grey).convert(mode)
    image.save(tmp_path / "x.png")
    assert np.allclose(read_picture(tmp_path / "x.png").pixels, grey / 255, atol=1e-6)


def test_a_picture_with_oblong_pixels(tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "x.jpg", dpi=(300, 200))
    assert read_picture(tmp_path / "x.jpg").pixel_aspect == 1.5


def test_a_resolution_from_exif(tmp_path):
    exif = Image.Exif()
    exif.update(
        {ExifTags.Base.XResolution: 72, ExifTags.Base.YResolution: 72, ExifTags.Base.ResolutionUnit: 2}
    )
    Image.new("L", (8, 8)).save(tmp_path / "x.jpg", exif=exif)
    assert read_picture(tmp_path / "x.jpg").pixel_aspect == 1


def test_a_picture_past_the_limit(tmp_path):
    Image.new("1", (9000, 9000)).save(tmp_path / "x.png")
    with pytest.raises(InputError, match="past the limit"):
        read_picture(tmp_path / "x.png")
