"""One study's analysis, told in terms of the files that the user gave."""

from dataclasses import asdict, dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

from PIL.Image import Image
from pydicom import Dataset

from node.admin.text import cause
from node.analysis.study import analyze_study
from node.batch.inputs import Study, place_of
from node.batch.labels import identity_of
from node.batch.masks import masks_of
from node.batch.observer import Observer
from node.batch.outputs import PROPOSALS, write_file
from node.review.stored import dump
from pipelines.catalogue.entries import Entry
from pipelines.dicom.instance import Instance, read_instance
from pipelines.findings import (
    SOFTWARE_NAME,
    SOFTWARE_VERSION,
    CuffFinding,
    Declined,
    Finding,
    ModelId,
    Reason,
    Thresholds,
)
from pipelines.outcome import Measurer
from sr_templates.pictures.figure import render, render_all

_QUICKLY: dict[str, dict[str, Any]] = {"PNG": {"compress_level": 1}, "WEBP": {"quality": 85, "method": 0}}


@dataclass(frozen=True)
class Wanted:
    """What to make besides the entries. `results` are the DICOM objects, and all of their pictures."""

    picture_format: Literal["PNG", "WEBP"]
    results: bool = False
    masks: bool = False
    proposals: bool = True


@dataclass(frozen=True)
class Reported:
    """A finding. `pictures` are by subject, and the first has none. `proposal` is what `review` opens."""

    entry: Entry
    pictures: dict[str, bytes]
    masks: dict[str, bytes]
    proposal: bytes | None

    def write(self, out: Path, stem: str, picture: str, masks_folder: str = "") -> Entry:
        """Returns the entry with the files' names, which are counted from `out`."""
        names: Entry = {}
        for subject, content in self.pictures.items():
            name = picture.replace(stem, f"{stem}-{subject}") if subject else picture
            names[f"{subject}_picture".lstrip("_")] = write_file(out, name, content)
        for kind, mask in self.masks.items():
            names.setdefault("masks", {})[kind] = write_file(out, f"{masks_folder}{stem}-{kind}.nii.gz", mask)
        if self.proposal:
            names["proposal"] = write_file(out, f"{PROPOSALS}/{stem}.zip", self.proposal)
        return self.entry | names


@dataclass(frozen=True)
class Report:
    """`faults` are by path, and `failed` means that the analysis broke off."""

    findings: list[Reported] = field(default_factory=list)
    results: tuple[Dataset, ...] = ()
    choices: list[dict[str, Any]] = field(default_factory=list)
    faults: dict[str, Reason] = field(default_factory=dict)
    failed: bool = False

    @property
    def why_nothing(self) -> Reason:
        reasons = dict.fromkeys(choice["reason"] for choice in self.choices)
        return Reason("nothing_to_measure", " ".join(["Nothing to measure.", *reasons]))


def report_on(files: Study, models: Measurer, thresholds: Thresholds, wanted: Wanted) -> Report:
    given, observer = {Path(file): file for file in files}, Observer(models)
    instances: dict[Path, Instance] = {}

    def read(path: Path) -> Instance:
        instances[path] = read_instance(path)
        return instances[path]

    try:
        analysis = analyze_study(given, observer, thresholds, with_results=wanted.results, read=read)
        reported = [
            _reported(finding, entry, observer, wanted)
            for finding, entry in zip(analysis.findings, analysis.findings_json(), strict=True)
        ]
    except Exception as error:  # one study must not end a run over many
        fault = Reason("analysis_failed", f"The analysis failed: {cause(error)}.")
        return Report(faults={place_of(files): fault}, failed=True)

    for entry in (each.entry for each in reported):
        paths = list(analysis.files.get(entry["source"], given))
        entry["path"] = place_of([given[path] for path in paths])
        if instance := instances.get(paths[0]):
            entry |= identity_of(instance)
            if entry["kind"] == "radiograph":
                entry["sop_instance_uid"] = entry["source"]
        if not instance or entry["kind"] == "radiograph":
            entry["source"] = entry["path"]
    study_uid = next((each.tags.text("StudyInstanceUID") for each in instances.values()), "")
    choices = [{"study_uid": study_uid, **asdict(choice)} for choice in analysis.choices]
    faults = {given[path]: Reason("unreadable", fault) for path, fault in analysis.unreadable.items()}
    return Report(reported, analysis.results, choices, faults)


def _reported(finding: Finding, entry: Entry, observer: Observer, wanted: Wanted) -> Reported:
    if isinstance(finding, Declined) and finding.source in observer.previews:
        pictures = {"": observer.previews[finding.source]}
    else:
        pictures = render_all(finding) if wanted.results else {"": render(finding)}
    masks = {}
    if wanted.masks and isinstance(finding, CuffFinding):
        labels = finding.voxel_labels
        masks = masks_of(finding, observer.grids.get(labels) if labels else None)
    encoded = {subject: _encoded(picture, wanted.picture_format) for subject, picture in pictures.items()}
    return Reported(entry, encoded, masks, dump(finding) if wanted.proposals else None)


def _encoded(picture: Image, format: str) -> bytes:
    picture.save(file := BytesIO(), format, **_QUICKLY[format])
    return file.getvalue()


def provenance(model_ids: tuple[ModelId, ...], thresholds: Thresholds) -> dict[str, Any]:
    """Everything besides the images that the numbers depend on."""
    return {
        "software": f"{SOFTWARE_NAME} {SOFTWARE_VERSION}",
        "models": {model.name: model.version for model in model_ids},
        "thresholds": asdict(thresholds),
    }
