"""Whether a new measurement is the stored one, as another processor computes it.

UIDs follow from the rounded numbers, but a last digit can still round the other way.
"""

from collections.abc import Sequence

from node.analysis.stored_finding import StoredFinding
from node.lifecycle.files import to_measure
from node.records.tables import Fault, Result, StoredProposal, Study
from node.work.job import WrittenResult
from pipelines.catalogue.measurement import SIGN
from pipelines.findings import Value
from sr_templates.uids import derive_uid

# Half precision moves a ratio by up to one step of its last shown digit, and an angle by up to two.
_STEPS, _SHARE = 3, 0.02
_EXACT = ("source", "side", "status", "reason_code", "models", "thresholds")


def contexts(study: Study, written: Sequence[WrittenResult]) -> list[str]:
    """For `Result.context`: what each result's header says, and the files that it was measured on."""
    images = [each for each in to_measure(study) if each.pixel_checksum != 0]
    checksums = {
        modality: sorted(each.checksum or 0 for each in images if (each.kind or "radiograph") == modality)
        for modality in {each.modality for each in written}
    }
    return [derive_uid(each.context, checksums[each.modality]) for each in written]


def is_recomputed(
    study: Study,
    stored: Sequence[Result],
    written: Sequence[WrittenResult],
    earlier: Sequence[StoredProposal],
    proposed: Sequence[StoredProposal],
) -> bool:
    """Whether the results have new UIDs, though from the same images and models and with the same numbers."""
    old, new = ([each.automatic for each in rows] for rows in (earlier, proposed))
    return (
        {each.sop_instance_uid for each in stored} != {each.sop_instance_uid for each in written}
        and all(each.current and all(to.fault != Fault.DAMAGED for to in each.deliveries) for each in stored)
        and sorted(each.context for each in stored) == sorted(contexts(study, written))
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
