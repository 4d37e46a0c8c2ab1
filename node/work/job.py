"""What goes to the worker process, and what comes back."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from node.service.settings import Measurement
from node.spool import durable
from sr_templates.history import IssuedReport, issued_report
from sr_templates.kinds import result_kind

if TYPE_CHECKING:
    from pydicom import Dataset

    from node.analysis.study import Analysis
    from pipelines.outcome import Measurer
    from pipelines.study import Reader

Analyzer = Callable[[Sequence[Path], Sequence[IssuedReport], bool, "Reader"], "Analysis"]
AnalyzerLoader = Callable[[Measurement], Analyzer]


@dataclass(frozen=True)
class Job:
    """The worker makes the folder `output`, and writes the results there."""

    files: Sequence[Path]
    predecessors: Sequence[IssuedReport]
    output: Path
    wait_for_slices: bool = False


@dataclass(frozen=True)
class Arriving:
    """The folders of studies that are not yet whole. The worker reads some of what is new in them."""

    folders: Sequence[Path]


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
    from node.analysis.study import analyze_study

    return lambda files, earlier, wait, read: analyze_study(
        files, models, settings.thresholds, predecessors=earlier, wait_for_slices=wait, read=read
    )


def run_job(analyze: Analyzer, job: Job, read: "Reader") -> Outcome:
    analysis = analyze(job.files, job.predecessors, job.wait_for_slices, read)
    job.output.mkdir(0o700, exist_ok=True)
    paths = [job.output / f"{number}.dcm" for number in range(len(analysis.results))]
    # While a large result is being flushed, the next is encoded.
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(_write, analysis.results, paths))
    findings = [_without_outlines(entry) for entry in analysis.findings_json()]
    choices = [asdict(choice) for choice in analysis.choices]
    return Outcome(findings, choices, results, bool(analysis.missing_slices), dict(analysis.seconds))


def _write(result: "Dataset", path: Path) -> WrittenResult:
    result.save_as(path, enforce_file_format=True)
    durable.sync(path)
    return WrittenResult(path, str(result.SOPInstanceUID), result_kind(result), issued_report(result))


def _without_outlines(entry: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_outlines(value) if isinstance(value, dict) else value
        for key, value in entry.items()
        if key != "outline_mm"
    }
