"""What the models measure in the generated study, beside what is true of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from node.settings import MeasurementSettings
from node.work.job import Failure, Job, load_analyzer
from node.work.worker import Worker
from pipelines.catalogue.ct import RATIOS
from pipelines.catalogue.entries import read_values
from pipelines.catalogue.measurement import Measurement
from pipelines.catalogue.radiograph import ACROMION_INDEX, CSA
from pipelines.errors import InputError
from pipelines.findings import Muscle, Value
from training.demo import DemoTruth, generate_study

# Wide enough for any working model. They catch a broken installation, and say nothing about accuracy.
_RATIO_TOLERANCE = 0.15
_CSA_TOLERANCE_DEG = 5.0
_INDEX_TOLERANCE = 0.1


@dataclass(frozen=True)
class Comparison:
    measurement: Measurement
    muscle: Muscle | None
    measured: float | None
    true: float
    tolerance: float

    @property
    def agrees(self) -> bool:
        return self.measured is not None and abs(self.measured - self.true) <= self.tolerance

    def cells(self) -> tuple[str, str, str]:
        row = self.measurement
        name = f"{self.muscle.label.capitalize()}, {row.label.lower()}" if self.muscle else row.label
        return name, Value(row, self.measured).text, row.text(self.true)


def compare(findings: Sequence[dict[str, Any]], truth: DemoTruth) -> list[Comparison]:
    """`findings` are entries of findings.json. The study shows a right shoulder."""
    right = {finding["kind"]: finding for finding in findings if finding.get("side") == "R"}
    values = [value for entry in right.values() for value in read_values(entry)]
    measured = {(value.measurement, value.muscle): value.number for value in values}
    ratios = [
        Comparison(row, muscle, measured.get((row, muscle)), getattr(true, row.key), _RATIO_TOLERANCE)
        for muscle, true in truth.ratios.items()
        for row in RATIOS
    ]
    return [
        *ratios,
        Comparison(CSA, None, measured.get((CSA, None)), truth.csa_deg, _CSA_TOLERANCE_DEG),
        Comparison(
            ACROMION_INDEX, None, measured.get((ACROMION_INDEX, None)), truth.acromion_index, _INDEX_TOLERANCE
        ),
    ]


def check_models(settings: MeasurementSettings) -> str:
    """Measure the study in a worker, as the node would, at the thresholds for which its truth holds."""
    worker = Worker(settings.model_copy(update={"fat_below_hu": None, "bone_above_hu": None}), load_analyzer)
    with TemporaryDirectory() as folder:
        try:
            worker.start()
            truth = generate_study(Path(folder, "study"))
            outcome = worker.run(Job(truth.files, (), Path(folder, "results")))
        finally:
            worker.stop()
    if isinstance(outcome, Failure):
        raise InputError(outcome.reason)
    if wrong := [each.cells() for each in compare(outcome.findings, truth) if not each.agrees]:
        name, measured, true = wrong[0]
        advice = (
            "Check the models in measurement.models_dir."
            if settings.models_dir
            else "Install the node again."
        )
        raise InputError(f"A known study came out wrong ({name}: {measured}, but truly {true}). {advice}")
    seconds = sum(outcome.seconds.values())
    return f"A known CT and radiograph came out right, in {seconds:.1f} seconds on {worker.device}."
