"""What `accept`, `correct` and `reject` do. Each returns its lines of output."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from node.console.review.display import numbers_in_words
from node.lifecycle.exams import NodeExams
from node.review.exam import Exam, reader_name
from node.review.marks import MOST_POINTS, Marks, reason_for_rejection
from node.review.proposal import Proposal
from node.site import MEGABYTE, Site
from node.work.asking import asking
from pipelines.errors import InputError
from pipelines.findings import Declined

_LARGEST_FILE_MB = 4
_SIDES = {"l": "L", "left": "L", "r": "R", "right": "R"}


def accept(site: Site, number: int, by: str, actor: str) -> list[str]:
    """Corrections stay. So do rejections, unless nothing else is left to accept."""
    exams = _exams(site, by, actor)
    opened = exams.open_all(number)
    standing = [exam for exam in opened if not _is_rejected(exam)]
    restore = {} if standing else {"rejected": ""}
    return [
        exams.sign(exam, {each.id: each.marks.but(**restore) for each in exam.proposals})
        for exam in standing or opened
    ]


def reject(site: Site, number: int, reason: str, by: str, actor: str) -> list[str]:
    exams, changes = _exams(site, by, actor), Marks(rejected=reason_for_rejection(reason))
    return [
        exams.sign(exam, {each.id: each.marks.changed(changes) for each in exam.proposals})
        for exam in exams.open_all(number)
    ]


def correct(site: Site, number: int, file: Path, by: str, actor: str) -> list[str]:
    entry = _read_finding(file)
    exams = _exams(site, by, actor)
    exam = exams.open(f"{number}-{entry['kind']}")
    chosen = _proposal_for(entry, exam.proposals)
    try:
        own = _corrected(chosen, entry)
    except ValidationError as error:
        fault = error.errors()[0]
        if fault["loc"][0] == "shapes":
            raise InputError(f"An outline has at most {MOST_POINTS:,} points.") from error
        raise InputError(f"{file}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from error
    if not own:
        raise InputError(
            f"{file} changes nothing. It has no landmarks_px, outline_mm, section, glenoid or the like."
        )
    marks = {each.id: each.marks for each in exam.proposals} | {chosen.id: own}
    return [exams.sign(exam, marks), *numbers_in_words(chosen, own)]


def _exams(site: Site, by: str, actor: str) -> NodeExams:
    return NodeExams(site, reader_name(by), actor, asking(site))


def _corrected(proposal: Proposal, entry: dict[str, Any]) -> Marks | None:
    """The entry laid over the last verdict's marks, or None if it gives nothing."""
    editor, automatic, earlier = proposal.editor, proposal.finding, proposal.changes
    choices = editor.choices_in(entry, automatic)
    changes = Marks.model_validate(dict(earlier) | choices | {"rejected": ""})
    if changes.section != earlier.section or changes.view in ("axillary", "y"):
        changes = changes.but(
            shapes={key: each for key, each in earlier.shapes.items() if each and len(each[0]) == 3}
        )
    before = proposal.marks_with(changes)
    shapes = editor.shapes_in(entry, proposal.base(changes), automatic)
    if not (shapes or choices) and entry["side"] == before.side and not automatic.side_assumed:
        return None
    return proposal.with_room(before.changed(Marks.of(shapes, entry["side"])), before)


def _is_rejected(exam: Exam) -> bool:
    """Whether rejections have left it without a number."""
    kept = [each for each in exam.proposals if not each.changes.rejected]
    return len(kept) < len(exam.proposals) and not any(map(_has_numbers, kept))


def _has_numbers(proposal: Proposal) -> bool:
    return bool(proposal.marks.shapes) or not isinstance(proposal.finding, Declined)


def _read_finding(file: Path) -> dict[str, Any]:
    with file.open("rb") as opened:
        content = opened.read(_LARGEST_FILE_MB * MEGABYTE + 1)
    if len(content) > _LARGEST_FILE_MB * MEGABYTE:
        raise InputError(f"{file} is larger than {_LARGEST_FILE_MB} MB. It should hold one finding.")
    try:
        entry = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not JSON: {error}.") from error
    entries = entry.get("findings", [entry]) if isinstance(entry, dict) else entry
    if not (isinstance(entries, list) and len(entries) == 1 and isinstance(entry := entries[0], dict)):
        raise InputError(f"{file} must hold exactly one finding.")
    kind, side = (str(entry.get(key, "")).strip().lower() for key in ("kind", "side"))
    if kind not in ("ct", "radiograph"):
        raise InputError(f'{file}: kind must be "ct" or "radiograph".')
    if side not in _SIDES:
        raise InputError(f'{file}: side must be "L" or "R".')
    return entry | {"kind": kind, "side": _SIDES[side]}


def _proposal_for(entry: dict[str, Any], proposals: Sequence[Proposal]) -> Proposal:
    """Points belong to one image, so the file must leave only one to choose."""
    found = list(proposals)
    source = entry.get("sop_instance_uid") or entry.get("source")
    # In the findings.json of analyze, the source of a finding may be a path instead of a UID.
    if isinstance(source, str) and source.replace(".", "").isdecimal():
        found = [each for each in found if each.finding.source == source]
        if not found:
            raise InputError(f"The study has no finding whose source is {source}.")
    if entry["kind"] == "ct" and not any(each.marks.side in (entry["side"], None) for each in found):
        raise InputError(f"The study's CT has no finding of side {entry['side']}.")
    preferences: list[Callable[[Proposal], bool]] = [
        lambda each: _has_numbers(each) or each.finding.view in ("ap", None),
        lambda each: each.marks.side == entry["side"],
        _has_numbers,
        lambda each: each.finding.status == "measured",
    ]
    for is_preferred in preferences:
        found = list(filter(is_preferred, found)) or found
    if len(found) > 1:
        sources = ", ".join(dict.fromkeys(each.finding.source for each in found))
        raise InputError(f"Several findings could be meant. Give one of these as source: {sources}.")
    return found[0]
