"""A study in words and pictures, for its page and for `shoulder-node show`."""

from dataclasses import dataclass, fields
from io import BytesIO
from pathlib import Path
from typing import Any

from node.admin import actions
from node.admin.text import local_time
from node.records.tables import COMPLETED, IN_PROGRESS, Result, Study
from node.service.site import Site
from pipelines.findings import Margins
from sr_templates import wording
from sr_templates.kinds import ResultKind

_RATIOS = [ratio.name for ratio in fields(Margins)]
_STAGES = {"measure": "Measuring", "results": "Writing results"}


@dataclass(frozen=True)
class Reading:
    """One finding. `rows` is empty if it was declined."""

    title: str
    heads: list[str]
    rows: list[list[str]]
    remarks: list[str]


def words(name: str) -> str:
    return name.replace("_", " ").capitalize()


def readings(study: Study) -> list[Reading]:
    """Empty while the stored numbers are those of an earlier run, which new images may have overtaken."""
    return [_reading(entry) for entry in study.findings] if study.state in COMPLETED else []


def _reading(entry: dict[str, Any]) -> Reading:
    title = "CT" if entry["kind"] == "ct" else "Radiograph"
    if "side" in entry:
        title += f", {wording.SIDES[entry['side']]} shoulder"
        title += " (side assumed)" if entry.get("side_assumed") else ""
    remarks = [*entry.get("cautions", ()), *filter(None, [entry.get("reason")])]
    if entry["status"] != "measured":
        return Reading(f"{title}: declined", [], [], remarks)
    if entry["kind"] != "ct":
        csa = _number(entry["csa_deg"], entry.get("csa_uncertainty_deg"), 1, "°")
        index = _number(entry.get("acromion_index"), entry.get("acromion_index_uncertainty"), 2)
        rows = [["Critical shoulder angle", csa], ["Acromion index", index]]
        if "distance_mm" in (gap := entry.get("acromiohumeral", {})):
            distance = _number(gap["distance_mm"], gap["uncertainty_mm"], 1, " mm")
            rows.append(["Acromiohumeral distance", f"{distance}, {wording.SCALES[gap['calibrated']]}"])
        elif gap:
            remarks.append(f"Acromiohumeral distance: {gap['reason']}")
        return Reading(title, ["Measure", "Value"], rows, remarks)
    muscles = {words(name): muscle for name, muscle in entry.get("muscles", {}).items()}
    rows = [[name, *_ratios(muscle)] for name, muscle in muscles.items()]
    remarks += [f"{name}: {muscle['reason']}" for name, muscle in muscles.items() if "reason" in muscle]
    return Reading(title, ["Muscle", *map(words, _RATIOS)], rows, remarks)


def _ratios(muscle: dict[str, Any]) -> list[str]:
    margins = {"degeneration": muscle.get("uncertainty", {}).get("degeneration")}
    return [_number(muscle.get(ratio), margins.get(ratio), 0, "%") for ratio in _RATIOS]


def _number(value: float | None, margin: float | None, decimals: int, unit: str = "") -> str:
    if value is None:
        return "–"
    scale = 100 if unit == "%" else 1
    return " ± ".join(f"{scale * each:.{decimals}f}" for each in (value, margin) if each is not None) + unit


def timings(study: Study) -> dict[str, str]:
    rows = {"Received": local_time(study.received_at)}
    if study.finished_at and study.state not in IN_PROGRESS:
        rows["Finished"] = local_time(study.finished_at)
    for stage, seconds in study.seconds.items():
        rows[_STAGES.get(stage, words(stage))] = f"{seconds:.1f} s"
    return rows


def key_images(site: Site, study: Study) -> dict[Result, Path]:
    """The current ones whose files are still there."""
    current = [each for each in study.results if each.current and each.kind == ResultKind.KEY_IMAGE]
    return {each: path for each in current if (path := actions.result_file(site, study, each))}


def png_of(key_image: Path) -> bytes:
    from PIL import Image
    from pydicom import dcmread

    buffer = BytesIO()
    Image.fromarray(dcmread(key_image).pixel_array).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()
