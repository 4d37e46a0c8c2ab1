"""A finding as it is stored: in `findings.json`, in the database, and in a cohort's records.

The fields are the keys that the node itself reads. The numbers stand where the catalogue puts them, and
`values` reads them. Every other key is kept as it is, so nothing is lost from another release's finding.
"""

from copy import deepcopy
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, field_validator, model_validator

from pipelines.catalogue.entries import Entry, group_of, look_up, read_values
from pipelines.findings import Kind, Muscle, Side, Status, Value, View

_RULE = "remaining_muscle"
# Where releases up to 0.3.0 wrote the reason of an absent value, by the value's column.
_EARLIER_REASONS = {
    **{f"{muscle}_degeneration": f"muscles.{muscle}.reason" for muscle in Muscle},
    **{f"{muscle}_3d_volume_ml": f"whole_muscles.{muscle}.reason" for muscle in Muscle},
    "acromiohumeral_distance_mm": "acromiohumeral.reason",
}


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")

    def as_json(self) -> Entry:
        """What is unknown is left out, never null."""
        return self.model_dump(exclude_unset=True, exclude_none=True)

    def changed(self, **fields: Any) -> Self:
        """A copy with these fields. None removes one."""
        return self.model_copy(update=fields)


class Origin(_Model):
    """Which image of which patient. A node keeps these apart from its findings, all but `source`."""

    path: str = ""
    source: str = ""
    sop_instance_uid: str | None = None
    study_uid: str = ""
    patient_id: str = ""
    accession_number: str | None = None
    study_date: str | None = None
    age_years: int | float | None = None
    sex: str | None = None
    height_cm: int | float | None = None
    weight_kg: int | float | None = None

    def at(self, origin: "Origin") -> Self:
        """A copy that has whatever `origin` states."""
        stated = origin.model_fields_set & Origin.model_fields.keys()
        return self.changed(**{name: getattr(origin, name) for name in stated})


class Unexamined(Origin):
    """Stands in the table for a file or a study that has no finding."""

    status: Literal["failed", "skipped"]
    reason: str = ""
    reason_code: str = ""


class StoredVerdict(_Model):
    """`changes` are the reader's marks, and `automatic` has the values that they replaced."""

    verdict: Literal["accepted", "corrected", "rejected"]
    by: str
    at: str
    reason: str = ""
    blind: bool = False
    touched: bool | None = None
    changes: Entry = {}
    automatic: Entry = {}


class StoredFinding(Origin):
    """docs/analyze.md explains each key. `reason` is empty where the status is "measured"."""

    kind: Kind
    status: Status
    side: Side | None = None
    side_assumed: bool = False
    side_disputed: bool = False
    reason: str = ""
    reason_code: str = ""
    shows_shoulder: bool = True
    view: View | None = None
    best_view: bool | None = None
    summary: str = ""
    cautions: list[str] = []
    review: StoredVerdict | None = None
    models: dict[str, str] = {}
    thresholds: Entry | None = None
    acquisition: Entry | None = None
    picture: str | None = None
    proposal: str = ""
    masks: dict[str, str] | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_each_reason_once(cls, stored: Any) -> Any:
        """Release 0.2.0 had no `not_measured` and no codes, and 0.3.0 wrote some reasons twice."""
        if not isinstance(stored, dict):
            return stored
        paths = _EARLIER_REASONS | (
            {"acromion_index": "reason"} if stored.get("status") == "measured" else {}
        )
        if found := {column: path for column, path in paths.items() if look_up(stored, path)}:
            stored = deepcopy(stored)
            for column, path in found.items():
                group, key = group_of(stored, path)
                stored.setdefault("not_measured", {}).setdefault(
                    column, {"code": "", "reason": group.pop(key)}
                )
        return stored

    @field_validator("thresholds")
    @classmethod
    def _with_rule(cls, thresholds: Entry | None) -> Entry | None:
        """Releases up to 0.3.0 had one rule, and did not name it."""
        return thresholds and {**thresholds, _RULE: thresholds.get(_RULE, "largest_island")}

    @property
    def values(self) -> list[Value]:
        """Those that this release's catalogue has, without their graphics."""
        return [] if self.status == "declined" else read_values(self.model_extra or {}, self.kind)

    def without_outlines(self) -> Self:
        """For the database. The finding that is kept for review has them."""
        muscles = (self.model_extra or {}).get("muscles", {})
        kept = {name: {key: own[key] for key in own if key != "outline_mm"} for name, own in muscles.items()}
        return self.changed(muscles=kept) if muscles else self


StoredEntry = StoredFinding | Unexamined


def entry_from(stored: Entry) -> StoredEntry:
    return (StoredFinding if "kind" in stored else Unexamined).model_validate(stored)
