"""From a study's files to its findings, through the pipeline of each modality."""

import filecmp
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pipelines.ct.series import measure_scan_file, measure_series
from pipelines.dicom.identity import set_derived_uid
from pipelines.dicom.instance import Instance, read_instance
from pipelines.errors import InputError, UnsuitableError
from pipelines.files import kind_of_file
from pipelines.findings import Declined, Finding, Kind, Thresholds
from pipelines.networks.device_request import with_cpu_in_reserve
from pipelines.outcome import Measurer, Outcome
from pipelines.radiograph.views import measure_picture_file, measure_views
from pipelines.routing import reason_of

Reader = Callable[[Path], Instance]


@dataclass(frozen=True)
class Pipeline:
    """How a modality selects and measures. It is given the instances and files of its own kind."""

    measure_instances: Callable[[Sequence[Instance], Measurer, Thresholds, bool, Outcome], None]
    measure_file: Callable[[Path, Measurer, Thresholds], list[Finding]]


PIPELINES: Mapping[Kind, Pipeline] = {
    "ct": Pipeline(measure_series, measure_scan_file),
    "radiograph": Pipeline(measure_views, measure_picture_file),
}


def read_studies(
    files: Iterable[Path], read: Reader = read_instance
) -> tuple[list[list[Instance]], dict[Path, str]]:
    """The headers of DICOM files, by study and patient, and the fault of each file that has none."""
    studies: dict[object, dict[str, Instance]] = defaultdict(dict)
    unreadable = {}
    for path in files:
        try:
            instance = read(path)
        except InputError as error:
            unreadable[path] = str(error)
            continue
        study = studies[instance.tags.text("StudyInstanceUID"), instance.patient]
        if namesake := study.get(instance.uid):
            if filecmp.cmp(namesake.path, path, shallow=False):
                continue
            set_derived_uid(instance.header, "SOPInstanceUID", instance.uid, path)
        study[instance.uid] = instance
    return [list(study.values()) for study in studies.values()], unreadable


def measure_study(
    instances: Sequence[Instance], models: Measurer, thresholds: Thresholds, wait_for_slices: bool = False
) -> Outcome:
    """Measure one patient's CT series and radiographs."""

    def measure() -> Outcome:
        outcome = Outcome()
        for kind, pipeline in PIPELINES.items():
            own = [each for each in instances if each.kind == kind]
            pipeline.measure_instances(own, models, thresholds, wait_for_slices, outcome)
        return outcome

    return with_cpu_in_reserve(measure)


def measure_file(path: Path, models: Measurer, thresholds: Thresholds) -> Outcome:
    """Measure a NIfTI, NRRD, PNG or JPEG file, which is a study of its own."""
    kind = kind_of_file(path)
    assert kind is not None
    try:
        return Outcome(with_cpu_in_reserve(lambda: PIPELINES[kind].measure_file(path, models, thresholds)))
    except InputError as error:
        declined = Declined(kind, str(path), reason_of(error), shows_shoulder=False)
        return Outcome(
            [declined], unreadable={} if isinstance(error, UnsuitableError) else {path: str(error)}
        )
