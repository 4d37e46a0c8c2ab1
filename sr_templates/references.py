"""How one object names others."""

from collections.abc import Iterable
from typing import NamedTuple

from pydicom import Dataset

from sr_templates.encoding import element, sequence


class Reference(NamedTuple):
    sop_class_uid: str
    sop_instance_uid: str
    series_uid: str

    def encoded(self) -> bytes:
        """As an item of a sequence."""
        sop_class = element("ReferencedSOPClassUID", self.sop_class_uid)
        return sop_class + element("ReferencedSOPInstanceUID", self.sop_instance_uid)


def reference_to(ds: Dataset) -> Reference:
    return Reference(ds.SOPClassUID, ds.SOPInstanceUID, ds.SeriesInstanceUID)


def by_series(study_uid: str, references: Iterable[Reference]) -> bytes:
    """The Hierarchical SOP Instance Reference Macro, as an item of a sequence."""
    series: dict[str, list[bytes]] = {}
    for reference in dict.fromkeys(references):
        series.setdefault(reference.series_uid, []).append(reference.encoded())
    items = (
        sequence("ReferencedSOPSequence", *own) + element("SeriesInstanceUID", uid)
        for uid, own in series.items()
    )
    return sequence("ReferencedSeriesSequence", *items) + element("StudyInstanceUID", study_uid)
