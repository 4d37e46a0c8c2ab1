"""From a study's files to its findings, through the pipeline of each modality."""

import filecmp
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from pipelines.ct.series import measure_series
from pipelines.dicom.identity import set_derived_uid
from pipelines.dicom.instance import Instance, read_instance
from pipelines.errors import InputError, UnsuitableError
from pipelines.files import kind_of_file, read_ct, read_picture
from pipelines.findings import Declined, Thresholds
from pipelines.networks.device_request import with_cpu_in_reserve
from pipelines.outcome import Measurer, Outcome
from pipelines.radiograph.views import measure_views
from pipelines.routing import reason_of

Reader = Callable[[Path], Instance]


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
    slices, radiographs = ([each for each in instances if each.kind == kind] for kind in ("ct", "radiograph"))

    def measure() -> Outcome:
        outcome = Outcome()
        measure_series(slices, models, thresholds, wait_for_slices, outcome)
        measure_views(radiographs, models, outcome)
        return outcome

    return with_cpu_in_reserve(measure)


def measure_file(path: Path, models: Measurer, thresholds: Thresholds) -> Outcome:
    """Measure a NIfTI, NRRD, PNG or JPEG file, which is a study of its own."""
    kind = kind_of_file(path)
    assert kind is not None
    try:
        if kind == "ct":
            return Outcome(with_cpu_in_reserve(lambda: models.measure_ct(read_ct(path), thresholds)))
        return Outcome(with_cpu_in_reserve(lambda: models.measure_radiographs([read_picture(path)])))
    except InputError as error:
        declined = Declined(kind, str(path), reason_of(error), shows_shoulder=False)
        return Outcome(
            [declined], unreadable={} if isinstance(error, UnsuitableError) else {path: str(error)}
        )
