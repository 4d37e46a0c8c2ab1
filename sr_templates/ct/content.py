"""A CT's derived objects, and its measurement groups: TID 1501 on the section and TID 1411 in 3D.

OHIF fails on a report that tracks anything without coordinates. So a whole muscle shares the tracking UID
of its outline, and the values of the bones stand outside the groups.

Beside the outline of a TID 1410 group OHIF writes five numbers, and these labels overlap. In TID 1501 the
outline stands under a number, and OHIF then leaves out every number that names a finding site. So all but a
muscle's first two numbers do.
"""

from collections.abc import Iterator, Sequence

from pydicom import Dataset

from pipelines.findings import CuffFinding, Finding, Muscle, Points, Value
from sr_templates import codes, series
from sr_templates.ct.section import section_image
from sr_templates.ct.segmentation import section_segmentation, volume_segmentation
from sr_templates.header import HeaderFor
from sr_templates.items import CONTAINS, container, content_item, coordinates, image
from sr_templates.lines import closed, to_graphic
from sr_templates.measurements import Content, finding_site, group, interval, number, numbers, numeric, signs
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
            content.containers.append(container(codes.SCAPULA_ANGLES, [site, *bones]))
    return content


def _read_on(finding: CuffFinding, marks: str, muscle: Muscle | None = None) -> list[Value]:
    return [
        each for each in finding.values if (each.measurement.group.read_on, each.muscle) == (marks, muscle)
    ]


def _segment_numbers(segmentation: Dataset) -> dict[str, int]:
    return {
        each.TrackingUID: each.SegmentNumber for each in segmentation.SegmentSequence if "TrackingUID" in each
    }


def _section_groups(finding: CuffFinding, section: Dataset, tissues: Dataset) -> Iterator[bytes]:
    segments = _segment_numbers(tissues)
    for muscle in finding.outlines:
        name, uid = tracking(finding, muscle)
        values = _read_on(finding, "section", muscle)
        children = [
            finding_site(codes.STRUCTURES[muscle], finding),
            *_on_outline(numeric(values), finding, muscle, section),
            *signs(values),
            image(codes.SEGMENT, reference_to(tissues), ReferencedSegmentNumber=segments[uid]),
            image(codes.SEGMENTED_IMAGE, reference_to(section)),
        ]
        yield group("1501", name, uid, children)


def _on_outline(values: list[Value], finding: CuffFinding, muscle: Muscle, section: Dataset) -> list[bytes]:
    def at(shape: str, points_px: Points) -> list[bytes]:
        return [coordinates(shape, to_graphic(points_px, finding.section.hu.shape), reference_to(section))]

    points_px, site = finding.outlines[muscle].points_px, finding_site(codes.STRUCTURES[muscle])
    graphics = [at("POLYLINE", closed(points_px)), []]
    if muscle is Muscle.SUBSCAPULARIS and len(values) > 1:
        # A label stands to the right of the first graphic, which here would be on teres minor.
        foot_px = points_px[points_px[:, 1] > points_px[:, 1].max() - FOOT_PX].mean(axis=0, keepdims=True)
        graphics = [at("POINT", foot_px), graphics[0]]
    return [
        *(number(value, *graphic) for value, graphic in zip(values, graphics, strict=False)),
        *(item for value in values[:2] for item in interval(value, site)),
        *numbers(values[2:], site),
    ]


def _volume_groups(finding: CuffFinding, segmentation: Dataset, series_uid: str) -> Iterator[bytes]:
    segments = _segment_numbers(segmentation)
    for muscle in finding.outlines:
        (name, uid), structure = tracking(finding, muscle), codes.STRUCTURES[muscle]
        measurements = numbers(_read_on(finding, "volume", muscle), finding_site(structure))
        if uid in segments and measurements:
            children = [
                finding_site(structure, finding),
                *measurements,
                image(codes.SEGMENT, reference_to(segmentation), ReferencedSegmentNumber=segments[uid]),
                content_item(CONTAINS, "UIDREF", codes.SEGMENTED_SERIES, UID=series_uid),
            ]
            yield group("1411", name, uid, children)
