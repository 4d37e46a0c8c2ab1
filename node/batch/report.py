"""One study's analysis, told in terms of the files that the user gave."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from PIL.Image import Image
from pydicom import Dataset

from node.admin.text import cause
from node.analysis.study import analyze_study
from node.batch.inputs import Study
from pipelines.catalogue.entries import Entry
from pipelines.findings import SOFTWARE_NAME, SOFTWARE_VERSION, ModelId, Thresholds
from pipelines.outcome import Measurer
from sr_templates.pictures.figure import render


@dataclass(frozen=True)
class Report:
    """A picture to each entry. `faults` are by path, and `failed` means that the analysis broke off."""

    entries: list[Entry] = field(default_factory=list)
    pictures: list[Image] = field(default_factory=list)
    results: tuple[Dataset, ...] = ()
    choices: list[dict[str, Any]] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)
    failed: bool = False

    @property
    def why_nothing(self) -> str:
        return " ".join(["Nothing to measure.", *dict.fromkeys(choice["reason"] for choice in self.choices)])


def report_on(study: Study, models: Measurer, thresholds: Thresholds, with_results: bool) -> Report:
    given = {Path(file): file for file in study.files}
    try:
        analysis = analyze_study(given, models, thresholds, with_results=with_results)
        pictures = [render(finding) for finding in analysis.findings]
    except Exception as error:  # one study must not end a run over many
        return Report(faults={study.place: f"The analysis failed: {cause(error)}."}, failed=True)

    entries = analysis.findings_json()
    for entry in entries:
        files = tuple(given[path] for path in analysis.files.get(entry["source"], given))
        entry["path"] = Study(files, study.label).place
        if not study.label.study_uid:
            entry["source"] = entry["path"]
            continue
        if entry["kind"] == "radiograph":
            entry["sop_instance_uid"], entry["source"] = entry["source"], entry["path"]
        entry |= {"study_uid": study.label.study_uid, "patient_id": study.label.patient_id}
    choices = [{"study_uid": study.label.study_uid, **asdict(choice)} for choice in analysis.choices]
    faults = {given[path]: fault for path, fault in analysis.unreadable.items()}
    return Report(entries, pictures, analysis.results, choices, faults)


def provenance(model_ids: tuple[ModelId, ...], thresholds: Thresholds) -> dict[str, Any]:
    """Everything besides the images that the numbers depend on."""
    return {
        "software": f"{SOFTWARE_NAME} {SOFTWARE_VERSION}",
        "models": {model.name: model.version for model in model_ids},
        "thresholds": asdict(thresholds),
    }
