"""A radiograph's presentation state, and a measurement group (TID 1501) for each of its numbers."""

from collections.abc import Iterator, Sequence

from highdicom import sr
from pydicom import Dataset

from pipelines.catalogue import drawn
from pipelines.findings import AngleFinding, Finding
from sr_templates import codes, series, wording
from sr_templates.header import HeaderFor
from sr_templates.lines import to_graphic
from sr_templates.measurements import Content, finding_site, numbers, source_image
from sr_templates.radiograph.presentation import presentation_state
from sr_templates.references import Reference
from sr_templates.uids import derive_uid


def radiograph_content(findings: Sequence[Finding], header: HeaderFor) -> Content:
    content = Content()
    measured = [
        finding for finding in findings if isinstance(finding, AngleFinding) and drawn(finding.values)
    ]
    for source in dict.fromkeys(finding.source for finding in measured):
        on_image = [finding for finding in measured if finding.source == source]
        lines = header(on_image, series.RADIOGRAPH_LINES)
        if (state := presentation_state(on_image, lines)) is not None:
            content.objects.append(state)
        for finding in on_image:
            content.groups += _groups(finding, lines.source.references[0])
    return content


def _groups(finding: AngleFinding, image: Reference) -> Iterator[Dataset]:
    for index, (value, line_px) in enumerate(drawn(finding.values)):
        name = codes.name_of(value)
        at = sr.CoordinatesForMeasurement("POLYLINE", to_graphic(line_px, finding.shape), source_image(image))
        group = sr.MeasurementsAndQualitativeEvaluations(
            tracking_identifier=sr.TrackingIdentifier(
                derive_uid(image.sop_instance_uid, finding.landmarks_px, name.value),
                f"{wording.shoulder_name(finding)}, {name.meaning.lower()}",
            ),
            finding_sites=[finding_site(codes.SHOULDER, finding)],
            measurements=numbers([value], at),
        )[0]
        if index == 0 and wording.cautions(finding):
            # OHIF shows a group's comment on the image, and none of the report's other text.
            group.ContentSequence.append(sr.TextContentItem(codes.COMMENT, wording.SEE_CAUTIONS, "CONTAINS"))
        yield group
