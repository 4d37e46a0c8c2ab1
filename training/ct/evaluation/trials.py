"""Runs the whole pipeline on each labelled shoulder: as it is, diseased, rescanned and reshaped."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pipelines.catalogue.ct import DEGENERATION, RATIOS
from pipelines.ct.bone_angles import bone_angles_deg
from pipelines.ct.models import CtModels
from pipelines.ct.pipeline import measure_ct
from pipelines.findings import CuffFinding, Muscle, Thresholds
from pipelines.images import Volume
from training.ct.cases import Shoulder
from training.ct.evaluation.implanted import implant_disease
from training.ct.evaluation.labels import (
    Row,
    compare_section,
    degeneration,
    finding_for,
    labelled_landmarks,
)
from training.ct.evaluation.rescans import RESCANS, cropped
from training.ct.evaluation.warps import Warp

WARPS = ([-22, -10, -6], [8, 10, 6])


@dataclass(frozen=True)
class Trial:
    shoulder: Shoulder
    volume: Volume
    models: CtModels
    rng: np.random.Generator

    def measure(self, volume: Volume) -> CuffFinding | None:
        """The one shoulder in a changed copy of the scan, on whichever side it now is."""
        findings = measure_ct(volume, self.models, Thresholds())
        return finding_for(self.shoulder, findings) or next(
            (f for f in findings if isinstance(f, CuffFinding)), None
        )

    def diseased(self, repeats: int) -> Iterator[Row]:
        field = cropped(self.volume, self.shoulder.frame, 220)
        for _ in range(repeats):
            severities = {muscle: float(np.clip(self.rng.uniform(-0.08, 1.08), 0, 1)) for muscle in Muscle}
            volume, truth = implant_disease(field, self.shoulder, severities, self.rng)
            finding = self.measure(volume)
            overlap = compare_section(self.shoulder, finding)["dice"]
            for name, ratios in truth.items():
                row = {
                    "muscle": name,
                    "true": [getattr(ratios, row.key) for row in RATIOS],
                    "dice": overlap[name],
                }
                if finding and name in degeneration(finding):
                    values = [finding.value(ratio, name) for ratio in RATIOS]
                    row["measured"], row["margins"] = np.array(
                        [(each.number, each.uncertainty) for each in values]
                    ).T
                yield row

    def rescanned(self) -> Iterator[Row]:
        """Half-wasted muscles are rescanned too, since a healthy one reads zero whatever is done to it."""
        frame = self.shoulder.frame
        wasted, _ = implant_disease(self.volume, self.shoulder, dict.fromkeys(Muscle, 0.4), self.rng)
        for state, volume in (("healthy", self.volume), ("wasted", wasted)):
            before = degeneration(finding_for(self.shoulder, measure_ct(volume, self.models, Thresholds())))
            for name, rescan in RESCANS.items():
                finding = self.measure(rescan(volume, frame))
                after = degeneration(finding)
                for muscle, first in before.items():
                    row: Row = {"rescan": name, "state": state}
                    if finding and muscle in after:
                        row["change"] = abs(after[muscle] - first)
                        row["covered"] = row["change"] <= finding.value(DEGENERATION, muscle).uncertainty
                    yield row

    def reshaped(self, repeats: int) -> Iterator[Row]:
        field, landmarks = cropped(self.volume, self.shoulder.frame, 220), labelled_landmarks(self.shoulder)
        for warp in [Warp(0, 0, 0), *(Warp(*each) for each in self.rng.uniform(*WARPS, (repeats, 3)))]:
            finding = self.measure(warp.of_volume(field, self.shoulder.frame))
            for angle, true in bone_angles_deg(warp.of_landmarks(landmarks)).items():
                measured = finding.number(angle) if finding else None
                yield {
                    "angle": angle.key,
                    "shape": "real" if warp == Warp(0, 0, 0) else "warped",
                    "true": true,
                    "measured": measured,
                }
