"""What every result object has: patient, study, series, equipment and time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import highdicom as hd
from pydicom import Dataset
from pydicom.uid import ExplicitVRLittleEndian

from pipelines.findings import SOFTWARE_NAME, Finding
from sr_templates import wording
from sr_templates.datasets import put
from sr_templates.kinds import SOP_CLASSES, ResultKind
from sr_templates.series import Series
from sr_templates.source import Source


@dataclass(frozen=True)
class Header:
    """One object's place in the study, and the findings that it shows."""

    source: Source
    findings: tuple[Finding, ...]
    series: Series
    series_uid: str
    uid: str
    created_at: datetime
    instance_number: int = 1

    @property
    def versions(self) -> list[str]:
        models = (model for finding in self.findings for model in finding.models)
        return [wording.to_ascii(version).replace("\\", "/")[:64] for version in wording.versions(models)]

    @property
    def arguments(self) -> dict[str, Any]:
        """What all of highdicom's constructors take."""
        return {
            "series_instance_uid": self.series_uid,
            "series_number": self.series.number,
            "series_description": self.series.description,
            "sop_instance_uid": self.uid,
            "instance_number": self.instance_number,
            "manufacturer": SOFTWARE_NAME,
            "manufacturer_model_name": SOFTWARE_NAME,
            "software_versions": self.versions,
            "device_serial_number": "0",
            "transfer_syntax_uid": ExplicitVRLittleEndian,
        }

    def new_object(self, kind: ResultKind, modality: str, **arguments: Any) -> Dataset:
        """Fill it with the content of its kind, and then `stamp` it."""
        return hd.SOPClass(
            study_instance_uid=self.source.study_uid,
            sop_class_uid=SOP_CLASSES[kind],
            modality=modality,
            **self.arguments,
            **arguments,
        )

    def stamp(self, built: Dataset) -> Dataset:
        """The object under its patient and study, as a plain dataset that any process can unpickle.

        highdicom is never told who the patient is, because it logs or refuses the values that it doubts.
        """
        ds = Dataset(built)
        ds.file_meta, ds.preamble = built.file_meta, built.preamble
        self.source.patient_and_study.put_in(ds)
        day, time = f"{self.created_at:%Y%m%d}", f"{self.created_at:%H%M%S}"
        ds.SeriesDate, ds.SeriesTime = day, time
        for event in ("InstanceCreation", "Content", "PresentationCreation"):
            if f"{event}Date" in ds:
                put(ds, **{f"{event}Date": day, f"{event}Time": time})
        return ds


# Gives the header of an object that shows these findings, in this series.
HeaderFor = Callable[[Sequence[Finding], Series], Header]
