"""Queuing a study for measuring, and marking its files as deleted. The caller then reconciles."""

import time

from sqlalchemy.orm import Session

from node.lifecycle.rule import in_force
from node.records.tables import LARGEST_ID, NOTE, Progress, Study
from pipelines.errors import InputError


def find_study(session: Session, number: int) -> Study:
    if not (study := session.get(Study, number) if 0 < number <= LARGEST_ID else None):
        raise InputError(f"There is no study {number}.")
    return study


def check_stored(study: Study) -> None:
    if study.purged:
        raise InputError(f"The files of study {study.id} have been deleted. Send or pull it again first.")


def queue(study: Study, remark: str = "") -> None:
    """A measurement that is under way is thrown away."""
    study.progress, study.remark = Progress.DUE, remark
    study.revision += 1


def start_quiet_period(study: Study, *, cut_short: bool = False) -> None:
    """For a study whose images may have changed."""
    queue(study)
    study.quiet_since, study.cut_short = time.time(), study.cut_short or cut_short


def purge(study: Study) -> None:
    """Rows that a later correction or note may concern stay. Those of unused slices and the like go."""
    study.purged = True
    used = {image for each in study.proposals if each.automatic.shows_shoulder for image in each.images}
    used.update(image for each in study.reviews if each.current for image in each.images)
    unused = {each for each in in_force(study) if each.kind != "radiograph" and each.fingerprint not in used}
    study.instances = [each for each in study.instances if each not in unused and each.kind != NOTE]
    for instance in study.instances:
        instance.deleted = True
    for proposal in study.proposals:
        proposal.name = ""
