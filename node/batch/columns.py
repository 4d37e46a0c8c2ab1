"""The table's columns. Each says where an entry of `findings.json` holds its value, and what that means."""

from collections.abc import Iterator
from typing import NamedTuple

from pipelines.catalogue import ct, possible_values, radiograph
from pipelines.catalogue.measurement import PERCENT, SIGN, Measurement
from pipelines.findings import Muscle

# The reason that one of these is absent has a column of its own, which is named after its group.
_WITH_REASONS = (ct.DEGENERATION, ct.VOLUME, radiograph.ACROMIOHUMERAL_DISTANCE)


class Column(NamedTuple):
    """`path` is keys joined by dots. The other fields make the data dictionary."""

    name: str
    path: str
    type: str
    unit: str
    description: str


def _column(path: str, description: str, type: str = "text", unit: str = "", name: str = "") -> Column:
    return Column(name or path.rpartition(".")[2], path, type, unit, description)


_STUDY = (
    _column(
        "path",
        "The image's file or its series' folder, in the input folder. From a node, the study's number.",
    ),
    _column("patient_id", "Patient ID."),
    _column("study_uid", "Study Instance UID."),
    _column("study_date", "Study Date, as YYYYMMDD."),
    _column(
        "source", "The Series Instance UID of a DICOM CT, or else the image's file. From a node, its UID."
    ),
    _column("accession_number", "Accession Number."),
    _column(
        "age_years",
        "Patient's Age, or else the age that the dates of birth and study give.",
        "number",
        "years",
    ),
    _column("sex", "Patient's Sex: F, M or O."),
    _column("height_cm", "Patient's Size, if it is plausible.", "number", "cm"),
    _column("weight_kg", "Patient's Weight, if it is plausible.", "number", "kg"),
    _column("acquisition.manufacturer", "The scanner's manufacturer."),
    _column("acquisition.scanner_model", "The scanner's model."),
    _column("acquisition.kvp", "The tube voltage.", "number", "kV"),
    _column("acquisition.kernel", "CT: the reconstruction kernel."),
    _column(
        "acquisition.slice_mm",
        "CT: the larger of the slices' thickness and their spacing. For a volume file, the spacing.",
        "number",
        "mm",
    ),
    _column(
        "acquisition.contrast",
        "CT: whether the tags name a contrast agent. Some scanners omit it.",
        "logical",
    ),
    _column("acquisition.patient_position", "Patient Position, such as HFS for head first and supine."),
)
_OUTCOME = (
    _column("kind", "ct or radiograph."),
    _column("side", "L or R."),
    _column(
        "side_assumed",
        "Radiographs: true if no tag gave the side, so that it was read from the image.",
        "logical",
    ),
    _column("status", "measured, partial (other numbers than the main ones), declined, skipped or failed."),
    _column("reason", "Why the status is not measured, or else why the acromion index is absent."),
    _column("reason_code", "A code for that reason, which stays the same in later releases."),
    _column("cautions", "Sentences to read with the numbers."),
    _column("caution_codes", "Their codes, which stay the same in later releases."),
    _column("injuries", "CT: the codes of suspected injuries, which are dislocated and fracture."),
    _column("view", "Radiographs: ap, axillary, y or other."),
    _column(
        "best_view",
        "Radiographs: true for the best view of its shoulder in its study.",
        "logical",
    ),
    _column("arm", "CT: the arm's posture, as down, raised or unknown."),
    _column(
        "side_disputed",
        "Radiographs: true if the image looks like the other side than its tag gives.",
        "logical",
    ),
    _column(
        "thresholds.remaining_muscle",
        "CT: the rule that parts atrophy from fatty infiltration, as envelope or largest_island.",
    ),
    _column(
        "fat_references.muscle_hu",
        "CT: the value that the fat fraction takes for pure muscle.",
        "number",
        "HU",
        "reference_muscle_hu",
    ),
    _column(
        "fat_references.fat_hu",
        "CT: the value that the fat fraction takes for pure fat.",
        "number",
        "HU",
        "reference_fat_hu",
    ),
)
_LAST = (
    _column(
        "acromiohumeral.calibrated",
        "True if the distance holds in the patient, and false if it is enlarged as at the detector.",
        "logical",
        name="acromiohumeral_calibrated",
    ),
    _column("not_measured", "Each absent value of a shoulder that has numbers, as column=reason_code."),
    _column("picture", "The picture, counted from the output folder."),
    _column("masks.outlines", "With --masks: the NIfTI file of the outlines.", name="outlines_file"),
    _column("masks.labels", "With --masks: the NIfTI file of the 3D labels.", name="labels_file"),
)


def _numbers(row: Measurement, muscle: Muscle | None) -> Iterator[Column]:
    group, label = row.group, f"{row.label}, {muscle.label}" if muscle else row.label
    kind = "logical" if row.unit == SIGN else "number"
    unit = {PERCENT: "share from 0 to 1", SIGN: ""}.get(row.unit, row.unit.name)
    yield Column(
        row.column(muscle), row.fill(group.path, muscle), kind, unit, f"{label}. {row.data_definition}"
    )
    if row.interval_code:
        name, path = (row.fill(each, muscle) for each in (group.uncertainty_column, group.uncertainty_path))
        yield Column(name, path, kind, unit, f"Half the width of the 90% interval of {row.column(muscle)}.")


def _measurements() -> Iterator[Column]:
    for row, muscle in possible_values():
        yield from _numbers(row, muscle)
        if row in _WITH_REASONS:
            name, column = row.group.column.format(muscle=muscle, key="reason"), row.column(muscle)
            yield _column(f"not_measured.{column}.reason", f"Why {column} is absent.", name=name)
            yield _column(f"not_measured.{column}.code", f"A stable code for {name}.", name=f"{name}_code")


def _reviewed() -> Iterator[Column]:
    yield _column("review.verdict", "accepted, corrected or rejected.", name="review_verdict")
    yield _column("review.by", "The reader of the latest review.", name="review_by")
    yield _column("review.at", "The time of that review.", name="review_at")
    yield _column("review.reason", "Why the reader rejected the result.", name="review_reason")
    yield _column("review.blind", "Whether the proposal was hidden.", "logical", name="review_blind")
    yield _column("review.touched", "Whether the reader set any mark.", "logical", name="review_touched")
    outcome = [column for column in _OUTCOME if column.name in ("side", "status")]
    values = [next(_numbers(row, muscle)) for row, muscle in possible_values()]
    for name, path, kind, unit, _ in (*outcome, *values):
        yield Column(f"reviewed_{name}", path, kind, unit, f"{name} after the review.")


COLUMNS = (*_STUDY, *_OUTCOME, *_measurements(), *_LAST)
# These are read from the reviewed finding.
REVIEW_COLUMNS = tuple(_reviewed())
