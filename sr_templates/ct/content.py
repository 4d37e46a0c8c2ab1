"""A CT's derived objects, and its measurement groups: TID 1501 on the section and TID 1411 in 3D.

OHIF fails on a report that tracks anything without coordinates. So a whole muscle shares the tracking UID
of its outline, and the values of the bones stand outside the groups.

Beside the outline of a TID 1410 group OHIF writes five numbers, and these labels overlap. In TID 1501 the
outline stands under a number, and OHIF then leaves out every number that names a finding site. So all but a
muscle's first two numbers do.
"""

from collections.abc import Iterator, Sequence

from highdicom import sr
from pydicom import Dataset

from pipelines.findings import CuffFinding, Finding, Muscle, Points, Value
from sr_templates import codes, series
from sr_templates.ct.section import section_image
from sr_templates.ct.segmentation import section_segmentation, volume_segmentation
from sr_templates.header import HeaderFor
from sr_templates.lines import closed, to_graphic
from sr_templates.measurements import Content, container, finding_site, numbers, numeric, signs, source_image
from sr_templates.references import reference_to
from sr_templates.segments import tracking

FOOT_PX = 12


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
        if tissues is not None:
            content.groups += _section_groups(finding, section, tissues)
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


def _segment_numbers(segmentation: Dataset) -> dict[str, int]:
    return {
        each.TrackingUID: each.SegmentNumber for each in segmentation.SegmentSequence if "TrackingUID" in each
    }


def _section_groups(finding: CuffFinding, section: Dataset, tissues: Dataset) -> Iterator[Dataset]:
    segments = _segment_numbers(tissues)
    for muscle in finding.outlines:
        name, uid = tracking(finding, muscle)
        values = _read_on(finding, "section", muscle)
        [group] = sr.MeasurementsAndQualitativeEvaluations(
            tracking_identifier=sr.TrackingIdentifier(uid, name),
            finding_sites=[finding_site(codes.STRUCTURES[muscle], finding)],
            measurements=_on_outline(numeric(values), finding, muscle, section),
            qualitative_evaluations=signs(values),
        )
        image = sr.SourceImageForSegmentation(section.SOPClassUID, section.SOPInstanceUID)
        group.ContentSequence.extend(
            sr.ReferencedSegment(
                tissues.SOPClassUID, tissues.SOPInstanceUID, segments[uid], source_images=[image]
            )
        )
        yield group


def _on_outline(
    values: list[Value], finding: CuffFinding, muscle: Muscle, section: Dataset
) -> list[sr.Measurement]:
    def coordinates(shape: str, points_px: Points) -> sr.CoordinatesForMeasurement:
        graphic = to_graphic(points_px, finding.section.hu.shape)
        return sr.CoordinatesForMeasurement(shape, graphic, source_image(reference_to(section)))

    points_px = finding.outlines[muscle].points_px
    graphics = [[coordinates("POLYLINE", closed(points_px))], []]
    if muscle is Muscle.SUBSCAPULARIS and len(values) > 1:
        # A label stands to the right of the first graphic, which here would be on teres minor.
        foot_px = points_px[points_px[:, 1] > points_px[:, 1].max() - FOOT_PX].mean(axis=0, keepdims=True)
        graphics = [[coordinates("POINT", foot_px)], graphics[0]]
    labelled = [numbers([value], *at) for value, at in zip(values, graphics, strict=False)]
    others = [*(interval for each in labelled for interval in each[1:]), *numbers(values[2:])]
    return [*(each[0] for each in labelled), *_with_site(others, muscle)]


def _with_site(measurements: list[sr.Measurement], muscle: Muscle) -> list[sr.Measurement]:
    site = sr.FindingSite(codes.STRUCTURES[muscle])
    for measurement in measurements:
        measurement[0].ContentSequence = [site]
    return measurements


def _volume_groups(finding: CuffFinding, segmentation: Dataset, series_uid: str) -> Iterator[Dataset]:
    segments = _segment_numbers(segmentation)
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
                measurements=_with_site(measurements, muscle),
            )
