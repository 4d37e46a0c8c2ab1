"""A finding as an entry of `findings.json`. What is unknown or was not measured is left out, never null."""

from dataclasses import asdict
from typing import Any

import numpy as np

from node.analysis.stored_finding import StoredFinding
from pipelines.catalogue.entries import Entry, write_values
from pipelines.findings import AngleFinding, CuffFinding, Declined, Finding, Frame, Glenoid, Muscle, Review
from sr_templates.summary import summary_of

FORMAT = 1
_DECIMALS = 6


def entry_of(finding: Finding) -> StoredFinding:
    entry: Entry = {
        "kind": finding.kind,
        "source": finding.source,
        "side": finding.side,
        "status": finding.status,
        "view": finding.view,
    }
    if reason := finding.reason:
        entry |= {"reason": str(reason), "reason_code": reason.code}
    if isinstance(finding, Declined):
        entry["shows_shoulder"] = finding.shows_shoulder
    else:
        entry |= {
            "summary": summary_of(finding),
            "cautions": [str(each) for each in finding.cautions],
            "caution_codes": [
                {"code": each.code, "concerns": str(each.concerns)} for each in finding.cautions
            ],
            **(_cuff(finding) if isinstance(finding, CuffFinding) else _angles(finding)),
        }
    if finding.kind == "radiograph" and finding.side:
        entry["side_assumed"] = finding.side_assumed
    if isinstance(finding, AngleFinding) and finding.side_disputed:
        entry["side_disputed"] = True
    entry |= {key: value for key, value in asdict(finding.demographics).items() if value}
    write_values(entry, finding.values)
    entry["review"] = _review(finding.review) if finding.review else None
    entry["models"] = {model.name: model.version for model in finding.models}
    return StoredFinding.model_validate(_plain(entry))


def _cuff(finding: CuffFinding) -> Entry:
    muscles: Entry = {muscle: {} for muscle in Muscle}
    for muscle, outline in finding.outlines.items():
        muscles[muscle]["outline_mm"] = finding.section.to_patient(outline.points_px)
    return {
        "arm": str(finding.arm),
        "injuries": [{"code": each.code, "reason": str(each)} for each in finding.injuries],
        "section": asdict(finding.frame),
        "muscles": muscles,
        **({"glenoid": _glenoid(finding.glenoid, finding.frame)} if finding.glenoid else {}),
        "thresholds": asdict(finding.thresholds),
        "fat_references": asdict(finding.references),
    }


def _glenoid(glenoid: Glenoid, frame: Frame) -> Entry:
    entry: Entry = {"rim_mm": frame.to_patient(glenoid.rim_mm)}
    if head := glenoid.head:
        entry |= {"head_centre_mm": frame.to_patient(head.centre_mm), "head_radius_mm": head.radius_mm}
    if glenoid.acromion_mm is not None:
        entry["acromion_mm"] = frame.to_patient(glenoid.acromion_mm)
    return entry


def _angles(finding: AngleFinding) -> Entry:
    has_scale = finding.column_mm is not None
    return {"landmarks_px": finding.landmarks_px, **({"acromiohumeral": {}} if has_scale else {})}


def _review(review: Review) -> Entry:
    automatic: Entry = {}
    write_values(automatic, review.automatic)
    return {
        "verdict": review.verdict,
        "by": review.by,
        "at": review.at.astimezone().isoformat(timespec="seconds"),
        "reason": review.reason or None,
        "automatic": automatic or None,
    }


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items() if each is not None}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return round(value, _DECIMALS) if isinstance(value, float) else value
