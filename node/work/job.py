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
    from pipelines.study import Measurer

Analyzer = Callable[[Sequence[Path], Sequence[IssuedReport], bool], "Analysis"]
AnalyzerLoader = Callable[[Measurement], Analyzer]


@dataclass(frozen=True)
class Job:
    """The worker makes the folder `output`, and writes the results there."""

    files: Sequence[Path]
    predecessors: Sequence[IssuedReport]
    output: Path
    wait_for_slices: bool = False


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
    from pipelines.models import Models

    return analyzer_for(Models.load(settings.models_dir), settings)


def analyzer_for(models: "Measurer", settings: Measurement) -> Analyzer:
    import sr_templates.results  # noqa: F401 (loaded now, so that the first study does not wait for it)
    from node.analysis import analyze_study

    return lambda files, earlier, wait: analyze_study(
        files, models, settings.thresholds, predecessors=earlier, wait_for_slices=wait
    )


def run_job(analyze: Analyzer, job: Job) -> Outcome:
    analysis = analyze(job.files, job.predecessors, job.wait_for_slices)
    job.output.mkdir(0o700, exist_ok=True)
    results = []
    for number, result in enumerate(analysis.results):
        path = job.output / f"{number}.dcm"
        result.save_as(path, enforce_file_format=True)
        results.append(
            WrittenResult(path, str(result.SOPInstanceUID), result_kind(result), issued_report(result))
        )
    findings = [_without_outlines(entry) for entry in analysis.findings_json()]
    choices = [asdict(choice) for choice in analysis.choices]
    return Outcome(findings, choices, results, bool(analysis.missing_slices), dict(analysis.seconds))


def _without_outlines(entry: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_outlines(value) if isinstance(value, dict) else value
        for key, value in entry.items()
        if key != "outline_mm"
    }
