"""The images that a result describes, as the pipeline parsed them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from pydicom.uid import ComputedRadiographyImageStorage, CTImageStorage

from pipelines.dicom.identity import is_usable_uid
from pipelines.dicom.instance import Instance
from pipelines.dicom.tags import Tags
from pipelines.findings import Kind
from sr_templates.patient import PatientAndStudy
from sr_templates.references import Reference
from sr_templates.uids import derive_uid

_USUAL_CLASSES = {"ct": CTImageStorage, "radiograph": ComputedRadiographyImageStorage}


@dataclass(frozen=True, eq=False)
class Source:
    """A CT series or one radiograph."""

    kind: Kind
    images: Sequence[Instance]

    @property
    def tags(self) -> Tags:
        """Of the first image."""
        return self.images[0].tags

    @property
    def study_uid(self) -> str:
        return self.tags.text("StudyInstanceUID")

    @property
    def series_uid(self) -> str:
        return self.images[0].series_uid

    @cached_property
    def frame_of_reference_uid(self) -> str:
        uid = self.tags.text("FrameOfReferenceUID")
        return uid if is_usable_uid(uid) else derive_uid(uid, ("frame of reference", self.series_uid))

    @cached_property
    def references(self) -> list[Reference]:
        usual = _USUAL_CLASSES[self.kind]
        return [Reference(image.sop_class or usual, image.uid, image.series_uid) for image in self.images]

    @cached_property
    def is_lossy(self) -> bool:
        return any(image.is_lossy for image in self.images)

    @property
    def uid(self) -> str:
        """Names the input wherever it is stored. A late slice that changes no finding leaves it alone."""
        return self.series_uid if self.kind == "ct" else self.images[0].uid

    @property
    def subject(self) -> tuple[str, ...]:
        """Sources with the same subject share a report."""
        return self.kind, self.study_uid, self.tags.text("PatientID"), self.tags.text("PatientName")

    @cached_property
    def patient_and_study(self) -> PatientAndStudy:
        return PatientAndStudy.of(self.images[0].header)
