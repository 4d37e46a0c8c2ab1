"""The demo shoulder as several patients, with labels in the forms that hospitals have."""

import json
from dataclasses import replace
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from PIL import Image

from pipelines.ct.outlines import premorbid_outlines, read_sections
from pipelines.ct.section import cut_section
from pipelines.files import itk_image
from pipelines.findings import Thresholds
from pipelines.models import Models
from pipelines.tables import table_text
from tests.training.other_site import write_raters
from training.ct.cases import Shoulder, label_of
from training.demo import generate_study
from training.sets.images import open_image
from training.sets.importing import Importer
from training.sets.sections import polygon


def write_list(path, rows):
    path.write_text(table_text(list({column: 0 for row in rows for column in row}), rows))
    return path


def write_via(path, points_by_name):
    entries = {
        name: {
            "filename": name,
            "regions": [
                {"shape_attributes": {"name": "point", "cx": x, "cy": y}} for x, y in points.tolist()
            ],
        }
        for name, points in points_by_name.items()
    }
    path.write_text(json.dumps(entries))
    return path


def write_volume(path, values, to_patient):
    sitk.WriteImage(itk_image(values, to_patient), path)
    return path


def read_lists(*lists, images=None, one_per_patient=False, held_out=0.0):
    faults = []
    return Importer(one_per_patient, faults.append).read(lists, images, held_out), faults


class Phantom:
    def __init__(self, folder):
        self.folder, self.study = folder, folder / "study"
        self.truth = generate_study(self.study)
        self.frame, self.points = self.truth.frame, self.truth.landmarks_px
        self.volume = open_image(self.study).image
        self.radiograph = open_image(self.truth.files[-1]).image
        self.models = Models.load()
        self.plane = cut_section(self.volume, self.frame)
        (probabilities,) = read_sections([self.plane.hu], self.models.ct.outliner)
        self.masks = premorbid_outlines(self.plane.hu, probabilities, Thresholds())
        self.shoulder = Shoulder(
            "", "R", self.frame, {name: polygon(mask) for name, mask in self.masks.items()}
        )
        self.section = folder / "section.json"
        self.section.write_text(json.dumps(label_of(self.shoulder)))

    def write_picture(self, path, number=0):
        """Each number gives another file, of half the size."""
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(((250 - number) * self.radiograph.pixels[::2, ::2]).astype(np.uint8)).save(path)
        return path

    @cached_property
    def scans(self):
        """Three patients with three raters; the last is held out."""
        rng, rows = np.random.default_rng(0), []
        for number, split in enumerate(["train", "train", "test"]):
            image = write_volume(
                self.folder / f"{number}.nrrd", self.volume.hu.clip(-1024) + number, self.volume.to_patient
            )
            row = {"image": image.name, "section": self.section, "patient": f"case-{number}", "split": split}
            files = write_raters(self.folder / f"labels{number}", self.shoulder, rng)
            rows += [
                row | {"labels": file, "rater": rater, "bmi": 20 + number} for rater, file in files.items()
            ]
        cases, faults = read_lists(write_list(self.folder / "scans.csv", rows))
        assert not faults
        return cases

    @cached_property
    def radiographs(self):
        """Four patients in a MURA folder, the last held out. Two raters set the acromion too far out."""
        names = [f"patient0000{number}_study1_negative_image1.png" for number in range(4)]
        for number, name in enumerate(names):
            self.write_picture(
                self.folder / "MURA/train/XR_SHOULDER" / name.replace("_", "/", 1).replace("_i", "/i"), number
            )
        lists = [
            write_via(
                self.folder / f"{rater}.json",
                dict.fromkeys(names, self.points / 2 - [[0], [0], [out], [0]] * np.array([1, 0])),
            )
            for rater, out in (("first", 5), ("second", 7))
        ]
        cases, faults = read_lists(*lists, images=self.folder / "MURA")
        assert not faults
        return [*cases[:-1], replace(cases[-1], held_out=True)]
