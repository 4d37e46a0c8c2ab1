"""Readers' verdicts as labels: from a folder of `shoulder-node review`, or from a node's training folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pipelines.catalogue.ct import BONE_LOSS
from pipelines.catalogue.entries import Entry
from pipelines.errors import InputError
from pipelines.findings import Points
from pipelines.tables import Row, read_json
from training.ct.cases import RIM
from training.sets.drawings import Curve
from training.sets.images import ImageFolder
from training.sets.lists import LabelRow
from training.sets.outputs import outlines_of, section_of

FORMAT = 1


def read_reviews(folder: Path, images: Path | None) -> Iterator[LabelRow]:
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
        own = {each.text("image") for each in entries if each.frame is None}
        yield from entries if own.isdisjoint(radiographs) else ()
        radiographs |= own


def _labels(reviews: Sequence[Entry]) -> list[Entry]:
    """Each blind reader's last verdict. Of readers who saw the marks, the last overrules the others."""
    blind = {each["review"]["by"]: each for each in reviews if each["review"].get("blind")}
    unblinded = [each for each in reviews if not each["review"].get("blind")][-1:]
    latest = {each["review"]["by"]: each for each in unblinded} | blind
    return [each for each in latest.values() if each["status"] != "declined" or _named_view(each)]


def _named_view(finding: Entry) -> str:
    return finding["review"].get("changes", {}).get("view") or ""


def _bones(finding: Entry) -> dict[str, Points]:
    """A glenoid that the reader rejected has no marks. Four points cannot describe a rim with a defect."""
    glenoid = finding.get("glenoid") or {}
    marks = {name: glenoid[name] for name in ("head_centre_mm", "head_radius_mm") if name in glenoid}
    if "rim_mm" in glenoid and glenoid.get(BONE_LOSS.key, 0) < (BONE_LOSS.detection_limit or 0):
        marks |= {f"{name}_mm": point for name, point in zip(RIM, glenoid["rim_mm"], strict=True)}
    return {name: np.asarray_chkfinite(mark, float) for name, mark in marks.items()}


def _entry(finding: Entry, path: Path, images: ImageFolder) -> LabelRow:
    review, is_ct = finding["review"], finding["kind"] == "ct"
    cells = {
        "image": finding["path"],
        "rater": review["by"],
        "side": finding.get("side", ""),
        "view": _named_view(finding),
        "patient": finding.get("patient_id", ""),
        "series": finding["source"] if is_ct and finding["source"].replace(".", "").isdecimal() else "",
    }
    has_points = not is_ct and finding["status"] != "declined"
    return LabelRow(
        f"{path.name} ({finding['path']})",
        Row(0, cells),
        path.parent,
        images,
        unchanged=not any(review["changes"].get(key) for key in ("shapes", "section", "view")),
        landmarks_px=np.array(finding["landmarks_px"], float).reshape(4, 2) if has_points else None,
        frame=section_of(finding) if is_ct else None,
        bones_mm=_bones(finding),
        drawings=[Curve(muscle, line) for muscle, line in outlines_of(finding).items()],
    )
