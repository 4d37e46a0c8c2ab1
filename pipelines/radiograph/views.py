"""A study's radiographs, of which those for presentation are measured."""

from collections.abc import Iterator, Sequence

from pipelines.dicom.instance import Instance
from pipelines.dicom.radiograph import read_radiograph
from pipelines.errors import InputError
from pipelines.findings import Finding
from pipelines.images import Radiograph
from pipelines.outcome import Measurer, Outcome, verdict
from pipelines.routing import Choice, radiographs_by_preference, reason_of, unseen

_NOT_FOR_PRESENTATION = (
    "An unprocessed copy or a screen capture, in a study that has images for presentation."
)


def measure_views(instances: Sequence[Instance], models: Measurer, outcome: Outcome) -> None:
    failures: list[Finding] = []
    read: set[str] = set()

    def images() -> Iterator[Radiograph]:
        """Decoded one at a time, so that a study of many needs no more memory than one of few."""
        for tier in radiographs_by_preference(instances):
            if read:
                outcome.choices += [Choice(instance.uid, False, _NOT_FOR_PRESENTATION) for instance in tier]
                continue
            for instance in tier:
                outcome.sources[instance.uid] = [instance]
                try:
                    image = read_radiograph(instance)
                except InputError as error:
                    outcome.unreadable[instance.path] = str(error)
                    failures.append(unseen("radiograph", instance.uid, instance.tags, reason_of(error)))
                else:
                    read.add(image.source)
                    yield image

    findings = [*(models.measure_radiographs(images()) if instances else []), *failures]
    outcome.findings += findings
    for source in dict.fromkeys(finding.source for finding in findings):
        own = [finding for finding in findings if finding.source == source]
        outcome.choices.append(Choice(source, source in read, verdict(own, True)))
