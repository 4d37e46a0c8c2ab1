"""Verdicts as files, for a researcher's folder and for `shoulder-train import`.

`reviews/NAME.json` holds every verdict on one finding, oldest first, each as an entry of findings.json.
"""

import json
from pathlib import Path

from node.storage.private import write_whole
from pipelines.catalogue.entries import Entry
from pipelines.errors import InputError

FORMAT = 1


def review_file(folder: Path, name: str) -> Path:
    return folder / "reviews" / f"{name}.json"


def read_reviews(path: Path) -> list[Entry]:
    try:
        document = json.loads(path.read_bytes())
        if document["format"] != FORMAT:
            raise InputError(f"{path} was written by a later release.")
        if all(entry["review"].keys() >= {"verdict", "by", "at"} for entry in document["reviews"]):
            return list(document["reviews"])
    except FileNotFoundError:
        return []
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        pass
    raise InputError(f"{path} is damaged. Restore it, or move it away to review the finding afresh.")


def add_review(path: Path, entry: Entry) -> None:
    path.parent.mkdir(0o700, exist_ok=True)
    write_whole(path, json.dumps({"format": FORMAT, "reviews": [*read_reviews(path), entry]}) + "\n")


def latest_review(folder: Path, entry: Entry) -> Entry | None:
    """The last verdict on an entry of the output folder of `analyze` or `cohort`."""
    reviews = read_reviews(review_file(folder, Path(entry["proposal"]).stem)) if "proposal" in entry else []
    return reviews[-1] if reviews else None
