"""Verdicts as files, for a researcher's folder and for `shoulder-train import`.

`reviews/NAME.json` holds every verdict on one finding, oldest first, each as an entry of findings.json.
"""

import json
from pathlib import Path

from node.analysis.stored_finding import StoredFinding
from node.storage.private import write_whole
from pipelines.errors import InputError

FORMAT = 1


def review_file(folder: Path, name: str) -> Path:
    return folder / "reviews" / f"{name}.json"


def read_reviews(path: Path) -> list[StoredFinding]:
    try:
        document = json.loads(path.read_bytes())
        if document["format"] != FORMAT:
            raise InputError(f"{path} was written by a later release.")
        entries = [StoredFinding.model_validate(each) for each in document["reviews"]]
        if all(entry.review for entry in entries):
            return entries
    except FileNotFoundError:
        return []
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        pass
    raise InputError(f"{path} is damaged. Restore it, or move it away to review the finding afresh.")


def add_review(path: Path, entry: StoredFinding) -> None:
    path.parent.mkdir(0o700, exist_ok=True)
    reviews = [each.as_json() for each in (*read_reviews(path), entry)]
    write_whole(path, json.dumps({"format": FORMAT, "reviews": reviews}) + "\n")


def latest_review(folder: Path, entry: StoredFinding) -> StoredFinding | None:
    """The last verdict on an entry of the output folder of `analyze` or `cohort`."""
    reviews = read_reviews(review_file(folder, Path(entry.proposal).stem)) if entry.proposal else []
    return reviews[-1] if reviews else None
