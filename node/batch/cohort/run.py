"""What `shoulder-node cohort` does."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import track

from node.batch.cohort.gallery import gallery
from node.batch.cohort.runners import Crash, Runner
from node.batch.cohort.store import GALLERY, TABLE, Store, open_store
from node.batch.cohort.table import Row, row_of, table
from node.batch.cohort.tasks import Measured, MeasureStudy, identify_models, label_files
from node.batch.inputs import Label, Study, find_files, fingerprint, group_studies
from node.batch.outputs import write_whole
from node.batch.report import provenance
from pipelines.catalogue.entries import Entry
from pipelines.errors import InputError
from pipelines.findings import ModelId, Thresholds

if TYPE_CHECKING:
    from pipelines.models import Models

_FILES_PER_BATCH = 500
_SECONDS_PER_LINE = 10


def run_cohort(
    folder: Path, out: Path, load: Callable[[], "Models"], thresholds: Thresholds, runner: Runner
) -> Counter[str]:
    """Measure what `out` has no record of, write the table and gallery, and count the rows by status."""
    if not folder.is_dir():
        raise InputError(f"{folder}: There is no such folder.")
    root = folder.resolve()
    files, faults = find_files([str(root)])
    if not files:
        raise InputError(f"{folder}: {next(iter(faults.values()))}")
    task = MeasureStudy(load, _model_ids(load, runner), thresholds)
    with open_store(out, {"folder": str(root), **provenance(task.model_ids, thresholds)}) as store:
        studies, unlabelled = group_studies(_labelled(files, store, runner))
        entries = chain(_measured(studies, task, store, runner), _failures(faults | unlabelled, Label()))
        rows = [_from(root, row_of(entry)) for entry in entries]
        rows.sort(key=lambda row: (row["path"], row.get("study_uid", ""), row.get("patient_id", "")))
        write_whole(out / TABLE, table(rows))
        write_whole(out / GALLERY, gallery(rows))
    return Counter(row["status"] for row in rows)


def _model_ids(load: Callable[[], "Models"], runner: Runner) -> tuple[ModelId, ...]:
    """A worker has to load the models anyway, which spares this process the time and memory of torch."""
    [(_, answer)] = runner.run(identify_models, [load])
    if isinstance(answer, Crash):
        raise InputError(f"The models did not load. {answer.reason}")
    if isinstance(answer, InputError):
        raise answer
    return answer


def _labelled(files: Sequence[str], store: Store, runner: Runner) -> Iterator[tuple[str, Label]]:
    """Batches end with their folders, so that new studies leave the old batches' records valid."""
    folders = [tuple(group) for _, group in groupby(files, os.path.dirname)]
    batches = [
        each[at : at + _FILES_PER_BATCH] for each in folders for at in range(0, len(each), _FILES_PER_BATCH)
    ]
    keys = {batch: f"headers-{fingerprint(batch)}" for batch in batches}
    pending = [batch for batch in batches if store.get(keys[batch]) is None]
    unsaved = {}
    for batch, labels in _progress(
        "Reading headers", runner.run(label_files, pending), len(pending), len(batches)
    ):
        if isinstance(labels, Crash):
            unsaved[batch] = [Label(fault=labels.reason)] * len(batch)
        elif any(label.fault for label in labels):
            unsaved[batch] = labels  # the fault may be a permission or a lost mount, and pass
        else:
            store.put(keys[batch], [asdict(label) for label in labels])
    for batch in batches:
        labels = unsaved.get(batch) or [Label(**label) for label in store.get(keys[batch])]
        yield from zip(batch, labels, strict=True)


def _measured(studies: Sequence[Study], task: MeasureStudy, store: Store, runner: Runner) -> Iterator[Entry]:
    keys = {study: f"study-{fingerprint(study.files)}" for study in studies}
    pending = []
    for study in studies:
        entries = store.get(keys[study])
        if entries is None or any(entry["status"] == "failed" for entry in entries):
            pending.append(study)
        else:
            yield from entries
    for study, result in _progress(
        "Measuring studies", runner.run(task, pending), len(pending), len(studies)
    ):
        if isinstance(result, Crash):
            result = Measured([], [], {study.place: result.reason})
        entries = _entries(study, result, keys[study], store)
        store.put(keys[study], entries)
        yield from entries


def _entries(study: Study, result: Measured, key: str, store: Store) -> list[Entry]:
    """At least one, so that no study is missing from the table. A damaged file is failed, not declined."""
    entries = [
        {
            **entry,
            "study_date": study.label.study_date,
            "picture": store.put_picture(f"{key}-{number}", picture),
        }
        for number, (entry, picture) in enumerate(zip(result.entries, result.pictures, strict=True), 1)
        if entry["path"] not in result.faults
    ]
    entries += _failures(result.faults, study.label)
    return entries or [_bare(study.place, study.label, "skipped", result.note)]


def _failures(faults: Mapping[str, str], label: Label) -> list[Entry]:
    return [_bare(path, label, "failed", fault) for path, fault in faults.items()]


def _bare(path: str, label: Label, status: str, reason: str) -> Entry:
    return {**asdict(label), "path": path, "status": status, "reason": reason}


def _from(root: Path, row: Row) -> Row:
    """With paths counted from the cohort's folder."""
    if row.get("source") == row["path"]:
        row["source"] = os.path.relpath(row["source"], root)
    return {**row, "path": os.path.relpath(row["path"], root)}


def _progress(title: str, results: Iterator[Any], pending: int, total: int) -> Iterator[Any]:
    """A bar on a terminal, and a line now and then in a log."""
    console = Console(stderr=True, highlight=False)
    console.print(f"{title}: {total - pending} of {total} done before")
    if console.is_terminal:
        yield from track(results, title, total=pending, console=console)
        return
    shown = time.monotonic()
    for done, result in enumerate(results, total - pending + 1):
        yield result
        if done == total or time.monotonic() - shown > _SECONDS_PER_LINE:
            console.print(f"{title}: {done} of {total}")
            shown = time.monotonic()
