"""Whether a new measurement is the stored one, as another processor computes it.

UIDs follow from the rounded numbers, but a last digit can still round the other way.
"""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from node.analysis.stored_finding import StoredFinding
from node.records.tables import Study
from node.spool import holdings
from node.work.job import JobOutcome, WrittenResult
from pipelines.catalogue.measurement import SIGN
from pipelines.findings import Value
from sr_templates.uids import derive_uid

# Half precision moves a ratio by up to one step of its last shown digit, and an angle by up to two.
_STEPS, _SHARE = 3, 0.02
_EXACT = ("source", "side", "status", "reason_code", "models", "thresholds", "review")


def contexts(session: Session, study: Study, written: Sequence[WrittenResult]) -> list[str]:
    """For `Result.context`: what each result's header says, and the files that it was measured on."""
    rows, sources = holdings.held(session, study), {finding.source for finding in study.findings}
    images = {
        modality: sorted(
            row.checksum or 0
            for row in rows
            if row.kind == modality or (not row.kind and row.sop_instance_uid in sources)
        )
        for modality in {each.modality for each in written}
    }
    return [derive_uid(each.context, images[each.modality]) for each in written]


def is_recomputed(session: Session, study: Study, outcome: JobOutcome, modality: str) -> bool:
    """Whether the results have new UIDs, though from the same images and models and with the same numbers."""
    stored = [each for each in study.results if each.current and each.modality == modality]
    written = [each for each in outcome.results if each.modality == modality]
    old, new = (
        sorted((each for each in findings if each.kind == modality), key=_identity)
        for findings in (study.findings, outcome.findings)
    )
    return (
        {each.sop_instance_uid for each in stored} != {each.sop_instance_uid for each in written}
        and sorted(each.context for each in stored) == sorted(contexts(session, study, written))
        and [*map(_identity, old)] == [*map(_identity, new)]
        and all(map(_agree, old, new))
    )


def _identity(finding: StoredFinding) -> str:
    return repr([getattr(finding, key) for key in _EXACT])


def _agree(old: StoredFinding, new: StoredFinding) -> bool:
    before, after = ({value.column: value for value in each.values} for each in (old, new))
    return before.keys() == after.keys() and all(_is_close(before[key], after[key]) for key in before)


def _is_close(old: Value, new: Value) -> bool:
    if old.number is None or new.number is None:
        return old.number is new.number
    if old.measurement.unit == SIGN:
        return old.number == new.number
    step = 10**-old.measurement.decimals / old.measurement.unit.scale
    return abs(old.number - new.number) <= max(_STEPS * step, _SHARE * abs(old.number))
