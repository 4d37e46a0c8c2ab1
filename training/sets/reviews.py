"""Readers' verdicts as labels: from a folder of `shoulder-node review`, or from a node's training folder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pipelines.errors import InputError
from pipelines.findings import Frame, Muscle, Points
from pipelines.tables import Row, read_json
from training.sets.drawings import Curve, Drawing
from training.sets.entries import Entry
from training.sets.images import ImageFolder

FORMAT = 1

Finding = dict[str, Any]


@dataclass(frozen=True)
class ReviewedEntry(Entry):
    """It holds its labels itself. Unless they are `touched`, they are the node's own marks."""

    touched: bool
    landmarks_px: Points | None
    frame: Frame | None
    drawings: list[Drawing]


def read_reviews(folder: Path, images: Path | None) -> Iterator[ReviewedEntry]:
    paths = sorted((folder / "reviews").glob("*.json"))
    if not paths:
        raise InputError(
            f"{folder} holds no reviews. Name a folder that shoulder-node review was used on,"
            " or the folder training in the data folder of a node with keep_for_training."
        )
    image_folder = ImageFolder(images or folder)
    radiographs: set[str] = set()
    for path in paths:
        document = read_json(path)
        try:
            if document["format"] != FORMAT:
                raise InputError(
                    f"{path} has format {document['format']}; this release reads format {FORMAT}."
                )
            entries = [_entry(each, path, image_folder) for each in _labels(document["reviews"])]
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{path} is not a file of reviews.") from error
        # A set has one shoulder for each radiograph.
        own = {each.text("image") for each in entries if each.landmarks_px is not None}
        yield from entries if own.isdisjoint(radiographs) else ()
        radiographs |= own


def _labels(reviews: Sequence[Finding]) -> list[Finding]:
    """Each blind reader's last verdict. Of readers who saw the marks, the last overrules the others."""
    blind = {each["review"]["by"]: each for each in reviews if each["review"].get("blind")}
    sighted = [each for each in reviews if not each["review"].get("blind")][-1:]
    latest = {each["review"]["by"]: each for each in sighted} | blind
    return [each for each in latest.values() if each["status"] != "declined"]


def _entry(finding: Finding, path: Path, images: ImageFolder) -> ReviewedEntry:
    review, is_ct = finding["review"], finding["kind"] == "ct"
    cells = {
        "image": finding["path"],
        "rater": review["by"],
        "side": finding["side"],
        "patient": finding.get("patient_id", ""),
        "series": finding["source"] if is_ct and finding["source"].replace(".", "").isdecimal() else "",
    }
    return ReviewedEntry(
        f"{path.name} ({finding['path']})",
        Row(0, cells),
        path.parent,
        images,
        touched=bool(review["changes"]["shapes"]),
        landmarks_px=None if is_ct else np.array(finding["landmarks_px"], float).reshape(4, 2),
        frame=Frame(**{key: np.array(each, float) for key, each in finding["section"].items()})
        if is_ct
        else None,
        drawings=[
            Curve(Muscle(name), np.array(muscle["outline_mm"], float).reshape(-1, 3))
            for name, muscle in finding.get("muscles", {}).items()
            if "outline_mm" in muscle
        ],
    )
