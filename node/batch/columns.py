"""The table's columns. Each says where an entry of `findings.json` holds its value, and what that means."""

from collections.abc import Iterator
from typing import NamedTuple

from pipelines.catalogue import possible_values
from pipelines.catalogue.measurement import PERCENT, SIGN, Measurement
from pipelines.findings import Muscle


class Column(NamedTuple):
    """`path` is keys joined by dots. The other fields make the data dictionary."""

    name: str
    path: str
    type: str
    unit: str
    description: str


def _key(path: str, description: str, type: str = "text", unit: str = "", name: str = "") -> Column:
    return Column(name or path.rpartition(".")[2], path, type, unit, description)


_STUDY = (
    _key(
        "path",
        "The image's file or its series' folder, in the input folder. From a node, the study's number.",
    ),
    _key("patient_id", "Patient ID."),
    _key("study_uid", "Study Instance UID."),
    _key("study_date", "Study Date, as YYYYMMDD."),
    _key("source", "The Series Instance UID of a DICOM CT, or else the image's file. From a node, its UID."),
    _key("accession_number", "Accession Number."),
    _key(
        "age_years",
        "Patient's Age, or else the age that the dates of birth and study give.",
        "number",
        "years",
    ),
    _key("sex", "Patient's Sex: F, M or O."),
    _key("acquisition.manufacturer", "The scanner's manufacturer."),
    _key("acquisition.scanner_model", "The scanner's model."),
    _key("acquisition.kvp", "The tube voltage.", "number", "kV"),
    _key("acquisition.kernel", "CT: the reconstruction kernel."),
    _key(
        "acquisition.slice_mm", "CT: the larger of the slices' thickness and their spacing.", "number", "mm"
    ),
    _key(
        "acquisition.contrast",
        "CT: whether the tags name a contrast agent. Some scanners omit it.",
        "logical",
    ),
    _key("acquisition.patient_position", "Patient Position, such as HFS for head first and supine."),
)
_OUTCOME = (
    _key("kind", "ct or radiograph."),
    _key("side", "L or R."),
    _key(
        "side_assumed",
        "Radiographs: true if no tag gave the side, so that it was read from the image.",
        "logical",
    ),
    _key("status", "measured, partial (other numbers than the main ones), declined, skipped or failed."),
    _key("reason", "Why the status is not measured, or else why the acromion index is absent."),
    _key("reason_code", "A code for that reason, which stays the same in later releases."),
    _key("cautions", "Sentences to read with the numbers."),
    _key("view", "Radiographs: ap, axillary, y or other."),
    _key(
        "best_view",
        "Radiographs: true for the one view that answers for its shoulder in its study.",
        "logical",
    ),
    _key("arm", "CT: the arm's posture, as down, raised or unknown."),
    _key(
        "side_disputed",
        "Radiographs: true if the image looks like the other side than its tag gives.",
        "logical",
    ),
    _key(
        "fat_references.muscle_hu",
        "CT: the value that the fat fraction takes for pure muscle.",
        "number",
        "HU",
        "reference_muscle_hu",
    ),
    _key(
        "fat_references.fat_hu",
        "CT: the value that the fat fraction takes for pure fat.",
        "number",
        "HU",
        "reference_fat_hu",
    ),
)
_LAST = (
    _key(
        "acromiohumeral.calibrated",
        "True if the distance holds in the patient, and false if it is enlarged as at the detector.",
        "logical",
        name="acromiohumeral_calibrated",
    ),
    _key("not_measured", "Each absent value of a shoulder that has numbers, as column=reason_code."),
    _key("picture", "The picture, counted from the output folder."),
    _key("masks.outlines", "With --masks: the NIfTI file of the outlines.", name="outlines_file"),
    _key("masks.labels", "With --masks: the NIfTI file of the 3D labels.", name="labels_file"),
)


def _numbers(row: Measurement, muscle: Muscle | None) -> Iterator[Column]:
    group, label = row.group, f"{row.label}, {muscle.label}" if muscle else row.label
    kind = "logical" if row.unit == SIGN else "number"
    unit = {PERCENT: "share from 0 to 1", SIGN: ""}.get(row.unit, row.unit.name)
    yield Column(row.column(muscle), row.fill(group.path, muscle), kind, unit, f"{label}. {row.definition}")
    if row.interval_code:
        name, path = (row.fill(each, muscle) for each in (group.uncertainty_column, group.uncertainty_path))
        yield Column(name, path, kind, unit, f"Half the width of the 90% interval of {row.column(muscle)}.")


def _measurements() -> Iterator[Column]:
    for row, muscle in possible_values():
        yield from _numbers(row, muscle)
        if row.reason_path and row.reason_path != "reason":
            name, column = row.group.column.format(muscle=muscle, key="reason"), row.column(muscle)
            yield _key(row.fill(row.reason_path, muscle), f"Why {column} is absent.", name=name)
            yield _key(f"not_measured.{column}.code", f"A stable code for {name}.", name=f"{name}_code")


def _reviewed() -> Iterator[Column]:
    yield _key("review.verdict", "accepted, corrected or rejected.", name="review_verdict")
    yield _key("review.by", "The reader of the latest review.", name="review_by")
    yield _key("review.at", "The time of that review.", name="review_at")
    yield _key("review.reason", "Why the reader rejected the result.", name="review_reason")
    yield _key("review.blind", "Whether the proposal was hidden.", "logical", name="review_blind")
    yield _key("review.touched", "Whether the reader set any mark.", "logical", name="review_touched")
    outcome = [column for column in _OUTCOME if column.name in ("side", "status")]
    values = [next(_numbers(row, muscle)) for row, muscle in possible_values()]
    for name, path, kind, unit, _ in (*outcome, *values):
        yield Column(f"reviewed_{name}", path, kind, unit, f"{name} after the review.")


COLUMNS = (*_STUDY, *_OUTCOME, *_measurements(), *_LAST)
# These are read from the reviewed finding.
REVIEW_COLUMNS = tuple(_reviewed())
