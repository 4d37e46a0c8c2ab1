import csv
import os

import numpy as np
import pytest
import SimpleITK as sitk
import trimesh
from PIL import Image

from tests.builders import ct_series, phantom, write
from training.rebuild.folder import build_folder
from training.rebuild.manifest import DataFile, block_means, read_manifest

DATA = os.environ.get("SHOULDER_DATA")


def entry(file, identifier, fingerprint, **cells):
    blank = dict.fromkeys(
        ["collection", "resized_to", "crop", "size", "spacing_mm", "rounding", "sha256"], ""
    )
    return DataFile(file, identifier=identifier, fingerprint=" ".join(map(str, fingerprint)), **blank | cells)


def states(data, downloads, entries):
    return [state for _, state in build_folder(data, downloads, entries)]


def test_a_scan_is_cropped_rounded_and_taken_off_its_table(tmp_path):
    body, table = phantom(20, 80, 80), phantom(20, 80, 80)
    table[:, 77:79] = 100
    write(ct_series(table + 40, series=2), tmp_path / "in/another phase")
    write(ct_series(table), tmp_path / "in/the series")
    wanted = body[4:16, 2:]
    cells = {"crop": "-24 -18 108", "size": "80 78 12", "spacing_mm": "1 1 2", "rounding": "8 128"}
    scan = entry("ct/train/a.nii.gz", "P1", block_means(wanted.clip(-200)), **cells)
    assert states(tmp_path / "data", tmp_path / "in", [scan]) == ["alike"]
    made = sitk.ReadImage(tmp_path / "data" / scan.file)
    hu = sitk.GetArrayFromImage(made)
    assert made.GetOrigin() == (-24, -18, 108)
    assert (hu[:, -3:] == -1024).all()
    assert np.array_equal(hu[wanted > -500], 8 * np.rint(wanted[wanted > -500] / 8))


def test_pictures_and_meshes_are_found_made_and_checked(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (6, 6), np.uint8).repeat(10, 0).repeat(10, 1)
    (tmp_path / "in").mkdir()
    Image.fromarray(pixels).save(tmp_path / "in/a b.PNG")
    trimesh.creation.box([10, 20, 30]).export(tmp_path / "in/FMA1.obj")
    means, cells = block_means(pixels[:30, 30:]), {"resized_to": "120 60", "size": "30 30"}
    entries = [
        entry("radiographs/train/y/right.png", "a_b", means, crop="60 0 120 30", **cells),
        entry("radiographs/train/y/wrong.png", "a_b", means, crop="0 0 60 30", **cells),
        entry("radiographs/train/y/absent.png", "c", means, **cells),
        entry("atlas/box.ply", "right box", [-5, -10, -15, 5, 10, 15]),
        read_manifest()[-1],
    ]
    expected = ["alike", "different", "missing", "alike", "identical"]
    assert states(tmp_path / "data", tmp_path / "in", entries) == expected
    assert states(tmp_path / "data", None, entries) == expected
    with (tmp_path / "data/radiographs/index.csv").open() as index:
        assert next(csv.DictReader(index)) == {"file": "train/y/right.png", "kind": "y", "collection": ""}


def test_every_labelled_image_is_in_the_manifest():
    from training.ct.cases import read_shoulders
    from training.radiograph.examples import LABELS, read_rows

    labelled = {f"radiographs/{row['file']}" for path in LABELS.glob("*.csv") for row in read_rows(path)}
    labelled |= {f"ct/train/{shoulder.case}.nii.gz" for shoulder in read_shoulders()}
    # This figure's article also gave a test image, so training leaves it out.
    left_out = {"radiographs/train/ap/roco_28912_PMC4139139.jpg"}
    assert labelled - {each.file for each in read_manifest()} == left_out


@pytest.mark.skipif(not DATA, reason="SHOULDER_DATA is not set")
def test_the_real_data_are_the_manifests(train):
    ran = train("data", DATA)
    assert (ran.status, ran.out.splitlines()[-1]) == (0, f"{len(read_manifest())} identical")
