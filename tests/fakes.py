"""Stand-ins for the networks, for tests of what surrounds them."""

import os
from dataclasses import dataclass, field, replace

import numpy as np

from pipelines.catalogue import ct
from pipelines.findings import (
    AngleFinding,
    Arm,
    CuffFinding,
    Declined,
    Frame,
    ModelId,
    Muscle,
    Outline,
    Plane,
    Reason,
    Thresholds,
    Tissues,
    Value,
    absent,
)
from pipelines.radiograph.values import RadiographMarks, values_from_marks

MODELS = (ModelId("fake", "0123456789ab"),)
CRASHING_ROWS, RAISING_ROWS = 31, 33
_NUMBERS = {
    **dict(zip(ct.RATIOS, (0.25, 0.125, 0.0, 0.375), strict=True)),
    ct.PREMORBID_AREA: 32.0,
    ct.MEAN_HU: -5.0,
}


def cuff(source, side="R", muscles=4, notch_mm=(0, 0, 110)):
    """A finding with the first so many muscles measured."""
    anterior, superior = np.array([0, -1.0, 0]), np.array([0, 0, 1.0])
    frame = Frame(
        np.array(notch_mm, float), np.array([-1.0 if side == "R" else 1.0, 0, 0]), anterior, superior
    )
    plane = Plane(np.zeros((48, 48), np.float32), 0.5, frame.notch_mm, -anterior, -superior)
    cut, outlines = Reason("scan_edge", "The scan cuts it."), {}
    values = [each for muscle in list(Muscle)[muscles:] for each in absent(_NUMBERS, cut, muscle)]
    for index, muscle in enumerate(list(Muscle)[:muscles]):
        mask, top = np.zeros((48, 48), bool), 10 * index + 2
        mask[top : top + 8, 4:20] = True
        outline = np.array([[4.0, top], [19, top], [19, top + 7], [4, top + 7]])
        tissues = Tissues(mask, mask, ~mask & mask, ~mask & mask)
        outlines[muscle] = Outline(outline, tissues)
        values += [Value(row, number, muscle=muscle) for row, number in _NUMBERS.items()]
    return CuffFinding(
        source=source, side=side, values=tuple(values), models=MODELS, frame=frame, section=plane,
        overview=plane, outlines=outlines, thresholds=Thresholds(), arm=Arm.DOWN,
    )  # fmt: skip


def no_shoulder(source):
    return Declined(
        "ct", source, Reason("no_shoulder", "No scapula was found."), shows_shoulder=False, models=MODELS
    )


@dataclass
class FakeModels:
    """`answers` maps a series UID to its findings. Any other CT shows a right shoulder, and so does any
    radiograph, except that some heights of image make the measuring go wrong."""

    answers: dict = field(default_factory=dict)
    seen: list = field(default_factory=list)
    ids: tuple = MODELS
    notches_mm: tuple = ()

    def find_notches(self, volume):
        self.seen.append(volume)
        return np.array(self.notches_mm)

    def measure_ct(self, volume, thresholds, guidance=None):
        self.seen.append(volume)
        return self.answers.get(volume.source) or [replace(cuff(volume.source), thresholds=thresholds)]

    def measure_radiographs(self, images):
        self.seen += (images := list(images))
        return [_angles(image) for image in images]


def _angles(image):
    rows = len(image.pixels)
    if rows == CRASHING_ROWS:
        os._exit(1)
    if rows == RAISING_ROWS:
        raise ZeroDivisionError("Doe^Jane")
    points = np.array([[30.0, 40], [30, 20], [17, 18], [10, 30]])
    side = image.side or "R"
    csa, index, *_ = values_from_marks(RadiographMarks(points))
    return AngleFinding(
        source=image.source, side=side, side_assumed=not image.side, landmarks_px=points, models=MODELS,
        values=(replace(csa, number=33.0), replace(index, number=0.65)), picture=image.pixels,
    )  # fmt: skip
