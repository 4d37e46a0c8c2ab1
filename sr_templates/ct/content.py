"""A CT's derived objects, and its measurement groups: TID 1410 on the section and TID 1411 in 3D.

OHIF fails on a report that tracks anything without coordinates. So a whole muscle shares the tracking UID
of its outline, and the values of the bones stand outside the groups.
"""

from collections.abc import Iterator, Sequence

from highdicom import sr
from pydicom import Dataset

from pipelines.findings import CuffFinding, Finding, Muscle, Value
from sr_templates import codes, series
from sr_templates.common import HeaderFor, instance_of
from sr_templates.ct.section import section_image
from sr_templates.ct.segmentation import section_segmentation, volume_segmentation
from sr_templates.lines import closed, to_graphic
from sr_templates.measurements import Content, container, finding_site, numbers, signs, source_image
from sr_templates.segments import tracking


def ct_content(findings: Sequence[Finding], header: HeaderFor) -> Content:
    content = Content()
    for finding in findings:
        if not isinstance(finding, CuffFinding):
            continue
        section = section_image(finding, header([finding], series.SECTIONS[finding.side]))
        tissues = section_segmentation(
            finding, section, header([finding], series.SECTION_TISSUES[finding.side])
        )
        in_3d = header([finding], series.VOLUMES[finding.side])
        volume = volume_segmentation(finding, in_3d)
        content.objects += [each for each in (section, tissues, volume) if each is not None]
        content.groups += _section_groups(finding, section)
        if volume is not None:
            content.groups += _volume_groups(finding, volume, in_3d.source.series_uid)
        if bones := numbers(_read_on(finding, "bone")):
            site = finding_site(codes.STRUCTURES["scapula"], finding)
            content.containers.append(container(codes.SCAPULA_ANGLES, [site, *(each[0] for each in bones)]))
    return content


def _read_on(finding: CuffFinding, marks: str, muscle: Muscle | None = None) -> list[Value]:
    return [
        each for each in finding.values if (each.measurement.group.read_on, each.muscle) == (marks, muscle)
    ]


def _section_groups(finding: CuffFinding, section: Dataset) -> Iterator[Dataset]:
    for muscle, outline in finding.outlines.items():
        name, uid = tracking(finding, muscle)
        values = _read_on(finding, "section", muscle)
        graphic = to_graphic(closed(outline.points_px), finding.section.hu.shape)
        yield from sr.PlanarROIMeasurementsAndQualitativeEvaluations(
            tracking_identifier=sr.TrackingIdentifier(uid, name),
            referenced_region=sr.ImageRegion("POLYLINE", graphic, source_image(instance_of(section))),
            finding_sites=[finding_site(codes.STRUCTURES[muscle], finding)],
            measurements=numbers(values),
            qualitative_evaluations=signs(values),
        )


def _volume_groups(finding: CuffFinding, segmentation: Dataset, series_uid: str) -> Iterator[Dataset]:
    segments = {segment.TrackingUID: segment.SegmentNumber for segment in segmentation.SegmentSequence}
    for muscle in finding.outlines:
        name, uid = tracking(finding, muscle)
        if uid in segments and (measurements := numbers(_read_on(finding, "volume", muscle))):
            yield from sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
                tracking_identifier=sr.TrackingIdentifier(uid, name),
                referenced_segment=sr.ReferencedSegment(
                    segmentation.SOPClassUID,
                    segmentation.SOPInstanceUID,
                    segments[uid],
                    source_series=sr.SourceSeriesForSegmentation(series_uid),
                ),
                finding_sites=[finding_site(codes.STRUCTURES[muscle], finding)],
                measurements=measurements,
            )
