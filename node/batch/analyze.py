"""What `shoulder-node analyze` does."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from node.analysis.findings_json import FORMAT
from node.analysis.stored_finding import StoredFinding
from node.batch.grouping import Study, find_studies
from node.batch.inputs import find_files, fingerprint, place_of
from node.batch.outputs import FINDINGS, FINDINGS_TABLE, clear, output_name, writing_to
from node.batch.study_output import OutputOptions, StudyOutput, output_of, provenance
from node.batch.table import rows_of, write_table
from node.storage.private import create, write_whole
from node.text import counted, printable
from pipelines.findings import Thresholds
from sr_templates.kinds import result_kind

if TYPE_CHECKING:
    from pipelines.models import Models

_LINES_PER_FAULT = 3


def analyze_paths(
    paths: Sequence[str],
    out: Path,
    load: Callable[[], "Models"],
    thresholds: Thresholds,
    replace: bool,
    masks: bool,
) -> bool:
    """Whether any input could be read."""
    files, faults = find_files(paths)
    studies, unreadable = find_studies(files)
    faults |= unreadable
    _show_faults(faults)
    if not studies:
        return False
    models = load()
    run = {"format": FORMAT, **provenance(models.ids, thresholds), "inputs": fingerprint(files)}
    options = OutputOptions("png", all_pictures=True, dicom=True, masks=masks)
    entries, choices, read = [], [], False
    with writing_to(out):
        clear(out, run, files, replace)
        for number, study in enumerate(studies, 1):
            output = output_of(study, models, thresholds, options)
            saved = _save(output, number, out)
            _show_faults(output.faults)
            if not output.failed and len(output.faults) < len(study):
                read = True
                _show_findings(study, output, saved)
            entries += saved
            choices += output.choices
            faults |= output.faults
        errors = [{"path": path, "reason": fault} for path, fault in faults.items()]
        document = {
            **run,
            "folder": str(Path.cwd()),
            "findings": [entry.as_json() for entry in entries],
            "choices": choices,
            "errors": errors,
        }
        write_whole(out / FINDINGS, json.dumps(document, indent=1) + "\n")
        write_table(out / FINDINGS_TABLE, rows_of(out, entries))
    return read


def _show_faults(faults: Mapping[str, str]) -> None:
    """A line for each damaged file, or one for all where many have the same fault."""
    paths_by_fault: dict[str, list[str]] = {}
    for path, fault in faults.items():
        paths_by_fault.setdefault(fault, []).append(path)
    for fault, paths in paths_by_fault.items():
        if len(paths) > _LINES_PER_FAULT:
            paths = [f"{paths[0]} and {counted(len(paths) - 1, 'other file')}"]
        for path in paths:
            typer.echo(printable(f"{path}: {fault}"), err=True)


def _save(output: StudyOutput, study: int, out: Path) -> list[StoredFinding]:
    entries = []
    for number, found in enumerate(output.findings, 1):
        words = [word for word in (found.entry.kind, found.entry.side) if word]
        entries.append(found.write(out, output_name(study, number, words)))
    for number, result in enumerate(output.results, 1):
        with create(out / f"{output_name(study, number, [result_kind(result)])}.dcm") as file:
            result.save_as(file, enforce_file_format=True)
    return entries


def _show_findings(study: Study, output: StudyOutput, entries: Sequence[StoredFinding]) -> None:
    for entry in entries:
        typer.echo(printable(f"{entry.path}: {_headline(entry)}"))
    if not entries:
        typer.echo(printable(f"{place_of(study)}: {output.why_nothing}"))


def _headline(entry: StoredFinding) -> str:
    side = {"L": "Left shoulder", "R": "Right shoulder"}.get(entry.side or "", "Image")
    side += " (side assumed)" if entry.side_assumed else ""
    if entry.status == "declined":
        return f"{side} declined. {entry.reason}"
    if entry.status == "partial":
        return f"{side} partly measured: {entry.picture}. {entry.reason}"
    return f"{side} measured: {entry.picture}"
