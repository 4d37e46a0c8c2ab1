"""The inputs, made from the real test images."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
from pydicom import Dataset, dcmread
from pydicom.encaps import encapsulate
from pydicom.uid import ExplicitVRLittleEndian, JPEG2000Lossless, generate_uid

from pipelines.files import read_ct
from tests.builders import ct_series, radiograph, write
from training.ct.cases import read_shoulders
from training.ct.evaluation.rescans import cropped, regridded


@dataclass
class Inputs:
    """What several parts share is made when the first of them asks. `folder` is theirs to write in."""

    data: Path
    folder: Path

    @cached_property
    def clinical(self) -> list[Dataset]:
        """One shoulder of the chest, resampled to 400 slices of 512²."""
        [shoulder] = [
            each for each in read_shoulders(self.data / "ct/test/labels") if each.name == "ricord_a_R"
        ]
        field = cropped(read_ct(self.data / "ct/test/ricord_a"), shoulder.frame, 220)
        fine = regridded(field, (np.array(field.hu.shape) - 1) * field.spacing_mm / [400.5, 512.5, 512.5])
        return ct_series(np.maximum(fine.hu, -1024), fine.to_patient)

    @cached_property
    def series(self) -> Path:
        """A folder with those slices."""
        return as_new_study(self.clinical, self.folder)[0].parent

    @cached_property
    def radiograph(self) -> Path:
        return as_new_study(large_radiograph(self.data), self.folder)[0]


def chest(data: Path) -> list[Dataset]:
    """Two shoulders in 144 slices."""
    images = [dcmread(path) for path in sorted((data / "ct/test/ricord_a").glob("*.dcm"))]
    for image in images:
        if image.file_meta.TransferSyntaxUID.is_compressed:
            image.decompress(generate_instance_uid=False)
        image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    return images


def whole_body(data: Path) -> list[Dataset]:
    """4,000 slices 0.5 mm apart: that chest, with its end slices repeated above and below it."""
    volume = read_ct(data / "ct/test/ricord_a")
    step = 0.5 / volume.spacing_mm[0]
    nearest = np.rint(step * np.arange(-3000, 1000)).clip(0, len(volume.hu) - 1).astype(int)
    return ct_series(
        [np.maximum(volume.hu[index], -1024) for index in nearest], volume.to_patient * [step, 1, 1, 1]
    )


def compressed(images: Iterable[Dataset]) -> list[Dataset]:
    copies = deepcopy(list(images))
    for image in copies:
        frame = imagecodecs.jpeg2k_encode(image.pixel_array, codecformat="j2k", reversible=True)
        image.add_new("PixelData", "OB", encapsulate([frame]))
        image.file_meta.TransferSyntaxUID = JPEG2000Lossless
    return copies


def large_radiograph(data: Path) -> list[Dataset]:
    picture = cv2.imread(str(data / "radiographs/test/ap/commons_normal-shoulder-grashey.jpg"), 0)
    side = min(picture.shape)
    return [radiograph(cv2.resize(16 * picture[:side, :side].astype(np.uint16), (3000, 3000)))]


def as_new_study(images: Iterable[Dataset], folder: Path) -> list[Path]:
    """Files that neither the node nor Orthanc has seen."""
    study, series, images = generate_uid(), generate_uid(), list(images)
    for image in images:
        image.StudyInstanceUID, image.SeriesInstanceUID, image.SOPInstanceUID = study, series, generate_uid()
    return write(images, folder / study)
