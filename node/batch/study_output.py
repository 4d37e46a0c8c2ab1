"""What `analyze` and `cohort` make of one study, in memory and under the paths that the user gave."""

from dataclasses import asdict, dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

from PIL.Image import Image
from pydicom import Dataset

from node.analysis.stored_finding import Origin, StoredFinding
from node.analysis.study import analyze_study
from node.batch.grouping import Study
from node.batch.inputs import place_of
from node.batch.masks import masks_of
from node.batch.observer import Observer
from node.batch.outputs import PROPOSALS
from node.review.stored import dump
from node.storage.private import write_file
from node.text import cause
from pipelines.dicom.identity import demographics_of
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

_ENCODER_OPTIONS: dict[str, dict[str, int]] = {"png": {"compress_level": 1}, "jpeg": {"quality": 85}}


@dataclass(frozen=True)
class OutputOptions:
    """What to make besides each finding's entry and main picture."""

    picture_format: Literal["png", "jpeg"]
    all_pictures: bool = False
    dicom: bool = False
    masks: bool = False
    proposals: bool = True


@dataclass(frozen=True)
class FindingOutput:
    """`pictures` are by subject, which is empty for the main one. `proposal` is what `review` opens."""

    entry: StoredFinding
    picture_format: str
    pictures: dict[str, bytes]
    masks: dict[str, bytes]
    proposal: bytes | None

    def write(self, out: Path, stem: str, pictures_in: str = "", masks_in: str = "") -> StoredFinding:
        """Returns the entry with the files' names, which are counted from `out`."""
        names: dict[str, Any] = {}
        for subject, content in self.pictures.items():
            key, name = (f"{subject}_picture", f"{stem}-{subject}") if subject else ("picture", stem)
            names[key] = write_file(out, f"{pictures_in}{name}.{self.picture_format}", content)
        for kind, mask in self.masks.items():
            names.setdefault("masks", {})[kind] = write_file(out, f"{masks_in}{stem}-{kind}.nii.gz", mask)
        if self.proposal:
            names["proposal"] = write_file(out, f"{PROPOSALS}/{stem}.zip", self.proposal)
        return self.entry.changed(**names)


@dataclass(frozen=True)
class StudyOutput:
    """`faults` are by path, and `failed` means that the analysis broke off."""

    findings: list[FindingOutput] = field(default_factory=list)
    results: tuple[Dataset, ...] = ()
    choices: list[dict[str, Any]] = field(default_factory=list)
    faults: dict[str, Reason] = field(default_factory=dict)
    failed: bool = False

    @property
    def why_nothing(self) -> Reason:
        reasons = dict.fromkeys(choice["reason"] for choice in self.choices)
        return Reason("nothing_to_measure", " ".join(["Nothing to measure.", *reasons]))


def output_of(files: Study, models: Measurer, thresholds: Thresholds, options: OutputOptions) -> StudyOutput:
    given, observer = {Path(file): file for file in files}, Observer(models)
    instances: dict[Path, Instance] = {}

    def read(path: Path) -> Instance:
        instances[path] = read_instance(path)
        return instances[path]

    def with_origin(entry: StoredFinding) -> StoredFinding:
        """Only a DICOM CT keeps a UID as its source."""
        paths = list(analysis.files.get(entry.source, given))
        path = place_of([given[each] for each in paths])
        if not (instance := instances.get(paths[0])):
            return entry.changed(path=path, source=path, acquisition=observer.acquisitions.get(entry.source))
        entry = entry.at(identity_of(instance)).changed(path=path)
        return entry if entry.kind == "ct" else entry.changed(sop_instance_uid=entry.source, source=path)

    try:
        analysis = analyze_study(given, observer, thresholds, with_results=options.dicom, read=read)
        findings = [
            _finding_output(finding, with_origin(entry), observer, options)
            for finding, entry in zip(analysis.findings, analysis.stored_findings(), strict=True)
        ]
    except Exception as error:  # one study must not end a run over many
        fault = Reason("analysis_failed", f"The analysis failed: {cause(error)}.")
        return StudyOutput(faults={place_of(files): fault}, failed=True)
    study_uid = next((each.tags.text("StudyInstanceUID") for each in instances.values()), "")
    choices = [{"study_uid": study_uid, **asdict(choice)} for choice in analysis.choices]
    faults = {given[path]: Reason("unreadable", fault) for path, fault in analysis.unreadable.items()}
    return StudyOutput(findings, analysis.results, choices, faults)


def _finding_output(
    finding: Finding, entry: StoredFinding, observer: Observer, options: OutputOptions
) -> FindingOutput:
    if isinstance(finding, Declined) and finding.source in observer.previews:
        pictures = {"": observer.previews[finding.source]}
    else:
        pictures = render_all(finding) if options.all_pictures else {"": render(finding)}
    masks = {}
    if options.masks and isinstance(finding, CuffFinding):
        labels = finding.voxel_labels
        masks = masks_of(finding, observer.grids.get(labels) if labels else None)
    encoded = {subject: _encoded(picture, options.picture_format) for subject, picture in pictures.items()}
    return FindingOutput(
        entry, options.picture_format, encoded, masks, dump(finding) if options.proposals else None
    )


def _encoded(picture: Image, format: str) -> bytes:
    picture.save(file := BytesIO(), format, **_ENCODER_OPTIONS[format])
    return file.getvalue()


def identity_of(instance: Instance) -> Origin:
    """`patient_id` is there even if it is blank."""
    tags = instance.tags
    return Origin(
        study_uid=tags.text("StudyInstanceUID"),
        patient_id=tags.text("PatientID"),
        accession_number=tags.text("AccessionNumber") or None,
        study_date=tags.text("StudyDate") or None,
        **{key: value for key, value in asdict(demographics_of(tags)).items() if value},
    )


def provenance(model_ids: tuple[ModelId, ...], thresholds: Thresholds) -> dict[str, Any]:
    """Everything besides the images that the numbers depend on."""
    return {
        "software": f"{SOFTWARE_NAME} {SOFTWARE_VERSION}",
        "models": {model.name: model.version for model in model_ids},
        "thresholds": asdict(thresholds),
    }
