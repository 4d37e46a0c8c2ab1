"""Values into an entry of `findings.json`, and out of it again."""

from collections.abc import Iterable
from typing import Any

from pipelines.catalogue import in_order, possible_values
from pipelines.findings import Kind, Reason, Value

Entry = dict[str, Any]


def write_values(entry: Entry, values: Iterable[Value]) -> None:
    """An absent value makes no group of its own. Its reason stands under `not_measured`."""
    for value in in_order(values):
        row, muscle = value.measurement, value.muscle
        if value.number is not None:
            group, key = group_of(entry, row.fill(row.group.path, muscle), make=True)
            group[key] = value.number
            if value.calibrated is not None:
                group |= {"calibrated": value.calibrated, "ends_px": value.graphic_px}
        if value.uncertainty is not None:
            group, key = group_of(entry, row.fill(row.group.uncertainty_path, muscle), make=True)
            group[key] = value.uncertainty
        if reason := value.reason:
            entry.setdefault("not_measured", {})[value.column] = {"code": reason.code, "reason": str(reason)}


def read_values(entry: Entry, kind: Kind) -> list[Value]:
    """Without their graphics."""
    values: list[Value] = []
    for row, muscle in possible_values(kind):
        group, key = group_of(entry, row.fill(row.group.path, muscle))
        if key in group:
            uncertainty = look_up(entry, row.fill(row.group.uncertainty_path, muscle))
            values.append(
                Value(row, group[key], uncertainty, muscle=muscle, calibrated=group.get("calibrated"))
            )
        elif absent := entry.get("not_measured", {}).get(row.column(muscle)):
            values.append(Value(row, reason=Reason(absent["code"], absent["reason"]), muscle=muscle))
    return values


def look_up(entry: Entry, path: str) -> Any:
    """What stands under keys that are joined by dots, or None."""
    group, key = group_of(entry, path)
    return group.get(key)


def group_of(entry: Entry, path: str, make: bool = False) -> tuple[Entry, str]:
    *parents, key = path.split(".")
    for parent in parents:
        entry = entry.setdefault(parent, {}) if make else entry.get(parent, {})
    return entry, key
