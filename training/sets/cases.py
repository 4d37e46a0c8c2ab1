"""A set is one JSON file: checked cases, with each rater's labels and the way to each image."""

import itertools
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from pipelines.errors import InputError
from pipelines.findings import Frame, Kind, Points, Side, View
from pipelines.images import Radiograph, Volume
from pipelines.tables import read_json
from training.ct.cases import Shoulder, label_of, shoulder_of
from training.sets.images import open_image

FORMAT = 1
_MARK = "shoulder_set"


@dataclass(frozen=True, eq=False)
class Case:
    """A shoulder on CT, with `shoulders` on one section, or a radiograph. Labels are by rater.

    `stated` has the numbers that each rater gave, by their columns in the cohort table. They may be all
    that a case has, and then `side` says which shoulder they are of. The report gives each `group` a row of
    its own. `pixel_mm` takes the place of a radiograph's own spacing.
    """

    kind: Kind
    name: str
    patient: str
    image: Path
    fingerprint: str
    series: str = ""
    bmi: float | None = None
    held_out: bool = False
    view: View | None = None
    shoulders: Mapping[str, Shoulder] = field(default_factory=dict)
    landmarks_px: Mapping[str, Points] = field(default_factory=dict)
    side: Side | None = None
    stated: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    group: str = ""
    pixel_mm: float | None = None

    @property
    def shoulder(self) -> Shoulder:
        """The first rater's."""
        return next(iter(self.shoulders.values()))

    @property
    def frame(self) -> Frame:
        return self.shoulder.frame

    @property
    def outlined(self) -> list[Shoulder]:
        return [each for each in self.shoulders.values() if each.outlines_mm]

    @property
    def rim_mm(self) -> Points | None:
        """The mean of the raters' glenoid rims."""
        rims = [each.rim_mm for each in self.shoulders.values() if each.rim_mm is not None]
        return np.mean(rims, axis=0) if rims else None

    def read_volume(self) -> Volume:
        image = self._read()
        assert isinstance(image, Volume)
        return image

    def read_radiograph(self) -> Radiograph:
        image = self._read()
        assert isinstance(image, Radiograph)
        return replace(image, column_mm=self.pixel_mm) if self.pixel_mm else image

    def _read(self) -> Volume | Radiograph:
        try:
            opened = open_image(self.image, self.series)
        except InputError as error:
            raise InputError(f"{self.image}: {error}") from error
        if opened.fingerprint != self.fingerprint:
            raise InputError(f"{self.image} has changed since it was imported. Import the labels again.")
        return opened.image


def by_image(cases: Sequence[Case]) -> list[list[Case]]:
    """A CT's two shoulders together, so that it is read once."""
    groups = itertools.groupby(cases, lambda case: case.fingerprint if case.kind == "ct" else case)
    return [list(group) for _, group in groups]


def check_target(path: Path) -> None:
    """Only an earlier set may be overwritten."""
    if path.exists():
        with path.open("rb") as file:
            if _MARK.encode() not in file.read(32):
                raise InputError(f"{path} exists and is not a set. Name another file.")


def save_set(path: Path, cases: Sequence[Case]) -> None:
    """Images are named from the set's own folder, so that both can move together."""
    entries = [
        vars(case)
        | {
            "image": os.path.relpath(case.image.resolve(), path.resolve().parent),
            "shoulders": {rater: label_of(shoulder) for rater, shoulder in case.shoulders.items()},
            "landmarks_px": {rater: points.tolist() for rater, points in case.landmarks_px.items()},
        }
        for case in cases
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    write_private(path, json.dumps({_MARK: FORMAT, "cases": entries}) + "\n")


def write_private(path: Path, text: str) -> None:
    """A new file is for its owner alone, because it names patients."""
    path.touch(0o600)
    path.write_text(text, "utf-8", "xmlcharrefreplace")


def load_set(path: Path) -> list[Case]:
    try:
        document = read_json(path)
        if (version := document[_MARK]) != FORMAT:
            raise InputError(f"{path} has format {version}; this release reads format {FORMAT}.")
        return [_case(entry, path.resolve().parent) for entry in document["cases"]]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is not a set. Make one with: shoulder-train import") from error


def _case(entry: dict[str, Any], folder: Path) -> Case:
    entry["image"] = (folder / entry["image"]).resolve()
    entry["shoulders"] = {rater: shoulder_of(label) for rater, label in entry["shoulders"].items()}
    entry["landmarks_px"] = {rater: np.array(points) for rater, points in entry["landmarks_px"].items()}
    return Case(**entry)
