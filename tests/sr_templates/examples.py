"""Findings with every part filled in, the images that they describe, and ways to look into the results."""

from dataclasses import replace
from datetime import datetime
from io import BytesIO
from pathlib import Path

import numpy as np
from pydicom import dcmread

from pipelines import findings as f
from pipelines.catalogue import ct
from pipelines.catalogue.radiograph import ACROMIOHUMERAL_DISTANCE, ACROMION_INDEX
from pipelines.ct.composition import classify_tissues
from pipelines.ct.muscle_values import muscle_values
from pipelines.dicom.identity import repair_uids
from pipelines.dicom.instance import Instance
from pipelines.radiograph.values import RadiographMarks, values_from_marks
from sr_templates.kinds import result_kind
from sr_templates.results import build_results
from tests.builders import AXIAL, ct_series, radiograph

MODELS = (f.ModelId("outliner", "0123456789ab"), f.ModelId("locator", "ba9876543210"))
NOW = datetime(2025, 3, 4, 5, 6, 7)
BOX = np.s_[3:15, 5:29, 9:39]
LANDMARKS_PX = np.array([[200.0, 220], [192, 130], [110, 90], [70, 180]])
GAP = f.Value(
    ACROMIOHUMERAL_DISTANCE, 9.24, 1.51, graphic_px=np.array([[135.0, 98], [138, 120]]), calibrated=False
)
ABDUCTED = f.Reason("abducted", "The arm is abducted.")
NO_INDEX = f.Value(ACROMION_INDEX, reason=ABDUCTED)
CUT = f.Reason("scan_edge", "The scan cuts it.")
_MARGINS = dict(zip((*ct.RATIOS, ct.FAT_FRACTION), (0.05, 0.02, 0.01, 0.04, 0.08), strict=True))
_CENTRES_PX = dict(zip(f.Muscle, [(35, 16), (18, 50), (52, 44), (50, 74)], strict=True))


def frame(side):
    lateral, anterior = np.array([[-0.8, -0.6, 0], [0.6, -0.8, 0]]) * [1 if side == "R" else -1, 1, 1]
    return f.Frame(np.array([-4.0, 2, 118]), lateral, anterior, np.array([0, 0, 1.0]))


def cuff(side="R", **changes):
    """Four round muscles, each with a rim of fat, a fatty streak and a speck of bone. 70 columns wide."""
    axes, thresholds = frame(side), f.Thresholds()
    row, column = np.ogrid[:90, :70]
    hu = np.full((90, 70), -100, np.float32)
    hu[:2] = np.nan
    section = f.Plane(hu, 0.5, axes.to_patient(np.array([0, 17.0, 16])), -axes.anterior, -axes.superior)
    outlines = {}
    for number, (muscle, (x, y)) in enumerate(_CENTRES_PX.items()):
        radius = np.hypot(column - x, row - y)
        hu[radius < 11 - number] = 50
        hu[y - 3 : y, x - 4 : x + 4], hu[y + 2 : y + 5, x : x + 3] = -80, 400
        tissues = classify_tissues(section, radius < 13, thresholds)
        turn = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        outline = np.column_stack([x + 13 * np.cos(turn), y + 13 * np.sin(turn)])
        outlines[muscle] = f.Outline(outline, tissues)
    bones = np.full((40, 48), 300, np.float32)
    overview = f.Plane(bones, 1.0, axes.to_patient(np.array([12.0, 0, 20])), -axes.lateral, -axes.superior)
    values = [
        f.Value(ct.Y_VIEW_PLACE, 2.0, muscle=f.Muscle.SUPRASPINATUS),
        f.Value(ct.TANGENT_SIGN, False, muscle=f.Muscle.SUPRASPINATUS),
        f.Value(ct.GLENOID_VERSION, -7.2),
        f.Value(ct.GLENOID_INCLINATION, 5.6),
    ]
    finding = f.CuffFinding(
        source="ct", side=side, values=(), models=MODELS, frame=axes, section=section, arm=f.Arm.DOWN,
        overview=overview, outlines=outlines, thresholds=thresholds, voxel_labels=voxel_labels(),
    )  # fmt: skip
    for n, (muscle, outline) in enumerate(outlines.items()):
        on_section = muscle_values(finding, muscle, outline.tissues)
        values += [replace(each, uncertainty=_MARGINS.get(each.measurement)) for each in on_section]
        whole = {ct.VOLUME: 40.0 + n, ct.FAT_SHARE_3D: 0.07, ct.MEAN_HU_3D: 44.0}
        values += [
            f.Value(row, number, muscle=muscle)
            for row, number in whole.items()
            if muscle in row.group.muscles
        ]
        values.append(f.Value(ct.FAT_FRACTION_3D, 0.09, 0.07, muscle=muscle))
    finding = finding.with_values(values)
    return replace(finding, **changes)


def voxel_labels(to_patient=AXIAL):
    """Six ragged blocks, none of which spans every slice."""
    values = np.zeros((12, 24, 30), np.uint8)
    for n in range(6):
        values[n : n + 6, 12 * (n % 2) :, 10 * (n // 2) :][:, :11, :9] = n + 1
    values[np.random.default_rng(0).random(values.shape) < 0.1] = 0
    shift = np.eye(4)
    shift[:3, 3] = [side.start for side in BOX]
    return f.VoxelLabels(values, to_patient @ shift)


def partly_measured():
    whole = cuff()
    raised, part = (
        f.Reason("arm_raised", "The arm is raised."),
        f.Reason("partly_scanned", "The scan holds only part of the muscle."),
    )
    values = [
        *(
            each.withheld(raised)
            for each in whole.values
            if each.muscle is f.Muscle.SUPRASPINATUS and each.measurement is not ct.PREMORBID_AREA
        ),
        *(each.withheld(CUT) for each in whole.values if each.muscle is f.Muscle.TERES_MINOR),
        *f.absent([ct.VOLUME], part, f.Muscle.INFRASPINATUS),
    ]
    outlines = {muscle: each for muscle, each in whole.outlines.items() if muscle is not f.Muscle.TERES_MINOR}
    return replace(
        whole.with_values(values),
        outlines=outlines,
        arm=f.Arm.RAISED,
        cautions=(f.Caution("thick_slices", "Slices are 3 mm thick."),),
    )


def angles(*values, csa_deg=29.6, **changes):
    """`values` are added to CSA and the acromion index, or take their place."""
    picture = np.tile(np.linspace(0.1, 0.6, 260, dtype=np.float32), (300, 1))
    plain = f.AngleFinding(
        source="dx", side="R", values=(), models=MODELS, landmarks_px=LANDMARKS_PX, picture=picture
    )
    finding = replace(plain, **changes)
    csa, index, *_ = values_from_marks(RadiographMarks(finding.landmarks_px, finding.pixel_aspect))
    return finding.with_values(
        [
            replace(csa, number=csa_deg, uncertainty=2.1),
            replace(index, number=0.67, uncertainty=0.04),
            *values,
        ]
    )


def declined(kind="ct", **changes):
    source = "ct" if kind == "ct" else "dx"
    return replace(
        f.Declined(kind, source, f.Reason("metal", "Metal lies at the joint."), side="L", models=MODELS),
        **changes,
    )


def dx(**attributes):
    return radiograph((angles().picture * 65535).astype(np.uint16), **attributes)


def stored(dataset, **options):
    """As a reader of the file gets it."""
    file = BytesIO()
    dataset.save_as(file, enforce_file_format=True, **options)
    return dcmread(BytesIO(file.getvalue()))


def parsed(sources):
    """Each source's headers as the pipeline hands them on."""
    for number, header in enumerate(header for headers in sources.values() for header in headers):
        repair_uids(header, Path(str(number)))
    return {name: [Instance(Path(), header, None) for header in headers] for name, headers in sources.items()}


def results(*findings, predecessors=(), now=NOW, thresholds=None, **sources):
    sources = {"ct": sources.get("ct") or ct_series(), "dx": [dx()]} | sources
    return [stored(ds) for ds in build_results(findings, parsed(sources), predecessors, now, thresholds)]


def of_kind(datasets, kind):
    return [ds for ds in datasets if result_kind(ds) == kind]


def report_of(*findings, **options):
    [report] = of_kind(results(*findings, **options), "report")
    return report


def items(parent, name=None):
    """The content items at any depth, in reading order, with this code value or meaning."""
    found = []
    for child in parent.get("ContentSequence", ()):
        concept = child.ConceptNameCodeSequence[0]
        found += [child] * (name in (None, concept.CodeValue, concept.CodeMeaning)) + items(child, name)
    return found


def texts(parent, name=None):
    return [each.TextValue for each in items(parent, name) if each.ValueType == "TEXT"]


def numbers(parent):
    values = (each for each in items(parent) if each.ValueType == "NUM")
    return {n.ConceptNameCodeSequence[0].CodeValue: n.MeasuredValueSequence[0].NumericValue for n in values}
