"""What goes to the worker process, and what comes back."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from node.analysis.stored_finding import StoredFinding
from node.settings import MeasurementSettings
from node.storage import durable, slots
from node.text import counted
from pipelines.errors import InputError
from sr_templates.history import IssuedReport, issued_report
from sr_templates.kinds import has_numbers, result_kind
from sr_templates.uids import derive_uid

if TYPE_CHECKING:
    from pydicom import Dataset

    from node.analysis.study import Analysis
    from pipelines.dicom.instance import Instance
    from pipelines.outcome import Measurer
    from pipelines.study import Reader

_PATIENT_GROUP = 0x0010
_FILING_TAGS = (0x0008_0005, 0x0008_0050)  # the character set and the accession number
_CONTEXT = (
    "SOPClassUID", "SeriesNumber", "SoftwareVersions", "StudyInstanceUID", "StudyDate", "StudyTime",
    "StudyID", "StudyDescription", "AccessionNumber", "ReferringPhysicianName",
)  # fmt: skip


@dataclass(frozen=True)
class Job:
    """The worker makes the folder `output`, and writes the results there.

    `spooled` files are one study's as `files_to_measure` lists them, and are checked for damage.
    """

    files: Sequence[Path]
    predecessors: Sequence[IssuedReport]
    output: Path
    wait_for_slices: bool = False
    spooled: bool = False


@dataclass(frozen=True)
class Arriving:
    """The folders of studies that are not yet whole. The worker reads some of what is new in them."""

    folders: Sequence[Path]


@dataclass(frozen=True)
class WrittenResult:
    path: Path
    sop_instance_uid: str
    series_uid: str
    kind: str
    modality: str
    has_numbers: bool
    checksum: int
    context: str
    report: IssuedReport | None


@dataclass(frozen=True)
class WrittenProposal:
    """`files` are the names of the images behind a finding, and `path` has all of it, for the review."""

    finding: StoredFinding
    files: Sequence[str] = ()
    path: Path | None = None


@dataclass(frozen=True)
class JobOutcome:
    """An analysis in plain values, so that the node's own process needs none of the pipelines."""

    proposals: list[WrittenProposal] = field(default_factory=list)
    choices: list[dict[str, Any]] = field(default_factory=list)
    results: list[WrittenResult] = field(default_factory=list)
    lacks_slices: bool = False
    seconds: dict[str, float] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)

    @property
    def paths(self) -> list[Path]:
        return [each.path for each in self.results] + [each.path for each in self.proposals if each.path]


@dataclass(frozen=True)
class Failure:
    """`transient` means that the study is not at fault, and should simply be tried later."""

    reason: str
    transient: bool = False


@dataclass(frozen=True)
class Analyzer:
    """The models, and the settings with which they measure."""

    models: "Measurer"
    settings: MeasurementSettings

    def __call__(
        self, files: Sequence[Path], earlier: Sequence[IssuedReport], wait: bool, read: "Reader"
    ) -> "Analysis":
        from node.analysis.study import analyze_study

        thresholds = self.settings.thresholds
        return analyze_study(
            files, self.models, thresholds, predecessors=earlier, wait_for_slices=wait, read=read
        )


AnalyzerLoader = Callable[[MeasurementSettings], Analyzer]


def load_analyzer(settings: MeasurementSettings) -> Analyzer:
    # Loaded now, so that the first study does not wait for them.
    import node.analysis.study  # noqa: F401
    import sr_templates.results  # noqa: F401
    from pipelines.models import Models

    models = Models.load(settings.models_dir)
    if settings.models_dir and not settings.accept_models:
        from node.work.known_study import check_site_models

        check_site_models(models, "set measurement.accept_models = true")
    return Analyzer(models, settings)


def run_job(
    analyze: Analyzer, job: Job, read: "Reader", is_intact: Callable[[Path], bool] = slots.is_intact
) -> JobOutcome | Failure:
    if job.spooled:
        if damaged := sum(not is_intact(path) for path in job.files):
            return Failure(
                f"The node's copy of {counted(damaged, 'image')} is missing or damaged."
                " Send or pull the study again."
            )
        read = reader_for(job.files, read)
    analysis = analyze(job.files, job.predecessors, job.wait_for_slices, read)
    findings = [entry.without_outlines() for entry in analysis.stored_findings()]
    job.output.mkdir(0o700, exist_ok=True)
    with ThreadPoolExecutor(1) as beside:
        proposals = beside.submit(_write_proposals, analysis, findings, job.output)
        results = write_results(analysis.results, job.output)
    choices = [asdict(choice) for choice in analysis.choices]
    unreadable = [
        *analysis.unreadable.values(),
        *(each.reason for each in findings if each.reason_code == "unreadable"),
    ]
    return JobOutcome(
        proposals.result(), choices, results, analysis.lacks_slices, analysis.seconds, unreadable
    )


def reader_for(files: Sequence[Path], read: "Reader | None" = None) -> "Reader":
    """Reads a study's `files_to_measure`. Slices from before a correction get the last file's patient."""
    from pipelines.dicom.instance import read_instance

    read = read or read_instance
    try:
        newest = read_instance(files[-1])
    except (InputError, IndexError):
        return read

    def corrected(path: Path) -> "Instance":
        instance = read(path)
        if instance.patient == newest.patient:
            return instance
        for tag in {*instance.header.keys(), *newest.header.keys()}:
            if tag.group == _PATIENT_GROUP or tag in _FILING_TAGS:
                instance.header.pop(tag, None)
                if tag in newest.header:
                    instance.header[tag] = newest.header[tag]
        return replace(instance)

    return corrected


def write_result(result: "Dataset", path: Path) -> int:
    """Write and flush a result, and return its checksum."""
    path.touch(0o600)
    result.save_as(path, enforce_file_format=True)
    durable.sync(path)
    return slots.checksum_of(path)


def write_results(results: Sequence["Dataset"], folder: Path) -> list[WrittenResult]:
    """Each report must follow the objects that come with it, as `build_results` orders them."""
    folder.mkdir(0o700, exist_ok=True)
    paths = [folder / f"{number}.dcm" for number in range(len(results))]
    reports = [issued_report(result) for result in results]
    # While a large result is being flushed, the next is encoded.
    with ThreadPoolExecutor(2) as pool:
        checksums = list(pool.map(write_result, results, paths))
    return [
        WrittenResult(
            paths[number],
            str(result.SOPInstanceUID),
            str(result.SeriesInstanceUID),
            result_kind(result),
            next(report.kind for report in (*reports[number:], *reports[::-1]) if report),
            has_numbers(result),
            checksums[number],
            _context(result),
            reports[number],
        )
        for number, result in enumerate(results)
    ]


def _write_proposals(
    analysis: "Analysis", entries: Sequence[StoredFinding], folder: Path
) -> list[WrittenProposal]:
    from node.review.stored import dump

    proposals = list(map(WrittenProposal, entries))
    for number, finding in enumerate(analysis.findings):
        path = folder / f"{number}.zip"
        path.write_bytes(dump(finding))
        durable.sync(path)
        files = [each.name for each in analysis.files.get(finding.source, ())]
        proposals[number] = WrittenProposal(entries[number], files, path)
    return proposals


def _context(result: "Dataset") -> str:
    patient = [str(element.value) for element in result.group_dataset(_PATIENT_GROUP)]
    return derive_uid(patient, [str(result.get(keyword)) for keyword in _CONTEXT])
