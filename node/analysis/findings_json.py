"""A finding as an entry of `findings.json`. What is unknown or was not measured is left out, never null."""

from dataclasses import asdict
from typing import Any

import numpy as np

from pipelines.findings import AngleFinding, CuffFinding, Declined, Finding, MeasuredMuscle, Muscle

FORMAT = 1
_DECIMALS = 6

Entry = dict[str, Any]


def entry_of(finding: Finding) -> Entry:
    if isinstance(finding, CuffFinding):
        entry = _cuff(finding)
    elif isinstance(finding, AngleFinding):
        entry = _angles(finding)
    else:
        entry = _declined(finding)
    return _plain({**entry, "models": {model.name: model.version for model in finding.models}})


def _cuff(finding: CuffFinding) -> Entry:
    return {
        "kind": "ct",
        "source": finding.source,
        "side": finding.side,
        "status": "measured",
        "cautions": finding.cautions,
        "section": asdict(finding.frame),
        "muscles": {muscle: _muscle(finding, muscle) for muscle in Muscle if muscle in finding.muscles},
        "whole_muscles": {muscle: asdict(whole) for muscle, whole in finding.whole_muscles.items()} or None,
        "y_view": asdict(finding.y_view) if finding.y_view else None,
        "bone_angles_deg": dict(finding.bone_angles_deg) or None,
        "thresholds": asdict(finding.thresholds),
    }


def _muscle(finding: CuffFinding, name: Muscle) -> Entry:
    muscle = finding.muscles[name]
    if not isinstance(muscle, MeasuredMuscle):
        return {"reason": muscle.reason}
    ratios = muscle.ratios
    return {
        "premorbid_area_mm2": muscle.premorbid_area_mm2,
        **({**asdict(ratios), "degeneration": ratios.degeneration} if ratios else {}),
        "uncertainty": asdict(muscle.margins) if ratios and muscle.margins else None,
        "mean_hu": muscle.mean_hu,
        "reason": muscle.reason,
        "outline_mm": finding.section.to_patient(muscle.outline_px),
    }


def _angles(finding: AngleFinding) -> Entry:
    return {
        "kind": "radiograph",
        "source": finding.source,
        "side": finding.side,
        "side_assumed": finding.side_assumed,
        "status": "measured",
        "cautions": finding.cautions,
        "view": "ap",
        "obliquity_deg": finding.obliquity_deg,
        "landmarks_px": finding.landmarks_px,
        "csa_deg": finding.csa_deg,
        "csa_uncertainty_deg": finding.csa_uncertainty_deg,
        "acromion_index": finding.acromion_index,
        "acromion_index_uncertainty": finding.acromion_index_uncertainty,
        "reason": finding.reason,
        "acromiohumeral": asdict(finding.acromiohumeral) if finding.acromiohumeral else None,
    }


def _declined(finding: Declined) -> Entry:
    return {
        "kind": finding.kind,
        "source": finding.source,
        "side": finding.side,
        "side_assumed": finding.side_assumed if finding.side and finding.kind == "radiograph" else None,
        "status": "declined",
        "view": finding.view,
        "reason": finding.reason,
        "shows_shoulder": finding.shows_shoulder,
    }


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items() if each is not None}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return round(value, _DECIMALS) if isinstance(value, float) else value
