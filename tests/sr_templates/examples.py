"""Findings with every part filled in, the images that they describe, and ways to look into the results."""

from dataclasses import replace
from datetime import datetime
from io import BytesIO

import numpy as np
from pydicom import dcmread

from pipelines import findings as f
from pipelines.ct.composition import classify_tissues, tissue_ratios
from sr_templates.kinds import result_kind
from sr_templates.results import build_results
from tests.builders import AXIAL, ct_series, radiograph

MODELS = (f.ModelId("outliner", "0123456789ab"), f.ModelId("locator", "ba9876543210"))
NOW = datetime(2025, 3, 4, 5, 6, 7)
BOX = np.s_[3:15, 5:29, 9:39]
LANDMARKS_PX = np.array([[200.0, 220], [192, 130], [110, 90], [70, 180]])
GAP = f.Distance(np.array([[135.0, 98], [138, 120]]), 9.24, 1.51, calibrated=False)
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
    muscles = {}
    for number, (muscle, (x, y)) in enumerate(_CENTRES_PX.items()):
        radius = np.hypot(column - x, row - y)
        hu[radius < 11 - number] = 50
        hu[y - 3 : y, x - 4 : x + 4], hu[y + 2 : y + 5, x : x + 3] = -80, 400
        tissues = classify_tissues(hu, radius < 13, thresholds)
        turn = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        outline = np.column_stack([x + 13 * np.cos(turn), y + 13 * np.sin(turn)])
        area, margins = tissues.premorbid.sum() * 0.25, f.Margins(0.05, 0.02, 0.01, 0.04)
        muscles[muscle] = f.MeasuredMuscle(
            outline, tissues, area, tissue_ratios(tissues), np.float32(21), None, margins
        )
    first = axes.to_patient(np.array([0, 17.0, 16]))
    section = f.Plane(hu, 0.5, first, -axes.anterior, -axes.superior)
    bones = np.full((40, 48), 300, np.float32)
    overview = f.Plane(bones, 1.0, axes.to_patient(np.array([12.0, 0, 20])), -axes.lateral, -axes.superior)
    finding = f.CuffFinding(
        "ct", side, axes, section, overview, muscles, thresholds, MODELS,
        y_view=f.YView(8.0, 0.81, 4.0, False),
        whole_muscles={muscle: f.WholeMuscle(40.0 + n, 0.07, 44.0) for n, muscle in enumerate(f.Muscle)},
        voxel_labels=voxel_labels(),
        bone_angles_deg={f.BoneAngle.GLENOID_VERSION: -7.2, f.BoneAngle.GLENOID_INCLINATION: 5.6},
    )  # fmt: skip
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
    withheld = {"ratios": None, "mean_hu": None, "reason": "The arm is raised."}
    muscles = dict(whole.muscles) | {
        f.Muscle.SUPRASPINATUS: replace(whole.muscles[f.Muscle.SUPRASPINATUS], **withheld),
        f.Muscle.TERES_MINOR: f.UnmeasuredMuscle("The scan cuts it."),
    }
    cut = {f.Muscle.SUBSCAPULARIS: f.WholeMuscle(None, 0.1, 40.0, "The scan holds only part of the muscle.")}
    return replace(
        whole, muscles=muscles, whole_muscles=cut, y_view=None, cautions=("Slices are 3 mm thick.",)
    )


def angles(**changes):
    picture = np.tile(np.linspace(0.1, 0.6, 260, dtype=np.float32), (300, 1))
    finding = f.AngleFinding("dx", "R", False, LANDMARKS_PX, 29.6, 0.67, picture, 1.0, MODELS, 2.1, 0.04)
    return replace(finding, **changes)


def declined(kind="ct", **changes):
    source = "ct" if kind == "ct" else "dx"
    return replace(f.Declined(kind, source, "Metal lies at the joint.", side="L", models=MODELS), **changes)


def dx(**attributes):
    return radiograph((angles().picture * 65535).astype(np.uint16), **attributes)


def stored(dataset, **options):
    """As a reader of the file gets it."""
    file = BytesIO()
    dataset.save_as(file, enforce_file_format=True, **options)
    return dcmread(BytesIO(file.getvalue()))


def results(*findings, predecessors=(), now=NOW, thresholds=None, **sources):
    sources = {"ct": sources.get("ct") or ct_series(), "dx": [dx()]} | sources
    return [stored(ds) for ds in build_results(findings, sources, predecessors, now, thresholds)]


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
