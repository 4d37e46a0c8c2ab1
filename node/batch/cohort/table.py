"""The cohort's CSV: a row for each shoulder, with the same columns whatever the studies hold."""

import csv
from collections.abc import Iterable
from dataclasses import fields
from io import StringIO
from typing import Any

from node.admin.text import printable
from node.analysis.findings_json import Entry
from pipelines.findings import BoneAngle, Margins, Muscle, YView

Row = dict[str, Any]

_RATIOS = [ratio.name for ratio in fields(Margins)]
_COPIED = (
    "path", "patient_id", "study_uid", "study_date", "source", "kind", "side", "side_assumed", "status",
    "reason", "cautions", "picture", "view", "obliquity_deg", "csa_deg", "csa_uncertainty_deg",
    "acromion_index", "acromion_index_uncertainty",
)  # fmt: skip
# Each column, and the keys that lead to its value in an entry of findings.json.
_COLUMNS: dict[str, tuple[str, ...]] = {name: (name,) for name in _COPIED}
for _muscle in Muscle:
    for _name in ("premorbid_area_mm2", *_RATIOS, "mean_hu", "reason"):
        _COLUMNS[f"{_muscle}_{_name}"] = ("muscles", _muscle, _name)
    for _name in _RATIOS:
        _COLUMNS[f"{_muscle}_{_name}_uncertainty"] = ("muscles", _muscle, "uncertainty", _name)
    for _name in ("volume_ml", "fat_share", "mean_hu", "reason"):
        _COLUMNS[f"{_muscle}_3d_{_name}"] = ("whole_muscles", _muscle, _name)
_COLUMNS |= {f"y_view_{each.name}": ("y_view", each.name) for each in fields(YView)}
_COLUMNS |= {f"bone_{angle}_deg": ("bone_angles_deg", angle) for angle in BoneAngle}
for _name in ("distance_mm", "uncertainty_mm", "calibrated", "reason"):
    _COLUMNS[f"acromiohumeral_{_name}"] = ("acromiohumeral", _name)


def row_of(entry: Entry) -> Row:
    row = {}
    for column, keys in _COLUMNS.items():
        value: Any = entry
        for key in keys:
            value = value.get(key, {})
        if value not in ({}, []):
            row[column] = " ".join(value) if isinstance(value, list) else value
    return row


def table(rows: Iterable[Row]) -> str:
    text = StringIO()
    text.write("\ufeff")  # Excel reads UTF-8 only after this mark
    writer = csv.DictWriter(text, _COLUMNS)
    writer.writeheader()
    for row in rows:
        writer.writerow({name: _cell(value) for name, value in row.items()})
    return text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe stands before it."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
