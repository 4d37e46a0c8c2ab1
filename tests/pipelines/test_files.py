import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import ExifTags, Image

from pipelines.errors import InputError
from pipelines.files import read_ct, read_picture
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
