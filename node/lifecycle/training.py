"""Keeping reviewed images for `shoulder-train import`, if the settings ask for it."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from node.analysis.stored_finding import StoredFinding
from node.records.tables import StoredProposal
from node.review.files import add_review, review_file
from node.site import Site
from node.storage import durable
from node.storage.folder import key_of


def keep(
    site: Site, study_key: str, proposal: StoredProposal, entry: StoredFinding, images: Sequence[Path]
) -> None:
    """The images are hard links, which take no further space until retention deletes the originals."""
    path = review_file(
        site.folder.training,
        f"{study_key}-{proposal.kind}-{key_of(entry.source, proposal.automatic.side or '')}",
    )
    has_marks = entry.status != "declined" or proposal.changes.get("view")
    # A rejection has to be kept too, if an earlier verdict on the finding is.
    if not (path.exists() or (has_marks and site.settings.review.keep_for_training)):
        return
    folder = site.folder.training / "images" / f"{study_key}-{proposal.kind}-{key_of(entry.source)}"
    for each in (site.folder.training, folder.parent, folder):
        each.mkdir(0o700, exist_ok=True)
    for image in images:
        if not (folder / image.name).exists():
            durable.link(image, folder / image.name)
    place = folder if entry.kind == "ct" else folder / images[0].name
    review = entry.review and entry.review.changed(changes=proposal.changes)
    add_review(path, entry.changed(review=review, path=str(place.relative_to(site.folder.training))))


def is_kept(site: Site, study_key: str) -> bool:
    return any((site.folder.training / "images").glob(f"{study_key}-*"))


def forget(site: Site, study_key: str, kind: str = "") -> None:
    for path in (site.folder.training / "reviews").glob(f"{study_key}-{kind}*"):
        path.unlink()
    for path in (site.folder.training / "images").glob(f"{study_key}-{kind}*"):
        shutil.rmtree(path)
