"""What the models measure in the generated study, beside what is true of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from node.service.settings import Measurement
from node.work.job import Failure, Job, load_analyzer
from node.work.worker import Worker
from pipelines.errors import InputError
from training.demo import DemoTruth, generate_study

# Wide enough for any working model. They catch a broken installation, and say nothing about accuracy.
_RATIO_TOLERANCE = 0.15
_CSA_TOLERANCE_DEG = 5.0
_INDEX_TOLERANCE = 0.1


@dataclass(frozen=True)
class Comparison:
    """`words` formats a value, with its unit."""

    name: str
    measured: float | None
    true: float
    tolerance: float
    words: str

    @property
    def agrees(self) -> bool:
        return self.measured is not None and abs(self.measured - self.true) <= self.tolerance

    def cells(self) -> tuple[str, str, str]:
        measured = "not measured" if self.measured is None else self.words.format(self.measured)
        return self.name, measured, self.words.format(self.true)


def compare(findings: Sequence[dict[str, Any]], truth: DemoTruth) -> list[Comparison]:
    """`findings` are entries of findings.json. The study shows a right shoulder."""
    right = {finding["kind"]: finding for finding in findings if finding.get("side") == "R"}
    muscles, angles = right.get("ct", {}).get("muscles", {}), right.get("radiograph", {})
    ratios = [
        Comparison(
            f"{muscle.label.capitalize()}, {ratio.replace('_', ' ')}",
            muscles.get(muscle, {}).get(ratio),
            getattr(true, ratio),
            _RATIO_TOLERANCE,
            "{:.0%}",
        )
        for muscle, true in truth.ratios.items()
        for ratio in ("atrophy", "fatty_infiltration", "secondary_bone", "degeneration")
    ]
    return [
        *ratios,
        Comparison(
            "Critical shoulder angle", angles.get("csa_deg"), truth.csa_deg, _CSA_TOLERANCE_DEG, "{:.1f}°"
        ),
        Comparison(
            "Acromion index", angles.get("acromion_index"), truth.acromion_index, _INDEX_TOLERANCE, "{:.2f}"
        ),
    ]


def check_models(settings: Measurement) -> str:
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
    return f"A known CT and radiograph came out right, in {sum(outcome.seconds.values()):.1f} seconds."
