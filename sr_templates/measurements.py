"""Measurement groups: TID 1410 on the section, TID 1411 for a whole muscle, and TID 1501 on a radiograph.

OHIF fails on a report that tracks anything without coordinates. So a whole muscle shares the tracking UID
of its outline, and the angles of the scapula stand outside the groups.
"""

from collections.abc import Iterator

import numpy as np
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code

from pipelines.findings import AngleFinding, CuffFinding, Distance, Finding, MeasuredMuscle, Muscle, Points
from sr_templates import codes, wording
from sr_templates.lines import Lines, closed, to_graphic
from sr_templates.segments import tracking
from sr_templates.source import Instance
from sr_templates.uids import derive_uid


def section_groups(finding: CuffFinding, section: Instance) -> Iterator[Dataset]:
    for muscle, result in finding.muscles.items():
        if isinstance(result, MeasuredMuscle):
            name, uid = tracking(finding, muscle)
            values, signs = list(_on_section(muscle, result)), []
            if muscle is Muscle.SUPRASPINATUS and (view := finding.y_view):
                values.append(_number(codes.OCCUPATION_RATIO, view.occupation_ratio, codes.RATIO))
                signs.append(sr.QualitativeEvaluation(codes.TANGENT_SIGN, codes.SIGNS[view.tangent_sign]))
            outline = to_graphic(closed(result.outline_px), finding.section.hu.shape)
            yield from sr.PlanarROIMeasurementsAndQualitativeEvaluations(
                tracking_identifier=sr.TrackingIdentifier(uid, name),
                referenced_region=sr.ImageRegion("POLYLINE", outline, _image(section)),
                finding_sites=[_site(codes.STRUCTURES[muscle], finding)],
                measurements=values,
                qualitative_evaluations=signs,
            )


def scapula_angles(finding: CuffFinding) -> list[Dataset]:
    angles = finding.bone_angles_deg.items()
    values = (_number(codes.BONE_ANGLES[angle], degrees, codes.DEGREE)[0] for angle, degrees in angles)
    return [_site(codes.STRUCTURES["scapula"], finding), *values]


def volume_groups(finding: CuffFinding, segmentation: Dataset, series_uid: str) -> Iterator[Dataset]:
    numbers = {segment.TrackingUID: segment.SegmentNumber for segment in segmentation.SegmentSequence}
    for muscle, whole in finding.whole_muscles.items():
        name, uid = tracking(finding, muscle)
        if uid in numbers and isinstance(finding.muscles.get(muscle), MeasuredMuscle):
            values = [
                _number(codes.WHOLE_FAT_SHARE, 100 * whole.fat_share, codes.PERCENT),
                _number(codes.WHOLE_ATTENUATION, whole.mean_hu, codes.HOUNSFIELD_UNIT),
            ]
            if whole.volume_ml is not None:
                values.insert(0, _number(codes.VOLUME, whole.volume_ml, codes.MILLILITRE))
            yield from sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
                tracking_identifier=sr.TrackingIdentifier(uid, name),
                referenced_segment=sr.ReferencedSegment(
                    segmentation.SOPClassUID,
                    segmentation.SOPInstanceUID,
                    numbers[uid],
                    source_series=sr.SourceSeriesForSegmentation(series_uid),
                ),
                finding_sites=[_site(codes.STRUCTURES[muscle], finding)],
                measurements=values,
            )


def angle_groups(finding: AngleFinding, image: Instance) -> Iterator[Dataset]:
    def group(name: Code, value: float, unit: Code, margin: float | None, drawn: Points) -> Dataset:
        at = sr.CoordinatesForMeasurement("POLYLINE", to_graphic(drawn, finding.picture.shape), _image(image))
        values = [_number(name, value, unit, at)]
        if margin is not None:
            values.append(_number(codes.MARGINS[name], margin, unit))
        return sr.MeasurementsAndQualitativeEvaluations(
            tracking_identifier=sr.TrackingIdentifier(
                derive_uid(image.sop_instance_uid, finding.landmarks_px, name.value),
                f"{wording.shoulder_name(finding)}, {name.meaning.lower()}",
            ),
            finding_sites=[_site(codes.SHOULDER, finding)],
            measurements=values,
        )[0]

    lines = Lines.of(finding)
    angle = group(codes.CSA, finding.csa_deg, codes.DEGREE, finding.csa_uncertainty_deg, lines.angle)
    if wording.cautions(finding):
        # OHIF shows a group's comment on the image, and none of the report's other text.
        angle.ContentSequence.append(sr.TextContentItem(codes.COMMENT, wording.SEE_CAUTIONS, "CONTAINS"))
    yield angle
    if finding.acromion_index is not None:
        bracket = np.concatenate([lines.to_acromion[::-1], lines.to_tuberosity])
        margin = finding.acromion_index_uncertainty
        yield group(codes.ACROMION_INDEX, finding.acromion_index, codes.RATIO, margin, bracket)
    if isinstance(gap := finding.acromiohumeral, Distance):
        name = codes.ACROMIOHUMERAL[gap.calibrated]
        yield group(name, gap.distance_mm, codes.MILLIMETRE, gap.uncertainty_mm, gap.ends_px)


def _on_section(muscle: Muscle, result: MeasuredMuscle) -> Iterator[sr.Measurement]:
    if ratios := result.ratios:
        fields = {
            codes.DEGENERATION[muscle]: "degeneration",
            codes.ATROPHY: "atrophy",
            codes.FATTY_INFILTRATION: "fatty_infiltration",
            codes.SECONDARY_BONE: "secondary_bone",
        }
        values = [(name, getattr(ratios, field)) for name, field in fields.items()]
        if result.margins:
            first, *rest = (
                (codes.MARGINS[name], getattr(result.margins, field)) for name, field in fields.items()
            )
            # OHIF shows only the first five numbers, so the other margins come after the four ratios.
            values = [values[0], first, *values[1:], *rest]
        yield from (_number(name, 100 * value, codes.PERCENT) for name, value in values)
    yield _number(codes.PREMORBID_AREA, result.premorbid_area_mm2, codes.SQUARE_MILLIMETRE)
    if result.mean_hu is not None:
        yield _number(codes.MEAN_ATTENUATION, result.mean_hu, codes.HOUNSFIELD_UNIT)


def _number(name: Code, value: float, unit: Code, *at: sr.CoordinatesForMeasurement) -> sr.Measurement:
    digits = 3 if unit is codes.RATIO else 1
    return sr.Measurement(name, round(float(value), digits), unit, referenced_coordinates=at)


def _image(instance: Instance) -> sr.SourceImageForRegion:
    return sr.SourceImageForRegion(instance.sop_class_uid, instance.sop_instance_uid)


def _site(place: Code, finding: Finding) -> sr.FindingSite:
    side = wording.known_side(finding)
    return sr.FindingSite(place, codes.LATERALITIES[side] if side else None)
