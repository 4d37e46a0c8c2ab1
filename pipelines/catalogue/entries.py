"""Values into an entry of `findings.json`, and out of it again."""

from collections.abc import Iterable
from typing import Any

from pipelines.catalogue import in_order, possible_values
from pipelines.findings import Reason, Value

Entry = dict[str, Any]


def write_values(entry: Entry, values: Iterable[Value]) -> None:
    """An absent value makes no group of its own, but its reason is repeated in a group that is there."""
    values = in_order(values)
    for value in values:
        row, muscle = value.measurement, value.muscle
        if value.number is not None:
            group, key = _group(entry, row.fill(row.group.path, muscle), make=True)
            group[key] = value.number
            if value.calibrated is not None:
                group |= {"calibrated": value.calibrated, "ends_px": value.graphic_px}
        if value.uncertainty is not None:
            group, key = _group(entry, row.fill(row.group.uncertainty_path, muscle), make=True)
            group[key] = value.uncertainty
    for value in values:
        if reason := value.reason:
            entry.setdefault("not_measured", {})[value.column] = {"code": reason.code, "reason": str(reason)}
            if path := value.measurement.reason_path:
                group, key = _group(entry, value.measurement.fill(path, value.muscle))
                group.setdefault(key, str(reason))


def read_values(entry: Entry) -> list[Value]:
    """From an entry of this or an earlier release, without their graphics."""
    values: list[Value] = []
    if entry["status"] == "declined":
        return values
    for row, muscle in possible_values(entry["kind"]):
        group, key = _group(entry, row.fill(row.group.path, muscle))
        if key in group:
            uncertainty = look_up(entry, row.fill(row.group.uncertainty_path, muscle))
            values.append(
                Value(row, group[key], uncertainty, muscle=muscle, calibrated=group.get("calibrated"))
            )
        elif absent := entry.get("not_measured", {}).get(row.column(muscle)):
            values.append(Value(row, reason=Reason(absent["code"], absent["reason"]), muscle=muscle))
        elif row.reason_path and (words := look_up(entry, row.fill(row.reason_path, muscle))):
            values.append(Value(row, reason=Reason("", words), muscle=muscle))
    return values


def look_up(entry: Entry, path: str) -> Any:
    """What stands under keys that are joined by dots, or None."""
    group, key = _group(entry, path)
    return group.get(key)


def _group(entry: Entry, path: str, make: bool = False) -> tuple[Entry, str]:
    *parents, key = path.split(".")
    for parent in parents:
        entry = entry.setdefault(parent, {}) if make else entry.get(parent, {})
    return entry, key
