"""A study's radiographs, of which those for presentation are measured."""

from collections.abc import Sequence
from pathlib import Path

from pipelines.dicom.instance import Instance
from pipelines.dicom.radiograph import read_radiograph
from pipelines.errors import InputError
from pipelines.files import read_picture
from pipelines.findings import Finding, Thresholds
from pipelines.images import Radiograph
from pipelines.outcome import Measurer, Outcome, verdict
from pipelines.routing import Choice, radiographs_by_preference, reason_of, unseen


def measure_picture_file(path: Path, models: Measurer, thresholds: Thresholds) -> list[Finding]:
    return models.measure_radiographs([read_picture(path)])


def measure_views(
    instances: Sequence[Instance], models: Measurer, thresholds: Thresholds, wait: bool, outcome: Outcome
) -> None:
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
                failures.append(unseen("radiograph", instance.uid, instance.tags, reason_of(error)))
    findings = [*(models.measure_radiographs(images) if images else []), *failures]
    outcome.findings += findings
    for source in dict.fromkeys(finding.source for finding in findings):
        own = [finding for finding in findings if finding.source == source]
        outcome.choices.append(
            Choice(source, any(image.source == source for image in images), verdict(own, True))
        )
