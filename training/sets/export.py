"""The node's findings as files that 3D Slicer and VIA can correct, with a list that reads them back."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from pipelines.catalogue.entries import Entry
from pipelines.ct.section import cut_section
from pipelines.errors import InputError
from pipelines.findings import Points
from pipelines.images import Radiograph, Volume
from pipelines.networks.store import SHIPPED
from pipelines.radiograph.networks import RadiographModels, found_landmarks
from pipelines.tables import table_text
from training.ct.cases import Shoulder, label_of
from training.ct.painting import outline_mask
from training.sets.images import open_image
from training.sets.masks import write_section, write_segmentation
from training.sets.outputs import outlines_of, read_findings, section_of
from training.sets.via import write_project

LIST, PROJECT = "labels.csv", "radiographs/via_project.json"
_COLUMNS = (
    "image",
    "labels",
    "patient",
    "rater",
    "side",
    "view",
    "bmi",
    "split",
    "section",
    "series",
    "via_name",
)
_ORDER = ("measured", "partial", "declined")


def export_findings(path: Path, out: Path, models: Path | None, report: Callable[[str], None]) -> int:
    """The number of rows in the list. `report` gets a line for each finding that is left out."""
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty, and may hold corrections. Name a new folder.")
    findings, export = read_findings(path), _Export(out, RadiographModels.load(models or SHIPPED))
    out.mkdir(parents=True, exist_ok=True)
    out.chmod(0o700)
    try:
        for finding in sorted(findings, key=lambda each: _ORDER.index(each["status"])):
            try:
                export.add(finding)
            except InputError as error:
                report(f"{finding['path']} is left out. {error}")
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not the output of shoulder-node analyze or cohort.") from error
    if not export.rows:
        raise InputError(f"{path} has nothing to correct.")
    if export.landmarks:
        write_project(out / PROJECT, export.landmarks)
    (out / LIST).write_text(table_text(_COLUMNS, export.rows), "utf-8-sig")
    return len(export.rows)


@dataclass
class _Export:
    out: Path
    models: RadiographModels
    rows: list[dict[str, str]] = field(default_factory=list)
    landmarks: dict[str, Points | None] = field(default_factory=dict)

    def add(self, finding: Entry) -> None:
        if "section" not in finding and "view" not in finding:
            raise InputError(finding["reason"])
        path, number = finding["path"], f"{len(self.rows) + 1:04}"
        series = finding["source"] if "section" in finding and finding.get("study_uid") else ""
        opened = open_image(Path(path), series)
        row = {"image": path, "patient": opened.patient, "series": opened.series}
        if isinstance(opened.image, Volume):
            self.rows.append(row | _export_section(finding, opened.image, self.out, number))
            return
        if any(other["image"] == path for other in self.rows):
            raise InputError("It is the image’s second shoulder, and a radiograph has one set of points.")
        name = f"{number}.png"
        _write_picture((self.out / PROJECT).with_name(name), opened.image)
        self.landmarks[name] = self._proposed(finding, opened.image)
        self.rows.append(row | {"labels": PROJECT, "via_name": name, "view": finding["view"]})

    def _proposed(self, finding: Entry, image: Radiograph) -> Points | None:
        """A declined AP view gets the networks' best guess, which is quicker to correct than to draw."""
        if "landmarks_px" in finding:
            return np.array(finding["landmarks_px"])
        found = found_landmarks(image, self.models) if finding["view"] == "ap" else []
        last_pixel = np.array(image.pixels.shape[::-1]) - 1
        return next((points.clip(0, last_pixel) for points in found if np.isfinite(points).all()), None)


def _export_section(finding: Entry, volume: Volume, out: Path, number: str) -> dict[str, str]:
    frame = section_of(finding)
    outlines = {muscle: frame.from_patient(line)[:, 1:] for muscle, line in outlines_of(finding).items()}
    folder = f"ct/{number}_{frame.side}"
    row = {"side": frame.side, "labels": f"{folder}/outlines.seg.nrrd", "section": f"{folder}/section.json"}
    plane = cut_section(volume, frame)
    (out / folder).mkdir(parents=True)
    write_section(out / folder / "section.nrrd", plane)
    write_segmentation(
        out / row["labels"], plane, {muscle: outline_mask(line) for muscle, line in outlines.items()}
    )
    (out / row["section"]).write_text(json.dumps(label_of(Shoulder("", frame.side, frame, outlines))) + "\n")
    return row


def _write_picture(path: Path, image: Radiograph) -> None:
    """On the stored grid, so that points on it are points on the original."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.rint(255 * image.pixels.clip(0, 1)).astype(np.uint8)).save(path, compress_level=1)
