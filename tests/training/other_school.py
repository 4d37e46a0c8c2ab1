"""Labels of a made-up school, which lays the section, marks the glenoid and names views in its own way.

`python -m tests.training.other_school DATA FOLDER` writes a set for each, from the project's own cases.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from pipelines.findings import Frame, Thresholds
from pipelines.models import Models
from training.ct.cases import RIM
from training.report.scores import shoulder_in
from training.sets.cases import by_image, save_set
from training.sets.project import open_cases

SWAPPED = {"ap": "ap", "axillary": "y", "y": "axillary"}


def other_section(frame):
    """4 mm more medial, and tilted by 4° about the anterior and the superior axis."""
    turn = Rotation.from_rotvec([0, 4, 4], degrees=True).as_matrix()
    return Frame(frame.to_patient(np.array([-4.0, 0, 0])), *turn @ frame.axes)


def other_rim(rim_mm, frame):
    """A tenth smaller, and with the posterior rim 3 mm more medial, which adds retroversion."""
    rim_mm = rim_mm + 0.1 * (rim_mm.mean(axis=0) - rim_mm)
    return rim_mm - np.outer([0, 0, 0, 3], frame.lateral)


def relabelled(case, **labels):
    shoulder = replace(case.shoulder, **{"outlines_mm": {}, "bones_mm": {}} | labels)
    return replace(case, shoulders={"school": shoulder}, stated={}, group="")


def with_other_rim(case, finding):
    """The reader moves the rim that the node proposes."""
    rim_mm = other_rim(finding.frame.to_patient(finding.glenoid.rim_mm), case.frame)
    return relabelled(case, bones_mm={f"{name}_mm": point for name, point in zip(RIM, rim_mm, strict=True)})


def with_other_rims(scans):
    models = replace(Models.load(), with_voxel_labels=False)
    for cases in by_image(scans):
        findings = models.measure_ct(cases[0].read_volume(), Thresholds())
        found = ((case, shoulder_in(findings, case.side)) for case in cases)
        yield from (with_other_rim(case, each) for case, each in found if getattr(each, "glenoid", None))


def write_sets(data, folder):
    cases, _ = open_cases(data)
    scans = [case for case in cases if case.kind == "ct"]
    save_set(folder / "section.json", [relabelled(case, frame=other_section(case.frame)) for case in scans])
    save_set(folder / "glenoid.json", list(with_other_rims(scans)))
    views = [case for case in cases if case.view in SWAPPED]
    unmarked = {"landmarks_px": {}, "stated": {}, "group": ""}
    save_set(folder / "views.json", [replace(case, view=SWAPPED[case.view], **unmarked) for case in views])


if __name__ == "__main__":
    write_sets(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
