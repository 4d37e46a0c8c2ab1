"""Runs the whole pipeline on changed copies of a labelled shoulder, whose right answers are known."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipelines.catalogue.ct import DEGENERATION, FAT_FRACTION, FAT_FRACTION_3D, RATIOS
from pipelines.catalogue.measurement import Measurement
from pipelines.ct.models import CtModels
from pipelines.ct.pipeline import measure_ct
from pipelines.findings import Arm, CuffFinding, Muscle, Thresholds, Value
from pipelines.images import Volume
from training.ct.cases import Shoulder
from training.ct.evaluation.fatty import LabelledVoxels, mix_fat
from training.ct.evaluation.implanted import implant_disease
from training.ct.evaluation.joints import HEAD_MM, JOINTS
from training.ct.evaluation.labels import finding_for
from training.ct.evaluation.rescans import FOR_FAT, RESCANS, THICKER, Rescan, cropped, cut_below

FIELD_MM = 220
CUTS_BELOW_HEAD_MM = (35, 25, 15, 5)


@dataclass(frozen=True, eq=False)
class Comparison:
    """`value` has no number where the pipeline declined."""

    condition: str
    true: float
    value: Value

    @property
    def error(self) -> float:
        return np.nan if self.value.number is None else abs(self.value.number - self.true)


@dataclass(frozen=True)
class Trial:
    shoulder: Shoulder
    volume: Volume
    models: CtModels
    rng: np.random.Generator

    @cached_property
    def field(self) -> Volume:
        return cropped(self.volume, self.shoulder.frame, FIELD_MM)

    @cached_property
    def voxels(self) -> LabelledVoxels:
        return LabelledVoxels.of(self.field, self.shoulder)

    @cached_property
    def wasted(self) -> Volume:
        """A healthy muscle reads zero whatever is done to it, so changes are tried on wasted ones too."""
        return implant_disease(self.field, self.shoulder, dict.fromkeys(Muscle, 0.4), self.rng)[0]

    def measure(self, volume: Volume) -> CuffFinding | None:
        """The one shoulder in a changed copy of the scan, on whichever side it now is."""
        findings = measure_ct(volume, self.models, Thresholds())
        return finding_for(self.shoulder, findings) or next(
            (f for f in findings if isinstance(f, CuffFinding)), None
        )

    def _compare(
        self, condition: str, volume: Volume, truth: Mapping[tuple[Measurement, Muscle], float]
    ) -> Iterator[Comparison]:
        finding = self.measure(volume)
        for (row, muscle), true in truth.items():
            yield Comparison(condition, true, finding.value(row, muscle) if finding else Value(row))

    def diseased(self, repeats: int) -> Iterator[Comparison]:
        for _ in range(repeats):
            severities = {muscle: float(np.clip(self.rng.uniform(-0.08, 1.08), 0, 1)) for muscle in Muscle}
            volume, ratios = implant_disease(self.field, self.shoulder, severities, self.rng)
            truth = {(row, muscle): getattr(ratios[muscle], row.key) for row in RATIOS for muscle in ratios}
            yield from self._compare(f"{volume.slice_mm:g} mm slices", volume, truth)

    def fatty(self) -> Iterator[Comparison]:
        for name, rescan in FOR_FAT.items():
            for marbled in (False, True):
                shares = {muscle: self.rng.uniform(0.02, 0.6) for muscle in Muscle}
                volume, mixed = mix_fat(self.voxels, shares, marbled, self.rng)
                truth = {
                    (row, each): mixed[each] for row in (FAT_FRACTION, FAT_FRACTION_3D) for each in mixed
                }
                yield from self._compare(name, rescan(volume, self.shoulder.frame), truth)

    def _changes(
        self, volume: Volume, changes: Mapping[str, Rescan], *rows: Measurement
    ) -> Iterator[Comparison]:
        """What the unchanged scan reads counts as true."""
        values = before.values if (before := self.measure(volume)) else ()
        truth = {
            (each.measurement, each.muscle): each.number
            for each in values
            if each.measurement in rows and each.muscle and each.number is not None
        }
        for name, change in changes.items():
            yield from self._compare(name, change(volume, self.shoulder.frame), truth)

    def rescanned(self) -> Iterator[Comparison]:
        for volume in (self.field, self.wasted):
            yield from self._changes(volume, RESCANS, DEGENERATION)

    def marbled(self, repeats: int) -> Iterator[Comparison]:
        """Only a scan that has thin slices can show what thicker ones lose."""
        for _ in range(repeats if self.volume.slice_mm < 2 else 0):
            shares = {muscle: self.rng.uniform(0.02, 0.4) for muscle in Muscle}
            yield from self._changes(mix_fat(self.voxels, shares, True, self.rng)[0], THICKER, DEGENERATION)

    def with_joints(self) -> Iterator[Comparison]:
        for volume in (self.field, self.wasted):
            yield from self._changes(volume, JOINTS, DEGENERATION, FAT_FRACTION)

    def postures(self) -> Iterator[Arm | None]:
        """On scans that end above the humeral shaft. None where the whole shoulder is declined."""
        for below_mm in CUTS_BELOW_HEAD_MM:
            finding = self.measure(cut_below(self.field, self.shoulder.frame.to_patient(HEAD_MM), below_mm))
            yield finding.arm if finding else None
