"""From a study's files to its findings, with a record of what was chosen and why."""

import filecmp
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from pipelines.dicom.identity import set_derived_uid
from pipelines.dicom.instance import Instance, read_instance
from pipelines.dicom.radiograph import read_radiograph
from pipelines.dicom.stack import Stack
from pipelines.dicom.volume import DamagedImagesError, read_volume
from pipelines.errors import InputError
from pipelines.files import kind_of_file, read_ct, read_picture
from pipelines.findings import Declined, Finding, Points, Thresholds
from pipelines.hounsfield import UnsuitableError
from pipelines.images import Radiograph, Volume
from pipelines.limits import check_size
from pipelines.routing import Choice, describe, radiographs_by_preference, rank_ct, unseen
from pipelines.shoulders import Shoulders

# A longer scan is first searched on some of its slices, and only the part round the shoulders is decoded.
LONG_SCAN_SLICES, LONG_SCAN_MM = 800, 600.0
_SEARCH_STEP_MM = 4.0
_SHOULDER_REACH_MM = 230.0

Reader = Callable[[Path], Instance]


class Measurer(Protocol):
    """The networks, as `pipelines.models.Models` offers them."""

    def find_notches(self, volume: Volume) -> Points: ...

    def measure_ct(self, volume: Volume, thresholds: Thresholds) -> list[Finding]: ...

    def measure_radiographs(self, images: Sequence[Radiograph]) -> list[Finding]: ...


class SlicesMissingError(Exception):
    """The series next in line lacks slices, and the caller would rather wait for them."""

    def __init__(self, gaps: tuple[str, ...]) -> None:
        super().__init__(gaps)
        self.gaps = gaps


@dataclass
class Outcome:
    """`sources` has the images behind each finding's source. `unreadable` has each damaged file's fault."""

    findings: list[Finding] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    sources: dict[str, list[Instance]] = field(default_factory=dict)
    unreadable: dict[Path, str] = field(default_factory=dict)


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
        study = studies[instance.header.StudyInstanceUID, instance.patient]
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
    outcome = Outcome()
    _measure_series(
        [each for each in instances if each.kind == "ct"], models, thresholds, wait_for_slices, outcome
    )
    _measure_radiographs([each for each in instances if each.kind == "radiograph"], models, outcome)
    return outcome


def measure_file(path: Path, models: Measurer, thresholds: Thresholds) -> Outcome:
    """Measure a NIfTI, NRRD, PNG or JPEG file, which is a study of its own."""
    kind = kind_of_file(path)
    assert kind is not None
    try:
        image = read_ct(path) if kind == "ct" else read_picture(path)
    except InputError as error:
        declined = Declined(kind, str(path), str(error), shows_shoulder=False)
        return Outcome(
            [declined], unreadable={} if isinstance(error, UnsuitableError) else {path: str(error)}
        )
    if isinstance(image, Volume):
        return Outcome(models.measure_ct(image, thresholds))
    return Outcome(models.measure_radiographs([image]))


def _measure_series(
    instances: Sequence[Instance], models: Measurer, thresholds: Thresholds, wait: bool, outcome: Outcome
) -> None:
    stacks, refusals = rank_ct(instances)
    shoulders = Shoulders()
    examined: list[tuple[Stack, list[Finding] | None]] = []
    for stack in stacks:
        if not shoulders.could_gain_from(stack):
            examined.append((stack, None))
            continue
        if wait and (gaps := stack.missing_slices()):
            raise SlicesMissingError(gaps)
        stack, found = _measure_stack(stack, models, thresholds, outcome)
        shoulders.add(stack, found)
        examined.append((stack, found))

    kept = shoulders.findings()
    for finding, stack in kept:
        outcome.findings.append(finding)
        known = outcome.sources.get(finding.source, [])
        outcome.sources[finding.source] = list(dict.fromkeys([*known, *stack.instances]))
    for rank, (stack, seen) in enumerate(examined, 1):
        used = any(source is stack for _, source in kept)
        reason = f"Ranked {rank} of {len(stacks)} ({describe(stack)}). {_verdict(seen, used)}"
        outcome.choices.append(Choice(stack.series_uid, used, reason))
    outcome.choices += [Choice(refusal.source, False, refusal.reason) for refusal in refusals]
    if refusals and not stacks:
        refusal = max(refusals, key=lambda each: each.shows_shoulder)
        outcome.findings.append(refusal)
        outcome.sources[refusal.source] = [each for each in instances if each.series_uid == refusal.source]


def _measure_stack(
    stack: Stack, models: Measurer, thresholds: Thresholds, outcome: Outcome
) -> tuple[Stack, list[Finding]]:
    """A few damaged images count as missing slices: the stack that is returned lacks them."""
    try:
        check_size(*stack.middle.instance.shape, len(stack.slices))
        part = stack
        if len(stack.slices) > LONG_SCAN_SLICES and stack.grid.distances_mm[-1] > LONG_SCAN_MM:
            part = stack.thinned(_SEARCH_STEP_MM)
            if len(notches_mm := models.find_notches(_read_intact(part, outcome))):
                part = stack.around(notches_mm, _SHOULDER_REACH_MM)
        volume = _read_intact(part, outcome)
    except InputError as error:
        return stack, [unseen("ct", stack.series_uid, stack.middle.tags, str(error))]
    return _without_damaged(stack, outcome), models.measure_ct(volume, thresholds)


def _read_intact(stack: Stack, outcome: Outcome) -> Volume:
    try:
        return read_volume(stack)
    except DamagedImagesError as error:
        outcome.unreadable |= {instance.path: cause for instance, cause in error.causes.items()}
        intact = _without_damaged(stack, outcome)
        if len(intact.slices) < 0.75 * len(stack.slices):
            raise
    return read_volume(intact)


def _without_damaged(stack: Stack, outcome: Outcome) -> Stack:
    if not outcome.unreadable:
        return stack
    return Stack([each for each in stack.slices if each.instance.path not in outcome.unreadable])


def _verdict(findings: Sequence[Finding] | None, used: bool) -> str:
    if findings is None:
        return "Not examined: a better series has been measured."
    reasons = dict.fromkeys(each.reason for each in findings if isinstance(each, Declined))
    if all(isinstance(each, Declined) for each in findings):
        return " ".join(reasons)
    return " ".join(["Measured." if used else "It adds nothing to another series.", *reasons])


def _measure_radiographs(instances: Sequence[Instance], models: Measurer, outcome: Outcome) -> None:
    images: list[Radiograph] = []
    failures: list[Finding] = []
    for tier in radiographs_by_preference(instances):
        if images:
            reason = "An unprocessed copy or a screen capture, in a study that has images for presentation."
            outcome.choices += [Choice(instance.uid, False, reason) for instance in tier]
            continue
        for instance in tier:
            outcome.sources[instance.uid] = [instance]
            try:
                images.append(read_radiograph(instance))
            except InputError as error:
                outcome.unreadable[instance.path] = str(error)
                failures.append(unseen("radiograph", instance.uid, instance.tags, str(error)))
    findings = [*(models.measure_radiographs(images) if images else []), *failures]
    outcome.findings += findings
    for source in dict.fromkeys(finding.source for finding in findings):
        own = [finding for finding in findings if finding.source == source]
        outcome.choices.append(
            Choice(source, any(image.source == source for image in images), _verdict(own, True))
        )
