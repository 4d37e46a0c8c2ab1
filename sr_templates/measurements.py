"""Measurement groups: TID 1410 on the section, TID 1411 for a whole muscle, and TID 1501 for angles.

OHIF fails on a report that tracks anything without coordinates. So a whole muscle shares the tracking UID
of its outline, and the angles of the bones point to the notch, which is the origin of their frame.
"""

import numpy as np
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code

from pipelines.findings import AngleFinding, CuffFinding, Finding, MeasuredMuscle, Muscle, Points
from sr_templates import codes, wording
from sr_templates.lines import Lines, closed, to_graphic
from sr_templates.segments import tracking
from sr_templates.source import Instance
from sr_templates.uids import derive_uid


def section_groups(finding: CuffFinding, section: Instance) -> list[sr.ContentItem]:
    groups, shape = [], finding.section.hu.shape
    for muscle, result in finding.muscles.items():
        if isinstance(result, MeasuredMuscle):
            name, uid = tracking(finding, muscle)
            measurements, evaluations = _on_section(result), []
            if muscle is Muscle.SUPRASPINATUS and (view := finding.y_view):
                measurements.append(_measurement(codes.OCCUPATION_RATIO, view.occupation_ratio, codes.RATIO))
                evaluations.append(
                    sr.QualitativeEvaluation(codes.TANGENT_SIGN, codes.SIGNS[view.tangent_sign])
                )
            outline = to_graphic(closed(result.outline_px), shape)
            groups += sr.PlanarROIMeasurementsAndQualitativeEvaluations(
                tracking_identifier=sr.TrackingIdentifier(uid, name),
                referenced_region=sr.ImageRegion("POLYLINE", outline, _image(section)),
                finding_sites=[_site(codes.STRUCTURES[muscle], finding)],
                measurements=measurements,
                qualitative_evaluations=evaluations,
            )
    if finding.bone_angles_deg:
        name, uid = tracking(finding, "scapula")
        notch = to_graphic(finding.section.from_patient(finding.frame.notch_mm[None]), shape)
        origin = sr.CoordinatesForMeasurement("POINT", notch, _image(section))
        groups += sr.MeasurementsAndQualitativeEvaluations(
            tracking_identifier=sr.TrackingIdentifier(uid, name),
            finding_sites=[_site(codes.STRUCTURES["scapula"], finding)],
            measurements=[
                _measurement(codes.BONE_ANGLES[angle], degrees, codes.DEGREE, at=None if number else origin)
                for number, (angle, degrees) in enumerate(finding.bone_angles_deg.items())
            ],
        )
    return groups


def volume_groups(finding: CuffFinding, segmentation: Dataset, series_uid: str) -> list[sr.ContentItem]:
    numbers = {segment.TrackingUID: segment.SegmentNumber for segment in segmentation.SegmentSequence}
    groups = []
    for muscle, whole in finding.whole_muscles.items():
        name, uid = tracking(finding, muscle)
        if uid in numbers and isinstance(finding.muscles.get(muscle), MeasuredMuscle):
            measurements = [
                _measurement(codes.WHOLE_FAT_SHARE, 100 * whole.fat_share, codes.PERCENT),
                _measurement(codes.WHOLE_ATTENUATION, whole.mean_hu, codes.HOUNSFIELD_UNIT),
            ]
            if whole.volume_ml is not None:
                measurements.insert(0, _measurement(codes.VOLUME, whole.volume_ml, codes.MILLILITRE))
            groups += sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
                tracking_identifier=sr.TrackingIdentifier(uid, name),
                referenced_segment=sr.ReferencedSegment(
                    segmentation.SOPClassUID,
                    segmentation.SOPInstanceUID,
                    numbers[uid],
                    source_series=sr.SourceSeriesForSegmentation(series_uid),
                ),
                finding_sites=[_site(codes.STRUCTURES[muscle], finding)],
                measurements=measurements,
            )
    return groups


def angle_groups(finding: AngleFinding, image: Instance) -> list[sr.ContentItem]:
    def group(name: Code, value: float, unit: Code, margin: float | None, drawn: Points) -> sr.ContentItem:
        at = sr.CoordinatesForMeasurement("POLYLINE", to_graphic(drawn, finding.picture.shape), _image(image))
        return sr.MeasurementsAndQualitativeEvaluations(
            tracking_identifier=sr.TrackingIdentifier(
                derive_uid(image.sop_instance_uid, finding.landmarks_px, name.value),
                f"{wording.shoulder_name(finding)}, {name.meaning.lower()}",
            ),
            finding_sites=[_site(codes.SHOULDER, finding)],
            measurements=[_measurement(name, value, unit, margin, at)],
        )[0]

    lines = Lines.of(finding)
    groups = [group(codes.CSA, finding.csa_deg, codes.DEGREE, finding.csa_uncertainty_deg, lines.angle)]
    if finding.acromion_index is not None:
        bracket = np.concatenate([lines.to_acromion[::-1], lines.to_tuberosity])
        margin = finding.acromion_index_uncertainty
        groups.append(group(codes.ACROMION_INDEX, finding.acromion_index, codes.RATIO, margin, bracket))
    return groups


def _on_section(result: MeasuredMuscle) -> list[sr.Measurement]:
    measurements = []
    for field, name in codes.RATIOS.items() if result.ratios else ():
        margin = 100 * getattr(result.margins, field) if result.margins else None
        measurements.append(_measurement(name, 100 * getattr(result.ratios, field), codes.PERCENT, margin))
    measurements.append(
        _measurement(codes.PREMORBID_AREA, result.premorbid_area_mm2, codes.SQUARE_MILLIMETRE)
    )
    if result.mean_hu is not None:
        measurements.append(_measurement(codes.MEAN_ATTENUATION, result.mean_hu, codes.HOUNSFIELD_UNIT))
    return measurements


def _measurement(
    name: Code,
    value: float,
    unit: Code,
    margin: float | None = None,
    at: sr.CoordinatesForMeasurement | None = None,
) -> sr.Measurement:
    digits = 3 if unit is codes.RATIO else 1
    measurement = sr.Measurement(name, round(float(value), digits), unit)
    children: list[sr.ContentItem] = []
    if margin is not None:
        children.append(
            sr.NumContentItem(codes.UNCERTAINTY, round(float(margin), digits), unit, None, "HAS PROPERTIES")
        )
    if at is not None:
        children.append(at)
    if children:
        measurement[0].ContentSequence = children
    return measurement


def _image(instance: Instance) -> sr.SourceImageForRegion:
    return sr.SourceImageForRegion(instance.sop_class_uid, instance.sop_instance_uid)


def _site(place: Code, finding: Finding) -> sr.FindingSite:
    side = wording.known_side(finding)
    return sr.FindingSite(place, codes.LATERALITIES[side] if side else None)
