"""What the models measure in the generated study, beside what is true of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from node.analysis.stored_finding import StoredFinding
from node.analysis.study import analyze_study
from node.text import cause
from pipelines.catalogue.ct import DEGENERATION, RATIOS
from pipelines.catalogue.measurement import Measurement
from pipelines.catalogue.radiograph import ACROMION_INDEX, CSA
from pipelines.errors import InputError
from pipelines.findings import Muscle, Value
from pipelines.models import Models
from pipelines.networks.store import worse_models
from pipelines.outcome import Measurer
from training.demo import DemoTruth, generate_study

# How far a value may lie below and above the truth. This catches a broken model, and is no test of accuracy.
# Drawing 1.5 mm inside the borders leaves out the fat round a wasted muscle, which costs 0.16 of its
# degeneration. The three parts of degeneration trade with each other, so only their sum is judged.
_ERRORS_ALLOWED = {DEGENERATION: (-0.22, 0.15), CSA: (-5, 5), ACROMION_INDEX: (-0.1, 0.1)}


@dataclass(frozen=True)
class Comparison:
    measurement: Measurement
    muscle: Muscle | None
    measured: float | None
    true: float

    @property
    def agrees(self) -> bool:
        below, above = _ERRORS_ALLOWED.get(self.measurement, (-1, 1))
        return self.measured is not None and below <= self.measured - self.true <= above

    def cells(self) -> tuple[str, str, str]:
        row = self.measurement
        name = f"{self.muscle.label.capitalize()}, {row.label.lower()}" if self.muscle else row.label
        return name, Value(row, self.measured).text, row.text(self.true)


def compare(findings: Sequence[StoredFinding], truth: DemoTruth) -> list[Comparison]:
    """The study shows a right shoulder."""
    right = {finding.kind: finding for finding in findings if finding.side == "R"}
    values = [value for entry in right.values() for value in entry.values]
    measured = {(value.measurement, value.muscle): value.number for value in values}
    true: dict[tuple[Measurement, Muscle | None], float] = {
        (row, muscle): getattr(ratios, row.key) for muscle, ratios in truth.ratios.items() for row in RATIOS
    }
    true |= {(CSA, None): truth.csa_deg, (ACROMION_INDEX, None): truth.acromion_index}
    return [Comparison(*key, measured.get(key), number) for key, number in true.items()]


def check_site_models(models: Models, override: str) -> None:
    """`override` tells the user how to do without this check."""
    try:
        check_verdicts(models)
        measure_known_study(models)
    except InputError as error:
        raise InputError(f"The site’s models are refused. {error} To use them anyway, {override}.") from error


def check_verdicts(models: Models) -> None:
    if worse := models.folder and worse_models(models.folder):
        raise InputError(f"On held-out patients, {' and '.join(worse)} did worse than the shipped models.")


def measure_known_study(models: Measurer, with_results: bool = False) -> float:
    """The seconds that it took, at the default thresholds. Raises `InputError` if a value comes out wrong."""
    with TemporaryDirectory() as folder:
        truth = generate_study(Path(folder))
        try:
            analysis = analyze_study(truth.files, models, with_results=with_results)
        except Exception as error:
            raise InputError(f"A known study could not be measured: {cause(error).rstrip('.')}.") from error
    if wrong := [each.cells() for each in compare(analysis.stored_findings(), truth) if not each.agrees]:
        name, measured, true = wrong[0]
        raise InputError(f"A known study came out wrong ({name}: {measured}, but truly {true}).")
    return sum(analysis.seconds.values())
