"""Labels of a made-up hospital, whose three raters stay 1.5 mm inside each muscle's border.

`python -m tests.training.other_site DATA FOLDER` writes them for the project's CTs.
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
import SimpleITK as sitk
from skimage.measure import find_contours

from pipelines.ct.composition import largest_island
from pipelines.ct.section import PIXEL_MM
from pipelines.findings import Muscle, Plane
from pipelines.tables import table_text
from training.ct.cases import image_path, read_shoulders
from training.ct.painting import outline_mask
from training.fields import smooth_noise
from training.sets.drawings import SECTION_MM
from training.sets.masks import write_segmentation

INSIDE_MM, UNSTEADY_MM = 1.5, 0.5


def plane_of(frame):
    hu = np.zeros(SECTION_MM.shape[:2], np.float32)
    return Plane(hu, PIXEL_MM, frame.to_patient(SECTION_MM[0, 0]), -frame.anterior, -frame.superior)


def drawn_inside(shoulder, rng):
    masks = {}
    for muscle, outline in shoulder.outlines_mm.items():
        depth_mm = PIXEL_MM * cv2.distanceTransform(outline_mask(outline).view(np.uint8), cv2.DIST_L2, 5)
        wobble_mm = UNSTEADY_MM * smooth_noise(rng, depth_mm.shape, 25)
        masks[muscle] = largest_island(depth_mm > np.maximum(INSIDE_MM + wobble_mm, 0))
    return masks


def write_markups(path, markups, system="LPS"):
    """Each markup is a type, a name and (label, LPS point) pairs."""
    signs = [-1, -1, 1] if system == "RAS" else [1, 1, 1]
    entries = [
        {
            "type": kind,
            "name": name,
            "coordinateSystem": system,
            "controlPoints": [
                {"label": label, "position": (point * signs).tolist()} for label, point in points
            ],
        }
        for kind, name, points in markups
    ]
    path.write_text(json.dumps({"markups": entries}))
    return path


def write_curves(path, frame, masks, system="LPS"):
    """With a control point about every 3 mm."""
    markups = []
    for name, mask in masks.items():
        contour = max(find_contours(mask, 0.5), key=len)[:-4:8, ::-1]
        markups.append(("ClosedCurve", name, [("", point) for point in plane_of(frame).to_patient(contour)]))
    return write_markups(path, markups, system)


def write_raters(folder, shoulder, rng):
    """A Slicer segmentation, a NIfTI label map and Slicer curves, by rater."""
    names = {"a": "a.seg.nrrd", "b": "b.nii.gz", "c": "c.mrk.json"}
    folder.mkdir(parents=True)
    write_segmentation(folder / names["a"], plane_of(shoulder.frame), drawn_inside(shoulder, rng))
    masks = drawn_inside(shoulder, rng)
    values = sum(masks.get(muscle, 0) * value for value, muscle in enumerate(Muscle, 1))
    label_map = sitk.GetImageFromArray(values[None].astype(np.uint8))
    label_map.CopyInformation(sitk.ReadImage(folder / names["a"]))
    sitk.WriteImage(label_map, folder / names["b"])
    write_curves(folder / names["c"], shoulder.frame, drawn_inside(shoulder, rng))
    return {rater: f"{folder.name}/{name}" for rater, name in names.items()}


def write_site(data, folder):
    rng, rows = np.random.default_rng(0), []
    for split, shoulders in (("train", read_shoulders()), ("test", read_shoulders(data / "ct/test/labels"))):
        for shoulder in shoulders:
            case = {
                "image": image_path(data / "ct" / split, shoulder.case),
                "patient": shoulder.case,
                "split": split,
            }
            files = write_raters(folder / shoulder.name, shoulder, rng)
            rows += [case | {"labels": file, "rater": rater} for rater, file in files.items()]
    (folder / "labels.csv").write_text(table_text(["image", "labels", "patient", "rater", "split"], rows))


if __name__ == "__main__":
    write_site(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
