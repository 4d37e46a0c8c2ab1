"""The node's findings as files that 3D Slicer and VIA can correct, with a list that reads them back."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pipelines.ct.section import cut_section
from pipelines.errors import InputError
from pipelines.findings import Frame, Muscle, Points
from pipelines.images import Radiograph, Volume
from pipelines.tables import read_json, table_text
from training.ct.cases import Shoulder, label_of
from training.ct.painting import outline_mask
from training.sets.entries import COLUMNS
from training.sets.images import open_image
from training.sets.masks import write_section, write_segmentation
from training.sets.via import write_project

LIST, PROJECT = "labels.csv", "radiographs/via_project.json"

Finding = dict[str, Any]


def export_findings(path: Path, out: Path, report: Callable[[str], None]) -> int:
    """The number of rows in the list. `report` gets a line for each finding that is left out."""
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty, and may hold corrections. Name a new folder.")
    rows: list[dict[str, str]] = []
    landmarks: dict[str, Points | None] = {}
    try:
        for finding in sorted(read_json(path)["findings"], key=lambda each: each["status"] != "measured"):
            try:
                rows.append(_export(finding, f"{len(rows) + 1:04}", out, rows, landmarks))
            except InputError as error:
                report(f"{finding['path']} is left out. {error}")
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not the findings.json of shoulder-node analyze.") from error
    if not rows:
        raise InputError(f"{path} has nothing to correct. Run this in the folder where analyze ran.")
    if landmarks:
        write_project(out / PROJECT, landmarks)
    (out / LIST).write_text(table_text(COLUMNS, rows), "utf-8-sig")
    return len(rows)


def _export(
    finding: Finding, number: str, out: Path, rows: list[dict[str, str]], landmarks: dict[str, Points | None]
) -> dict[str, str]:
    if "section" not in finding and "view" not in finding:
        raise InputError(finding["reason"])
    path = Path(finding["path"]).resolve()
    opened = open_image(path, finding["source"] if "section" in finding and "study_uid" in finding else "")
    row = {"image": str(path), "patient": opened.patient, "series": opened.series}
    if isinstance(opened.image, Volume):
        return row | _export_section(finding, opened.image, out, f"ct/{number}_{_frame(finding).side}")
    if any(other["image"] == row["image"] for other in rows):
        raise InputError("It is the image’s second shoulder, and a radiograph has one set of points.")
    name = f"{number}.png"
    _write_picture((out / PROJECT).with_name(name), opened.image)
    landmarks[name] = np.array(finding["landmarks_px"]) if "landmarks_px" in finding else None
    return row | {"labels": PROJECT, "via_name": name, "view": finding["view"]}


def _frame(finding: Finding) -> Frame:
    return Frame(**{key: np.array(value) for key, value in finding["section"].items()})


def _export_section(finding: Finding, volume: Volume, out: Path, folder: str) -> dict[str, str]:
    frame = _frame(finding)
    outlines = {
        Muscle(name): frame.from_patient(np.array(muscle["outline_mm"]))[:, 1:]
        for name, muscle in finding["muscles"].items()
        if "outline_mm" in muscle
    }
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
