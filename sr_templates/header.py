"""Where the object of a finding belongs: its patient, study, series and time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from pydicom import Dataset

from pipelines.findings import Finding
from sr_templates import wording
from sr_templates.datasets import new_object, put
from sr_templates.kinds import ResultKind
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

    def new_object(self, kind: ResultKind) -> Dataset:
        ds = new_object(kind, self.uid, self.series, self.series_uid, self.created_at, self.versions)
        return put(ds, InstanceNumber=self.instance_number)

    def with_patient(self, ds: Dataset) -> Dataset:
        """The last step of building an object, because its character set depends on all of its text."""
        self.source.patient_and_study.put_in(ds)
        return ds


# Gives the header of an object that shows these findings, in this series.
HeaderFor = Callable[[Sequence[Finding], Series], Header]
