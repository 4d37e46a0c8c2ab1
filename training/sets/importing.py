"""Turns lists of labels into checked cases, and reports the fault of each bad one."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from pipelines.errors import InputError
from pipelines.findings import CuffFinding, Declined, Frame, Points, Thresholds
from pipelines.images import Radiograph, Volume
from pipelines.models import Models
from training.sets.cases import Case
from training.sets.drawings import Drawing
from training.sets.images import open_image
from training.sets.lists import LabelRow, read_list, same_patient
from training.sets.markups import read_frame
from training.sets.radiographs import check_points, check_upright
from training.sets.reviews import read_reviews
from training.sets.sections import label_shoulder, lies_at, read_drawings
from training.sets.splits import set_aside
from training.sets.stated import stated_values
from training.sets.via import read_via


def _agreed(column: str, values: Iterable[Any]) -> Any:
    given = list(dict.fromkeys(value for value in values if value))
    if len(given) > 1:
        raise InputError(f"The image’s rows differ in {column}: {given[0]} and {given[1]}.")
    return given[0] if given else None


def _drawings(entry: LabelRow) -> Sequence[Drawing]:
    if labels := entry.path("labels"):
        return read_drawings(labels, entry.muscles)
    if not entry.frame:
        raise InputError("A row of the CT names no labels.")
    return entry.drawings


def _by_rater(rows: Sequence[tuple[LabelRow, Sequence[Drawing]]], frame: Frame) -> dict[str, list[Drawing]]:
    raters: dict[str, list[Drawing]] = defaultdict(list)
    for entry, drawings in rows:
        near = [each for each in drawings if lies_at([each], frame)]
        if {each.muscle for each in raters[entry.rater]} & {each.muscle for each in near}:
            raise InputError(f"A muscle has two labels by {entry.rater}. Name each row’s rater.")
        raters[entry.rater] += near
    return raters


def _with_stated(scan: Case, outlined: Sequence[Case], entries: Sequence[LabelRow]) -> list[Case]:
    if not all(entry.word("side") for entry in entries):
        raise InputError("A row of the CT states a value, and no side.")
    by_side = {case.frame.side: case for case in outlined}
    for side in dict.fromkeys(entry.word("side") for entry in entries):
        stated = stated_values([entry for entry in entries if entry.word("side") == side], "ct")
        case = by_side.get(side) or replace(scan, name=f"{scan.name} {side}")
        by_side[side] = replace(case, side=side, stated=stated)
    return list(by_side.values())


class Importer:
    """`report` gets a line for each bad case, as soon as it is found."""

    def __init__(self, one_per_patient: bool, report: Callable[[str], None]) -> None:
        self.faults = 0
        self._one_per_patient, self._report = one_per_patient, report
        self._via = cache(read_via)
        self._splits: dict[str, str] = {}
        self._with_nodes_marks: set[str] = set()
        self._owners: dict[str, tuple[Path, str]] = {}

    @cached_property
    def _models(self) -> Models:
        return Models.load()

    @contextmanager
    def _checking(self, entry: LabelRow) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            self.faults += 1
            self._report(f"{entry.place}: {error}")

    def read(self, lists: Sequence[Path], images: Path | None, held_out_share: float) -> list[Case]:
        """Patients are held out as the `split` column says or, if it is empty throughout, at random.

        No patient with the node's unchanged marks is drawn, since the node would be scored against itself.
        """
        by_image = defaultdict(list)
        tables = [(read_reviews if path.is_dir() else read_list)(path, images) for path in lists]
        for entry in list(chain(*tables)):
            with self._checking(entry):
                by_image[entry.image.resolve(), entry.text("series")].append(entry)
        cases: list[Case] = []
        for (path, series), entries in by_image.items():
            with self._checking(entries[0]):
                cases += self._read_image(path, series, entries)
        held_out = {patient for patient, split in self._splits.items() if split == "test"}
        if not self._splits:
            eligible = [case for case in cases if case.patient not in self._with_nodes_marks]
            held_out = set_aside(eligible, held_out_share, "held out") if eligible else set()
        return [replace(case, held_out=case.patient in held_out) for case in cases]

    def _read_image(self, path: Path, series: str, entries: Sequence[LabelRow]) -> list[Case]:
        opened = open_image(path, series)
        owner, owners_series = self._owners.setdefault(opened.fingerprint, (path, series))
        if owner != path:
            raise InputError(f"The image is a copy of {owner}. Name one of them in all its rows.")
        if owners_series != series:
            raise InputError("The image’s rows differ in series. Give the same in all of them, or none.")
        patient = _agreed("patient", (entry.patient for entry in entries)) or same_patient(opened.patient)
        if not patient and not self._one_per_patient:
            raise InputError(
                "The patient is not known. Fill in the patient column, or add --one-per-patient."
            )
        patient = patient or opened.fingerprint
        if any(entry.unchanged for entry in entries):
            self._with_nodes_marks.add(patient)
        split = _agreed("split", (entry.word("split") for entry in entries))
        if split and self._splits.setdefault(patient, split) != split:
            raise InputError("The patient is in both the training and the test split.")
        bmi, name = _agreed("bmi", (entry.bmi for entry in entries)), entries[0].text("image")
        case = Case("ct", name, patient, path, opened.fingerprint, opened.series, bmi)
        if isinstance(opened.image, Radiograph):
            return [self._radiograph(case, opened.image, entries)]
        stating = [entry for entry in entries if stated_values([entry], "ct")]
        drawn = [entry for entry in entries if entry not in stating or entry.text("labels")]
        return _with_stated(case, self._shoulders(case, opened.image, drawn), stating)

    def _radiograph(self, case: Case, image: Radiograph, entries: Sequence[LabelRow]) -> Case:
        landmarks: dict[str, Points] = {}
        for entry in entries:
            if (points := self._landmarks(entry, case.image)) is not None:
                check_points(image, points, self._models.radiograph)
                if not np.array_equal(landmarks.setdefault(entry.rater, points), points):
                    raise InputError(f"There are two sets of points by {entry.rater}. Name each row’s rater.")
        view = _agreed("view", (entry.word("view") for entry in entries))
        stated = stated_values(entries, "radiograph")
        if not landmarks and not view and not stated:
            raise InputError("The radiograph has neither points nor a view nor a stated value.")
        if landmarks and view not in (None, "ap"):
            raise InputError(f"The radiograph has points, but its view is {view} and not ap.")
        side = _agreed("side", (entry.word("side") for entry in entries)) if stated else None
        return replace(
            case, kind="radiograph", view=view or "ap", landmarks_px=landmarks, side=side, stated=stated
        )

    def _landmarks(self, entry: LabelRow, image: Path) -> Points | None:
        if not (labels := entry.path("labels")):
            return entry.landmarks_px
        annotations, copy = self._via(labels), entry.text("via_name")
        names = [copy] if copy else [entry.text("image"), image.name]
        name = next((name for name in names if name in annotations), None)
        if name is None:
            raise InputError(f"{labels.name} has no entry for {copy or image.name}.")
        points = annotations[name].landmarks_px()
        if points is not None and not copy:
            check_upright(image)
        return points

    def _shoulders(self, case: Case, volume: Volume, entries: Sequence[LabelRow]) -> list[Case]:
        rows = [(entry, entry.word("side"), _drawings(entry)) for entry in entries]
        frames, reasons = self._frames(volume, entries)
        by_frame: dict[Frame, list[tuple[LabelRow, Sequence[Drawing]]]] = defaultdict(list)
        unmatched = []
        for entry, side, drawings in rows:
            # A review may have a section and a glenoid, but no outline.
            sided = (frame for frame in frames if side in (None, frame.side))
            own = [frame for frame in sided if not drawings or lies_at(drawings, frame)]
            unmatched += [] if own else [entry]
            for frame in own:
                by_frame[frame].append((entry, drawings))
        if unmatched:
            why = (
                f"{reasons} The section column can give one." if reasons else "Check the side and the image."
            )
            with self._checking(unmatched[0]):
                raise InputError(f"The labels lie at no scapula whose section is known. {why}")
        cases = []
        for frame, labelled in by_frame.items():
            with self._checking(labelled[0][0]):
                shoulders = label_shoulder(case.name, volume, frame, _by_rater(labelled, frame))
                for entry in (entry for entry, _ in labelled if entry.frame):
                    shoulders[entry.rater] = replace(shoulders[entry.rater], bones_mm=entry.bones_mm)
                cases.append(replace(case, name=f"{case.name} {frame.side}", shoulders=shoulders))
        return cases

    def _frames(self, volume: Volume, entries: Sequence[LabelRow]) -> tuple[list[Frame], str]:
        """For each side the first that a row gives, or else the node's own; and why the node has none."""
        given = [read_frame(path) for entry in entries if (path := entry.path("section"))]
        given += [entry.frame for entry in entries if entry.frame]
        findings = self._models.measure_ct(volume, Thresholds()) if len(given) < len(entries) else []
        found = [each.frame for each in findings if isinstance(each, CuffFinding)]
        reasons = dict.fromkeys(each.reason for each in findings if isinstance(each, Declined))
        return list({frame.side: frame for frame in [*found, *reversed(given)]}.values()), " ".join(reasons)


def summary(cases: Sequence[Case]) -> Iterator[str]:
    for kind, noun in (("ct", "CT shoulders"), ("radiograph", "Radiographs")):
        if own := [case for case in cases if case.kind == kind]:
            held_out = [case for case in own if case.held_out]
            patients, held = (len({case.patient for case in group}) for group in (own, held_out))
            raters = Counter(
                rater for case in own for rater in {**case.shoulders, **case.landmarks_px, **case.stated}
            )
            yield f"{noun}: {len(own)} ({len(held_out)} held out). Patients: {patients} ({held} held out)."
            yield from (f"  labelled by {rater}: {count}" for rater, count in raters.items())
