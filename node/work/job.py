"""What goes to the worker process, and what comes back."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from node.settings import Measurement
from sr_templates.history import IssuedReport, issued_report
from sr_templates.kinds import result_kind

if TYPE_CHECKING:
    from node.analysis import Analysis

Analyzer = Callable[[Sequence[Path], Sequence[IssuedReport]], "Analysis"]
AnalyzerLoader = Callable[[Measurement], Analyzer]


@dataclass(frozen=True)
class Job:
    """The worker makes the folder `output`, and writes the results there."""

    files: Sequence[Path]
    predecessors: Sequence[IssuedReport]
    output: Path


@dataclass(frozen=True)
class WrittenResult:
    path: Path
    sop_instance_uid: str
    kind: str
    report: IssuedReport | None


@dataclass(frozen=True)
class Outcome:
    """An analysis in plain values, so that the node's own process needs none of the pipelines."""

    findings: list[dict[str, Any]] = field(default_factory=list)
    choices: list[dict[str, Any]] = field(default_factory=list)
    results: list[WrittenResult] = field(default_factory=list)
    lacks_slices: bool = False
    seconds: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Failure:
    """`passing` means that the study is not at fault, and should simply be tried later."""

    reason: str
    passing: bool = False


def load_analyzer(settings: Measurement) -> Analyzer:
    from node.analysis import analyze_study
    from pipelines.models import Models

    models, thresholds = Models.load(settings.models_dir), settings.thresholds
    return lambda files, predecessors: analyze_study(files, models, thresholds, predecessors=predecessors)


def run_job(analyze: Analyzer, job: Job) -> Outcome:
    analysis = analyze(job.files, job.predecessors)
    job.output.mkdir(0o700, exist_ok=True)
    results = []
    for number, result in enumerate(analysis.results):
        path = job.output / f"{number}.dcm"
        result.save_as(path, enforce_file_format=True)
        results.append(
            WrittenResult(path, str(result.SOPInstanceUID), result_kind(result), issued_report(result))
        )
    findings = [
        _without_outlines(entry)
        | {"models": {model.name: model.version for model in finding.models}}
        | {"shows_shoulder": getattr(finding, "shows_shoulder", True)}
        for finding, entry in zip(analysis.findings, analysis.findings_json(), strict=True)
    ]
    choices = [asdict(choice) for choice in analysis.choices]
    return Outcome(findings, choices, results, bool(analysis.missing_slices), dict(analysis.seconds))


def _without_outlines(entry: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_outlines(value) if isinstance(value, dict) else value
        for key, value in entry.items()
        if key != "outline_mm"
    }
