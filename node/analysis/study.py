"""The one way from a study's files to its findings and results, for `serve`, `analyze` and `cohort`."""

import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydicom import Dataset

from node.analysis.acquisition import acquisition_of
from node.analysis.findings_json import entry_of
from node.analysis.stored_finding import StoredFinding
from pipelines.catalogue.views import by_shoulder
from pipelines.dicom.instance import Instance, looks_like_dicom, read_instance
from pipelines.files import kind_of_file
from pipelines.findings import CuffFinding, Declined, Finding, Thresholds
from pipelines.outcome import Measurer, Outcome, SlicesMissingError
from pipelines.routing import Choice, by_series, other_objects
from pipelines.study import Reader, measure_file, measure_study, read_studies
from sr_templates.history import IssuedReport
from sr_templates.kinds import is_own_result


@dataclass(frozen=True)
class Analysis:
    """`files` has the files behind each source, and `unreadable` the fault of each damaged file."""

    findings: tuple[Finding, ...] = ()
    choices: tuple[Choice, ...] = ()
    results: tuple[Dataset, ...] = ()
    lacks_slices: bool = False
    files: Mapping[str, Sequence[Path]] = field(default_factory=dict)
    unreadable: Mapping[Path, str] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    acquisitions: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def stored_findings(self) -> list[StoredFinding]:
        views = by_shoulder(each for each in self.findings if each.kind == "radiograph")
        best = {id(view): view is own[0] for own in views for view in own}
        return [
            entry_of(each).changed(
                acquisition=self.acquisitions.get(each.source), best_view=best.get(id(each))
            )
            for each in self.findings
        ]


def analyze_study(
    files: Iterable[Path],
    models: Measurer,
    thresholds: Thresholds = Thresholds(),  # noqa: B008 (it is frozen)
    *,
    predecessors: Sequence[IssuedReport] = (),
    wait_for_slices: bool = False,
    with_results: bool = True,
    read: Reader = read_instance,
) -> Analysis:
    """Damaged files raise nothing, and patients are never merged.

    With `wait_for_slices`, a CT series that lacks slices, or ends too soon to be measured in full, gives
    `lacks_slices` and nothing else.
    """
    started = time.perf_counter()
    pictures_and_scans: list[Path] = []
    dicom: list[Path] = []
    for path in sorted(files):
        (pictures_and_scans if is_study_of_its_own(path) else dicom).append(path)
    # pydicom's warnings quote the values that it dislikes, which may name a patient.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pydicom|highdicom")
        studies, unreadable = read_studies(dicom, read)
        try:
            outcomes = [_measure(study, models, thresholds, wait_for_slices) for study in studies]
        except SlicesMissingError:
            return Analysis(lacks_slices=True)
        if wait_for_slices and any(_ends_too_soon(each) for outcome in outcomes for each in outcome.findings):
            return Analysis(lacks_slices=True)
        measured = time.perf_counter()
        results = [ds for each in outcomes if with_results for ds in _results(each, predecessors, thresholds)]
        results_seconds = time.perf_counter() - measured
    outcomes += [measure_file(path, models, thresholds) for path in pictures_and_scans]

    choices = [choice for outcome in outcomes for choice in outcome.choices]
    choices += [Choice("", False, fault) for fault in unreadable.values()]
    return Analysis(
        findings=tuple(finding for outcome in outcomes for finding in outcome.findings),
        choices=tuple(choices),
        results=tuple(results),
        files={
            uid: [i.path for i in images] for outcome in outcomes for uid, images in outcome.sources.items()
        },
        unreadable=unreadable
        | {path: fault for outcome in outcomes for path, fault in outcome.unreadable.items()},
        seconds={"measure": time.perf_counter() - started - results_seconds, "results": results_seconds},
        acquisitions={
            uid: acquisition_of(images) for each in outcomes for uid, images in each.sources.items() if images
        },
    )


def is_study_of_its_own(path: Path) -> bool:
    """Whether this is a NIfTI, NRRD, PNG or JPEG file, and not DICOM under such a name."""
    return kind_of_file(path) is not None and not looks_like_dicom(path)


def _measure(study: Sequence[Instance], models: Measurer, thresholds: Thresholds, wait: bool) -> Outcome:
    own = {instance for instance in study if is_own_result(instance.header)}
    others = [instance for instance in study if instance not in own]
    outcome = measure_study(others, models, thresholds, wait)
    outcome.choices += other_objects(others)
    outcome.choices += [
        Choice(uid, False, "One of the node’s own results.") for uid in sorted(by_series(own))
    ]
    return outcome


def _ends_too_soon(finding: Finding) -> bool:
    """A scan that shows no shoulder yet sends nothing, so there is nothing to hold back."""
    return isinstance(finding, Declined | CuffFinding) and finding.shows_shoulder and finding.cut_short


def _results(outcome: Outcome, predecessors: Sequence[IssuedReport], thresholds: Thresholds) -> list[Dataset]:
    if not outcome.findings:
        return []
    from sr_templates.results import build_results  # highdicom is slow to load, and `cohort` needs none of it

    return build_results(outcome.findings, outcome.sources, predecessors, thresholds=thresholds)
