from dataclasses import replace
from pathlib import Path

import highdicom as hd
import numpy as np
import pytest
from pydicom.sr.codedict import codes as standard
from pydicom.sr.coding import Code

from pipelines.catalogue import ct, possible_values
from pipelines.catalogue.measurement import StandardCode
from pipelines.findings import Caution, Muscle, Thresholds
from sr_templates import codes, series
from sr_templates.fallback import as_comprehensive_sr
from sr_templates.history import issued_report
from sr_templates.kinds import is_own_result, result_kind
from tests.peers import run
from tests.sr_templates.examples import (
    ABDUCTED,
    GAP,
    LANDMARKS_PX,
    angles,
    cuff,
    declined,
    dx,
    items,
    numbers,
    partly_measured,
    report_of,
    results,
    stored,
    texts,
)
from tests.sr_templates.validators import dicom3tools_errors, pixelmed_errors, save

OWN_THRESHOLDS = Thresholds(-20, 150.5, "largest_island")


def groups(report):
    return items(report, "Measurement Group")


def lateralities(report):
    return {each.ConceptCodeSequence[0].CodeMeaning for each in items(report, "Laterality")}


def graphic(group):
    scoord = next(each for each in items(group) if each.get("GraphicType") == "POLYLINE")
    image = scoord.ContentSequence[0].ReferencedSOPSequence[0].ReferencedSOPInstanceUID
    return np.reshape(scoord.GraphicData, (-1, 2)), image


def all_of(module, kind):
    values = [list(v.values()) if isinstance(v, dict) else [v] for v in vars(module).values()]
    return [value for some in values for value in some if isinstance(value, kind)]


def test_a_muscle_has_its_numbers_and_its_outline_on_the_section():
    finding = cuff("L")
    section, tissues, volume, _, report = results(finding)
    muscle, group = Muscle.SUBSCAPULARIS, groups(report)[1]
    assert texts(group) == ["Left subscapularis"]
    assert numbers(group) == pytest.approx(
        {
            "DEGENERATION_SSC": 100 * finding.number(ct.DEGENERATION, muscle),
            "DEGENERATION_U90": 4,
            "FAT_FRAC_SSC": 100 * finding.number(ct.FAT_FRACTION, muscle),
            "FAT_FRACTION_U90": 8,
            "ATROPHY_U90": 5,
            "FATTY_INFIL_U90": 2,
            "SEC_BONE_U90": 1,
            "ATROPHY": 100 * finding.number(ct.ATROPHY, muscle),
            "FATTY_INFIL": 100 * finding.number(ct.FATTY_INFILTRATION, muscle),
            "SECONDARY_BONE": 100 * finding.number(ct.SECONDARY_BONE, muscle),
            "PREMORBID_AREA": finding.number(ct.PREMORBID_AREA, muscle),
            "112181": finding.number(ct.MEAN_HU, muscle),
        },
        abs=0.051,
    )
    points, image = graphic(group)
    assert image == section.SOPInstanceUID
    outline = finding.outlines[muscle].points_px
    assert points == pytest.approx(np.vstack([outline, outline[0]]) + 0.5)
    assert lateralities(report) == {"Left"}
    tracked = items(group, "Tracking Unique Identifier")[0].UID
    assert tracked == tissues.SegmentSequence[4].TrackingUID == volume.SegmentSequence[1].TrackingUID


def test_a_muscle_names_its_premorbid_segment_and_only_two_numbers_are_labels():
    _, tissues, *_, report = results(cuff())
    read = hd.sr.Comprehensive3DSR.from_dataset(report).content.get_image_measurement_groups()
    assert [each.get_measurements()[0].name.value[:12] for each in read] == ["DEGENERATION"] * 4
    for group, muscle in zip(groups(report), Muscle, strict=False):
        [region] = items(group, "Referenced Segment")
        segment = tissues.SegmentSequence[region.ReferencedSOPSequence[0].ReferencedSegmentNumber - 1]
        assert segment.SegmentLabel == f"R {muscle.label}, premorbid"
    labels = [each for group in groups(report) for each in items(group) if each.ValueType == "NUM"]
    assert len([number for number in labels if not items(number, "Finding Site")]) == 2 * 4


def test_highdicom_reads_the_whole_muscles_and_the_scapula():
    *_, volume, _, report = results(cuff())
    content = hd.sr.Comprehensive3DSR.from_dataset(report).content
    whole = content.get_volumetric_roi_measurement_groups()[2]
    assert [each.value for each in whole.get_measurements()] == [42, 9, 7, 7, 44]
    assert whole.referenced_segment.referenced_sop_instance_uid == volume.SOPInstanceUID
    assert whole.referenced_segment.referenced_segment_numbers == [3]
    assert numbers(*items(report, "SCAPULA_ANGLES")) == {"GLENOID_VERSION": -7.2, "GLENOID_INCLIN": 5.6}
    assert "Glenoid retroversion 7 degrees" in " ".join(texts(report))


def test_what_would_mislead_has_a_reason_and_no_number():
    report = report_of(partly_measured())
    assert list(numbers(groups(report)[0])) == ["PREMORBID_AREA"]
    assert list(numbers(groups(report)[-1])) == ["FAT_FRAC_3D", "FAT_FRAC_3D_U90", "FAT_3D", "MEAN_HU_3D"]
    assert not any("teres" in texts(group)[0] for group in groups(report))
    assert texts(report, "NOT_MEASURED") == [
        "Right shoulder, degeneration, fat fraction, atrophy, fatty infiltration, secondary bone, mean "
        "attenuation, tangent sign on the Y view, volume, fat fraction in 3D, fat share in 3D, mean "
        "attenuation in 3D of supraspinatus: The arm is raised.",
        "Right shoulder, teres minor: The scan cuts it.",
        "Right shoulder, volume of infraspinatus: The scan holds only part of the muscle.",
    ]


def test_a_declined_shoulder_has_a_reason_and_no_number():
    report = report_of(declined())
    assert texts(report, "NOT_MEASURED") == ["Left shoulder, CT: Metal lies at the joint."]
    assert numbers(report) == {}
    assert report.ConceptNameCodeSequence[0].CodeValue == "NO_MEASUREMENT"
    assert "outliner 0123456789ab" in texts(report, "INTENDED_USE")[0]


@pytest.mark.parametrize(
    "finding", [cuff(thresholds=OWN_THRESHOLDS), declined()], ids=["measured", "declined"]
)
def test_every_ct_report_states_the_thresholds_and_the_rule(finding):
    said = " ".join(texts(report_of(finding, thresholds=OWN_THRESHOLDS)))
    assert "below -20 HU" in said and "above 150.5 HU" in said and "largest island rule" in said


def test_the_angle_and_index_lie_on_the_landmarks():
    report = report_of(angles())
    angle, index = groups(report)
    assert numbers(report) == {"CSA": 29.6, "CSA_U90": 2.1, "ACROMION_INDEX": 0.67, "ACROMION_U90": 0.04}
    assert graphic(angle)[0] == pytest.approx(LANDMARKS_PX[[1, 0, 2]] + 0.5)
    assert graphic(index)[0][[0, -1]] == pytest.approx(LANDMARKS_PX[2:] + 0.5)
    assert graphic(angle)[1] == graphic(index)[1] == dx().SOPInstanceUID
    assert (report.VerificationFlag, report.PreliminaryFlag) == ("UNVERIFIED", "PRELIMINARY")
    [context] = [text for text in texts(report) if "Moor" in text]
    assert "not a diagnosis" in context and "1.5 degrees above" in context


@pytest.mark.parametrize(
    ("calibrated", "code", "words"),
    [(True, "AHD", "(calibrated)"), (False, "AHD_UNCALIBRATED", "(not calibrated)")],
)
def test_the_acromiohumeral_distance_says_whether_it_is_calibrated(calibrated, code, words):
    report = report_of(angles(replace(GAP, calibrated=calibrated)))
    group = groups(report)[-1]
    assert numbers(group) == {code: 9.2, "AHD_U90": 1.5}
    assert graphic(group)[0] == pytest.approx(GAP.graphic_px + 0.5)
    assert f"acromiohumeral distance 9.2 +/- 1.5 mm {words}" in texts(report, "Summary")[0]


def test_a_distance_that_is_withheld_has_its_reason():
    report = report_of(angles(GAP.withheld(ABDUCTED)))
    assert texts(report, "NOT_MEASURED") == ["Right shoulder, acromiohumeral distance: The arm is abducted."]
    assert len(groups(report)) == 2


def test_an_assumed_side_is_said_first_and_never_coded():
    state, key_image, report = results(angles(side_assumed=True))
    assert lateralities(report) == set()
    assert "Caution: see the key image" in texts(groups(report)[0])
    assert not state.Laterality and not key_image.Laterality and "ImageLaterality" not in key_image
    assert texts(items(report, "Qualitative Evaluations")[0])[0].startswith(
        "Right shoulder (side assumed): No tag"
    )


def test_as_plain_text_cautions_come_before_the_summary_and_that_before_the_numbers(tmp_path):
    [path] = save(
        [report_of(angles(cautions=(Caution("side", "The tags say left, at ≥ 5° ± 2°."),)))], tmp_path
    )
    text = run("dsrdump", "+Pl", path).stdout
    caution = "The tags say left, at >= 5 degrees +/- 2 degrees."
    assert (
        text.index(caution) < text.index("critical shoulder angle 29.6 +/- 2.1 degrees") < text.index("NUM")
    )


def test_the_evidence_holds_every_object_that_the_content_names():
    report = report_of(cuff("R"), cuff("L"))
    [study] = report.CurrentRequestedProcedureEvidenceSequence
    listed = [
        i.ReferencedSOPInstanceUID for s in study.ReferencedSeriesSequence for i in s.ReferencedSOPSequence
    ]
    named = {
        each.ReferencedSOPSequence[0].ReferencedSOPInstanceUID
        for each in items(report)
        if each.ValueType == "IMAGE"
    }
    assert len(named) == 6 and named < set(listed)
    assert len(listed) == len(set(listed)) == 20 + 6


@pytest.mark.parametrize(
    "findings",
    [[partly_measured(), declined()], [angles(), declined("radiograph")], [declined()]],
    ids=["ct", "radiograph", "declined"],
)
def test_pixelmed_finds_no_error(findings, tmp_path):
    assert pixelmed_errors(*save([report_of(*findings)], tmp_path)) == []


def test_the_fallback_has_the_same_content_and_names_the_earlier_fallback(tmp_path):
    first = report_of(angles())
    second = report_of(angles(csa_deg=35.0), predecessors=[issued_report(first)])
    fallback = stored(as_comprehensive_sr(second))
    assert fallback.SOPClassUID.name == "Comprehensive SR Storage" != second.SOPClassUID.name
    assert fallback.SOPInstanceUID == as_comprehensive_sr(second).SOPInstanceUID != second.SOPInstanceUID
    assert fallback.ContentSequence == second.ContentSequence
    [named] = fallback.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    assert named.ReferencedSOPInstanceUID == as_comprehensive_sr(first).SOPInstanceUID
    assert result_kind(fallback) == "report" and is_own_result(fallback) and issued_report(fallback) is None
    assert dicom3tools_errors(save([second, fallback], tmp_path)) == []


def test_standard_codes_mean_what_we_take_them_to_mean():
    known = {}
    for scheme in (standard.SCT, standard.DCM):
        for code in scheme.concepts.values():
            known.setdefault((code.scheme_designator, code.value), set()).add(code.meaning.lower())
    catalogued = [Code(*row.code) for row, _ in possible_values() if isinstance(row.code, StandardCode)]
    ours = [code for code in [*all_of(codes, Code), *catalogued] if code.scheme_designator in ("SCT", "DCM")]
    assert len(ours) > 25
    assert [c for c in ours if c.meaning.lower() not in known.get((c.scheme_designator, c.value), ())] == []


def test_the_manual_lists_every_private_code_and_series():
    manual = (Path(__file__).parents[2] / "docs" / "objects.md").read_text()
    private = [
        f"`{code.value}`" for code in all_of(codes, Code) if code.scheme_designator == codes.PRIVATE_SCHEME
    ]
    assert [
        name
        for name in [*private, *(str(s.number) for s in all_of(series, series.Series))]
        if name not in manual
    ] == []
