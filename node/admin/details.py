"""A study in words and pictures, for its page and for `shoulder-node show`."""

from collections import defaultdict
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from node.analysis.stored_finding import StoredFinding
from node.records.tables import COMPLETED, IN_PROGRESS, Result, Study, StudyState
from node.review.exam import described, verdict_of
from node.site import Site
from node.text import age, local_time, person_name
from pipelines.findings import KIND_NAMES, Muscle
from sr_templates import wording
from sr_templates.ct.wording import rule
from sr_templates.kinds import ResultKind

_STAGES = {"measure": "Measuring", "results": "Writing results"}
_WHY_NOT_FINAL: dict[str, str] = {
    StudyState.FAILED: "A later one failed, so they may not cover every image.",
    StudyState.DISCARDED: "The study's files have been discarded since.",
    StudyState.CONFLICT: "They may belong to another patient.",
}


@dataclass(frozen=True)
class Card:
    """One finding. Each of `tables` has its headings and its rows; a declined finding has none."""

    title: str
    tables: list[tuple[list[str], list[list[str]]]]
    remarks: list[str]
    verdict: str
    summary: str = ""


def words(name: str) -> str:
    return name.replace("_", " ").capitalize()


def facts(study: Study) -> dict[str, str]:
    """Whose study it is, and what it holds. What is unknown is left out."""
    rows = {"Patient": "Deleted by retention"}
    if who := study.identity:
        rows = {
            "Patient": person_name(who.patient_name),
            "Patient ID": who.patient_id,
            "Born": who.birth_date,
            "Accession": who.accession_number,
            "Scanned": who.scanned_at,
        }
    rows |= {
        "Modality": study.modalities,
        "Scanner": study.scanner,
        "Study UID": study.study_uid,
        "Images": f"{study.images} from {study.caller}{', now deleted' if study.purged else ''}",
    }
    return {label: value for label, value in rows.items() if value}


def cards(study: Study) -> list[Card]:
    return [_card(entry) for entry in study.findings]


def verdict(study: Study) -> str | None:
    """For the whole study, if a reader has given one."""
    shoulders = [each for each in study.findings if each.shows_shoulder]
    if not (verdicts := [entry.review.verdict for entry in shoulders if entry.review]):
        return None
    return verdict_of(verdicts) if len(verdicts) == len(shoulders) else "reviewed in part"


def caveat(study: Study) -> str | None:
    """Why the stored numbers may not be the last word."""
    if not study.findings or study.state in COMPLETED:
        return None
    why = _WHY_NOT_FINAL.get(study.state, "The study is being measured again, so they may change.")
    return f"These numbers are from the last finished measurement. {why}"


def fate(result: Result) -> str:
    """What has become of a result that is not one of the current set."""
    if result.is_notice:
        return "It tells the destination that results are withdrawn."
    if result.withdrawn_at and result.grounds:
        return f"Withdrawn {local_time(result.withdrawn_at)}. {result.grounds['words']}"
    return "" if result.current else "Replaced."


def _card(entry: StoredFinding) -> Card:
    verdict = described([entry.review]) if entry.review else ""
    title = KIND_NAMES[entry.kind]
    if entry.side:
        title += f", {wording.SIDES[entry.side]} shoulder"
        title += " (side assumed)" if entry.side_assumed else ""
    if entry.status == "declined":
        outcome = "rejected" if entry.reason_code == "rejected" else "declined"
        return Card(f"{title}: {outcome}", [], [entry.reason], verdict)
    values = entry.values
    by_muscle: dict[str, dict[Muscle | None, str]] = defaultdict(dict)
    single = []
    for value in (each for each in values if each.number is not None):
        if len(value.measurement.group.muscles) > 1:
            by_muscle[value.measurement.label][value.muscle] = wording.value_text(value)
        else:
            single.append([value.measurement.label, wording.value_text(value)])
    grid = [[label, *(texts.get(muscle, "–") for muscle in Muscle)] for label, texts in by_muscle.items()]
    tables = [(["Measure", *map(words, Muscle)], grid), (["Measure", "Value"], single)]
    reasons = [f"{what[0].upper()}{what[1:]}: {reason}" for what, reason in wording.absences(values)]
    remarks = [*entry.cautions, *reasons]
    if entry.thresholds:
        remarks.append(rule(entry.thresholds["remaining_muscle"]))
    return Card(
        title, [table for table in tables if table[1]], remarks, verdict or wording.NOTICE, entry.summary
    )


def timings(study: Study) -> dict[str, str]:
    rows = {"Received": local_time(study.received_at)}
    if study.finished_at and study.state not in IN_PROGRESS:
        rows["Finished"] = local_time(study.finished_at)
    if study.held_since:
        rows["Held for a reader"] = f"for {age(study.held_since)}"
    for stage, seconds in study.seconds.items():
        rows[_STAGES.get(stage, words(stage))] = f"{seconds:.1f} s"
    return rows


def key_images(site: Site, study: Study) -> dict[Result, Path]:
    """The current ones whose files are still there."""
    current = [each for each in study.results if each.current and each.kind == ResultKind.KEY_IMAGE]
    paths = {each: site.folder.result(study.key, each.sop_instance_uid) for each in current}
    return {each: path for each, path in paths.items() if path.exists()}


def png_of(key_image: Path) -> bytes:
    from PIL import Image
    from pydicom import dcmread

    buffer = BytesIO()
    Image.fromarray(dcmread(key_image).pixel_array).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()
