"""The attributes that every result starts with, and shorthand for filling in the rest."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import UID, ExplicitVRLittleEndian

from pipelines.findings import SOFTWARE_NAME
from sr_templates.kinds import SOP_CLASSES, ResultKind
from sr_templates.series import Series

_MODALITIES = {
    ResultKind.SECTION: "CT",
    ResultKind.SEGMENTATION: "SEG",
    ResultKind.REPORT: "SR",
    ResultKind.KEY_IMAGE: "SC",  # For OT, OHIF lays its cine controls over the cautions.
    ResultKind.PRESENTATION_STATE: "PR",
    ResultKind.REJECTION_NOTE: "KO",
}


def new_object(
    kind: ResultKind, uid: str, series: Series, series_uid: str, created_at: datetime, versions: Sequence[str]
) -> Dataset:
    """Without patient and study. highdicom's `SOPClass` would load 67 MB of tables to do this."""
    ds = item(
        SOPClassUID=SOP_CLASSES[kind],
        SOPInstanceUID=uid,
        InstanceNumber=1,
        Modality=_MODALITIES[kind],
        SeriesInstanceUID=series_uid,
        SeriesNumber=series.number,
        SeriesDescription=series.description,
        Manufacturer=SOFTWARE_NAME,
        ManufacturerModelName=SOFTWARE_NAME,
        DeviceSerialNumber="0",
        SoftwareVersions=list(versions),
    )
    content = "PresentationCreation" if kind == ResultKind.PRESENTATION_STATE else "Content"
    for event in ("Series", "InstanceCreation", content):
        put(ds, **{f"{event}Date": f"{created_at:%Y%m%d}", f"{event}Time": f"{created_at:%H%M%S}"})
    ds.file_meta = FileMetaDataset()
    ds.file_meta.MediaStorageSOPClassUID, ds.file_meta.MediaStorageSOPInstanceUID = ds.SOPClassUID, UID(uid)
    ds.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    return ds


def put(ds: Dataset, **attributes: Any) -> Dataset:
    for keyword, value in attributes.items():
        setattr(ds, keyword, value)
    return ds


def item(**attributes: Any) -> Dataset:
    return put(Dataset(), **attributes)


def decimals(values: Iterable[float]) -> list[str]:
    """A decimal string holds 16 characters."""
    return [f"{round(float(value), 8) + 0.0:.10g}" for value in values]
