"""The findings in an output folder of `analyze` or `cohort`, of this or an earlier release."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pipelines.catalogue.entries import Entry
from pipelines.errors import InputError
from pipelines.findings import Frame, Muscle, Points
from pipelines.tables import read_json, read_table


def read_findings(path: Path) -> list[Entry]:
    """`path` is the folder, its findings.json, or a cohort's table with the rows that are wanted.

    Each finding's `path` is made absolute.
    """
    folder = path if path.is_dir() else path.parent
    try:
        if (manifest := folder / "cohort.json").exists() and path.name != "findings.json":
            document = read_json(manifest)
            if document.get("pseudonymised"):
                raise InputError(f"{folder} is pseudonymised, so it does not say where its images are.")
            findings = list(_in_table(folder / "cohort.csv" if path in (folder, manifest) else path))
        else:
            document = read_json(path / "findings.json" if path.is_dir() else path)
            findings = document["findings"]
        root = Path(document.get("folder", ""))
        root = root if root.is_dir() else Path()  # The images have moved, so paths start here.
        return [each | {"path": str((root / each["path"]).resolve())} for each in findings]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is not the output of shoulder-node analyze or cohort.") from error


def section_of(finding: Entry) -> Frame:
    return Frame(**{key: np.array(value, float) for key, value in finding["section"].items()})


def outlines_of(finding: Entry) -> dict[Muscle, Points]:
    """In patient space."""
    return {
        Muscle(name): np.array(muscle["outline_mm"], float).reshape(-1, 3)
        for name, muscle in finding.get("muscles", {}).items()
        if "outline_mm" in muscle
    }


def _in_table(table: Path) -> Iterator[Entry]:
    """A row's picture is named after the record that holds its marks."""
    for row in read_table(table, ["picture"]).rows:
        if picture := row["picture"]:
            record = table.parent / "records" / f"{Path(picture).stem.rpartition('-')[0]}.json"
            yield from (entry for entry in read_json(record) if entry.get("picture") == picture)
