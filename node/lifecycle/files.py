"""A study's files. A new one is put in place before the commit, and an old one is deleted after it."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from pydicom import dcmread
from pydicom.dataelem import RawDataElement

from node.lifecycle import training
from node.lifecycle.rule import in_force
from node.records.tables import Progress, Result, StoredInstance, StoredProposal, Study
from node.site import Site
from node.storage import durable, slots
from node.storage.folder import dicom_files


def image_file(site: Site, image: StoredInstance) -> Path:
    return site.folder.image(image.study.key, image.series_uid, image.sop_instance_uid)


def result_file(site: Site, result: Result) -> Path:
    return site.folder.result(result.study.key, result.sop_instance_uid)


def to_measure(study: Study) -> list[StoredInstance]:
    """The last is the newest whose header has the study's own patient."""
    images = [each for each in in_force(study) if not each.deleted]
    images.sort(key=lambda each: (not each.adopted, each.received_at))
    return images if images and not images[-1].adopted else []


def files_to_measure(site: Site, study: Study) -> list[Path]:
    return [image_file(site, each) for each in to_measure(study)]


def images_behind(site: Site, study: Study, proposal: StoredProposal) -> list[Path]:
    images = {each.fingerprint: each for each in in_force(study)}
    return [image_file(site, images[each]) for each in proposal.images if each in images]


def put_in_place(site: Site, study: Study, targets: Mapping[Path, Path]) -> None:
    """Move files that have been flushed. Each folder is flushed once, however many go there."""
    for folder in (folders := {target.parent for target in targets.values()}):
        site.folder.make_study(study.key)
        durable.make_folder(folder)
    for written, target in targets.items():
        written.replace(target)
    for folder in folders:
        durable.sync(folder)


def is_intact(site: Site, result: Result) -> bool:
    path = result_file(site, result)
    try:
        return _looks_whole(path) if result.checksum is None else slots.checksum_of(path) == result.checksum
    except Exception:  # pydicom fails on a damaged file in many ways
        return False


def _looks_whole(path: Path) -> bool:
    """For a file that the database has no checksum of: its last element ends where the file does."""
    stored = dcmread(path, defer_size=0)
    last = stored.get_item(max(stored.keys()), keep_deferred=True)
    return isinstance(last, RawDataElement) and last.value_tell + last.length == path.stat().st_size


def sweep(site: Site, study: Study) -> None:
    """Delete what the study's rows no longer name. It also clears up after a crash or a failed commit."""
    folder, key = site.folder, study.key
    kept = {result_file(site, each) for each in study.results if not each.deleted}
    names = tuple(each.name for each in study.proposals if each.name)
    unnamed = (each for each in folder.proposals(key).glob("*.zip") if not each.name.startswith(names))
    for path in {*dicom_files(folder.results(key)), *unnamed} - kept:
        path.unlink()
    if not study.transfers:
        shutil.rmtree(folder.overwritten(key), ignore_errors=True)
    if study.purged:
        has_notices = any(not each.deleted for each in study.results)
        shutil.rmtree(folder.images(key) if has_notices else folder.study(key), ignore_errors=True)
    verified = {each.kind for each in study.reviews if each.current and study.progress != Progress.DISCARDED}
    for kind in {each.kind for each in study.reviews} - verified:
        training.forget(site, key, kind)
