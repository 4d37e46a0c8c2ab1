"""What `shoulder-node cohort` does."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from rich.console import Console
from rich.progress import track

from node.analysis.stored_finding import Origin, StoredEntry, Unexamined
from node.batch.cohort.runners import Crash, Runner
from node.batch.cohort.store import INDEX, Store, open_store
from node.batch.cohort.tables import write_cohort_tables
from node.batch.cohort.tasks import MeasureStudy, identify_models
from node.batch.grouping import Study, StudyKey, group_studies, study_keys
from node.batch.inputs import digest, find_files, fingerprint, place_of
from node.batch.pseudonyms import Pseudonyms
from node.batch.study_output import OutputOptions, StudyOutput, identity_of, provenance
from pipelines.catalogue.entries import Entry
from pipelines.dicom.instance import read_instance
from pipelines.errors import InputError
from pipelines.findings import ModelId, Reason, Thresholds

if TYPE_CHECKING:
    from pipelines.models import Models

_FILES_PER_BATCH = 500
_SECONDS_PER_LINE = 10


@dataclass(frozen=True)
class _Naming:
    """How the output names what it was made from. Everything that is stored passes through here."""

    root: Path
    pseudonyms: Pseudonyms | None

    def key(self, text: str) -> str:
        """A digest without a secret would let anyone confirm a guess."""
        return self.pseudonyms.of(text) if self.pseudonyms else digest(text)

    def entry(self, entry: StoredEntry) -> Entry:
        """With paths counted from the cohort's folder."""
        path = os.path.relpath(entry.path, self.root)
        entry = entry.changed(
            **{key: path for key in ("path", "source") if getattr(entry, key) == entry.path}
        )
        return (self.pseudonyms.hide(entry) if self.pseudonyms else entry).as_json()

    @property
    def settings(self) -> dict[str, Any]:
        folder = str(self.root)
        return {"folder": self.key(folder), "pseudonymised": True} if self.pseudonyms else {"folder": folder}


def run_cohort(
    folder: Path,
    out: Path,
    load: Callable[[], "Models"],
    thresholds: Thresholds,
    runner: Runner,
    masks: bool = False,
    pseudonyms: Pseudonyms | None = None,
    check_models: bool = False,
) -> Counter[str]:
    """Measure what `out` has no record of, write the tables and gallery, and count the rows by status."""
    if not folder.is_dir():
        raise InputError(f"{folder}: There is no such folder.")
    naming = _Naming(folder.resolve(), pseudonyms)
    files, faults = find_files([str(naming.root)])
    if not files:
        raise InputError(f"{folder}: {next(iter(faults.values()))}")
    # A proposal names its image, so it cannot go with pseudonyms.
    options = OutputOptions("jpeg", masks=masks, proposals=not pseudonyms)
    task = MeasureStudy(load, _model_ids(load, runner, check_models), thresholds, options)
    with open_store(out, naming.settings | provenance(task.model_ids, thresholds)) as store:
        studies, unreadable = group_studies(_keyed(files, naming, store, runner))
        keys = {study: f"study-{naming.key(fingerprint(study))}" for study in studies}
        _measure(keys, task, naming, store, runner)
        others = [
            naming.entry(_without_finding(path, "failed", Reason("unreadable", fault)))
            for path, fault in (faults | unreadable).items()
        ]
        store.put(INDEX, {"files": len(files), "studies": list(keys.values()), "others": others})
        return write_cohort_tables(store)


def _model_ids(load: Callable[[], "Models"], runner: Runner, check: bool) -> tuple[ModelId, ...]:
    """A worker has to load the models anyway, which spares this process the time and memory of torch."""
    [(_, answer)] = runner.run(partial(identify_models, check=check), [load])
    if isinstance(answer, Crash):
        raise InputError(f"The models did not load. {answer.reason}")
    if isinstance(answer, InputError):
        raise answer
    return answer


def _keyed(
    files: Sequence[str], naming: _Naming, store: Store, runner: Runner
) -> Iterator[tuple[str, StudyKey]]:
    """Each file with its study. A batch lies in one folder, so new studies leave the old records valid."""
    folders = [tuple(group) for _, group in groupby(files, os.path.dirname)]
    batches = [
        each[at : at + _FILES_PER_BATCH] for each in folders for at in range(0, len(each), _FILES_PER_BATCH)
    ]
    records = {batch: f"headers-{naming.key(fingerprint(batch))}" for batch in batches}
    keys = {batch: [*map(StudyKey, store.get(records[batch]) or ())] for batch in batches}
    pending = [batch for batch in batches if not keys[batch]]
    results = runner.run(study_keys, pending)
    for batch, found in _progress("Reading headers", results, len(pending), len(batches)):
        found = [StudyKey(fault=found.reason)] * len(batch) if isinstance(found, Crash) else found
        keys[batch] = [StudyKey(text and naming.key(text), fault) for text, fault in found]
        # A fault may be transient, like a lost mount, so the next run reads such a batch again.
        if not any(key.fault for key in found):
            store.put(records[batch], [key.text for key in keys[batch]])
    for batch in batches:
        yield from zip(batch, keys[batch], strict=True)


def _measure(
    keys: Mapping[Study, str], task: MeasureStudy, naming: _Naming, store: Store, runner: Runner
) -> None:
    pending = [study for study, key in keys.items() if not _is_done(store.get(key), task.options)]
    # The largest go first, so that no worker is left alone with one at the end.
    pending.sort(key=len, reverse=True)
    for study, output in _progress("Measuring studies", runner.run(task, pending), len(pending), len(keys)):
        if isinstance(output, Crash):
            output = StudyOutput(faults={place_of(study): Reason("crashed", output.reason)})
        store.put(keys[study], [naming.entry(entry) for entry in _entries(study, output, keys[study], store)])


def _is_done(entries: Sequence[Entry] | None, options: OutputOptions) -> bool:
    return entries is not None and not any(
        entry["status"] == "failed" or (options.masks and "section" in entry and "masks" not in entry)
        for entry in entries
    )


def _entries(study: Study, output: StudyOutput, key: str, store: Store) -> list[StoredEntry]:
    """At least one, so that no study is missing from the table. A damaged file is failed, not declined."""
    entries: list[StoredEntry] = [
        found.write(store.folder, f"{key}-{number}", "pictures/", "masks/")
        for number, found in enumerate(output.findings, 1)
        if found.entry.path not in output.faults
    ]
    bare = [_without_finding(path, "failed", fault) for path, fault in output.faults.items()]
    if not entries and not bare:
        bare = [_without_finding(place_of(study), "skipped", output.why_nothing)]
    identity = _identity_in(study[0]) if bare else Origin()
    return entries + [entry.at(identity) for entry in bare]


def _identity_in(file: str) -> Origin:
    with suppress(InputError):
        return identity_of(read_instance(Path(file)))
    return Origin()


def _without_finding(path: str, status: Literal["failed", "skipped"], reason: Reason) -> Unexamined:
    return Unexamined(path=path, status=status, reason=str(reason), reason_code=reason.code)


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
