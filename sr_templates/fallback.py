"""The report for a PACS that refuses Comprehensive 3D SR."""

from copy import deepcopy

from pydicom import Dataset
from pydicom.uid import UID

from sr_templates.kinds import FALLBACK_REPORT_CLASS
from sr_templates.uids import derive_uid
from sr_templates.withdrawal import WITHDRAWAL_REPORT


def as_comprehensive_sr(report: Dataset) -> Dataset:
    """The same content, which has no 3D coordinates. It names the predecessor that such a PACS received."""
    ds = deepcopy(report)
    ds.SOPClassUID = ds.file_meta.MediaStorageSOPClassUID = UID(FALLBACK_REPORT_CLASS)
    ds.SOPInstanceUID = ds.file_meta.MediaStorageSOPInstanceUID = _fallback_uid(report.SOPInstanceUID)
    # A withdrawal report names each report as it was sent already.
    is_measurement_report = ds.SeriesNumber != WITHDRAWAL_REPORT.number
    for study in ds.get("PredecessorDocumentsSequence", ()):
        for series in study.ReferencedSeriesSequence:
            for predecessor in series.ReferencedSOPSequence if is_measurement_report else ():
                predecessor.ReferencedSOPClassUID = FALLBACK_REPORT_CLASS
                predecessor.ReferencedSOPInstanceUID = _fallback_uid(predecessor.ReferencedSOPInstanceUID)
    return ds


def _fallback_uid(uid: str) -> UID:
    return UID(derive_uid(uid, FALLBACK_REPORT_CLASS))
