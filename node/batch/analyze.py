"""What `shoulder-node analyze` does."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import typer

from node.admin.text import counted, printable
from node.analysis.findings_json import FORMAT, Entry
from node.batch.inputs import Study, find_files, fingerprint, group_studies, label_of
from node.batch.models import load_models
from node.batch.outputs import FINDINGS, clear, output_name, write_whole, writing_to
from node.batch.report import Report, provenance, report_on
from pipelines.findings import Thresholds
from sr_templates.kinds import result_kind

_LINES_PER_FAULT = 3


def analyze_paths(
    paths: Sequence[str], out: Path, models_dir: Path | None, thresholds: Thresholds, replace: bool
) -> bool:
    """Whether any input could be read."""
    files, faults = find_files(paths)
    studies, unlabelled = group_studies((file, label_of(file)) for file in files)
    faults |= unlabelled
    _show_faults(faults)
    if not studies:
        return False
    models = load_models(models_dir)
    run = {"format": FORMAT, **provenance(models.ids, thresholds), "inputs": fingerprint(files)}
    entries, choices, read = [], [], False
    with writing_to(out):
        clear(out, run, files, replace)
        for number, study in enumerate(studies, 1):
            report = report_on(study, models, thresholds, with_results=True)
            _save(report, number, out)
            _show_faults(report.faults)
            if not report.failed and len(report.faults) < len(study.files):
                read = True
                _show_findings(study, report)
            entries += report.entries
            choices += report.choices
            faults |= report.faults
        errors = [{"path": path, "reason": fault} for path, fault in faults.items()]
        document = {**run, "findings": entries, "choices": choices, "errors": errors}
        write_whole(out / FINDINGS, json.dumps(document, indent=1) + "\n")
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


def _save(report: Report, study: int, out: Path) -> None:
    for number, (entry, picture) in enumerate(zip(report.entries, report.pictures, strict=True), 1):
        words = [entry[key] for key in ("kind", "side") if key in entry]
        entry["picture"] = output_name(study, number, words, "png")
        picture.save(out / entry["picture"], compress_level=1)
    for number, result in enumerate(report.results, 1):
        result.save_as(
            out / output_name(study, number, [result_kind(result)], "dcm"), enforce_file_format=True
        )


def _show_findings(study: Study, report: Report) -> None:
    for entry in report.entries:
        typer.echo(printable(f"{entry['path']}: {_headline(entry)}"))
    if not report.entries:
        typer.echo(printable(f"{study.place}: {report.why_nothing}"))


def _headline(entry: Entry) -> str:
    side = {"L": "Left shoulder", "R": "Right shoulder"}.get(entry.get("side", ""), "Image")
    side += " (side assumed)" if entry.get("side_assumed") else ""
    if entry["status"] == "declined":
        return f"{side} declined. {entry['reason']}"
    return f"{side} measured: {entry['picture']}"
