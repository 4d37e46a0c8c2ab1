"""An analysis without models, so that tests of the service are quick.

While the file that an image's ImageComments names exists, that file's name says how the analysis behaves.
"""

import os
import signal
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

from pydicom import Dataset, dcmread
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian

from node.analysis.stored_finding import StoredFinding
from sr_templates.history import next_revision
from sr_templates.kinds import SOP_CLASSES, ResultKind
from sr_templates.uids import derive_uid

KINDS = (ResultKind.SEGMENTATION, ResultKind.REPORT, ResultKind.KEY_IMAGE)


@dataclass
class Choice:
    source: str
    used: bool
    reason: str


def load(settings):
    return analyze


def analyze(files, predecessors, wait_for_slices, read):
    images = [dcmread(path, stop_before_pixels=True) for path in files]
    if images and images[0].get("ImageComments"):
        _misbehave(Path(images[0].ImageComments), images[0])
    used = [image for image in images if image.get("Modality") in ("CT", "DX")]
    numbers = {int(image.InstanceNumber) for image in used}
    entry = StoredFinding(kind="ct", source="1.2.3", side="R", status="measured", models={"light": "1"})
    return SimpleNamespace(
        findings=(),
        unreadable={},
        stored_findings=lambda: [entry] if used else [],
        choices=[
            Choice("1.2.3", bool(used), "The thinnest series." if used else "Not a CT or a radiograph.")
        ],
        results=_results(used, predecessors) if used else [],
        lacks_slices=bool(wait_for_slices and numbers) and max(numbers) - min(numbers) >= len(numbers),
        seconds={"measure": 0.1},
    )


def _misbehave(flag, image):
    if not flag.exists():
        return
    flag.with_suffix(".reached").touch()
    if flag.name == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if flag.name == "raise":
        raise MemoryError(f"CUDA out of memory while measuring {image.PatientName}")
    while flag.exists():
        time.sleep(0.02)


def _results(images, predecessors):
    first = images[0]
    subject = (first.StudyInstanceUID, first.PatientID, str(first.PatientName))
    content = sorted(image.SOPInstanceUID for image in images)
    revision = next_revision(subject, content, predecessors, datetime.now())
    results = []
    for kind in KINDS:
        result = Dataset()
        result.file_meta = FileMetaDataset()
        result.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        result.SOPClassUID = SOP_CLASSES[kind]
        result.SOPInstanceUID = revision.uid if kind == ResultKind.REPORT else derive_uid(revision.uid, kind)
        result.SeriesInstanceUID = (
            revision.series_uid if kind == ResultKind.REPORT else derive_uid(result.SOPInstanceUID)
        )
        result.SeriesNumber = 1
        for keyword in ("PatientID", "PatientName", "StudyInstanceUID"):
            result[keyword] = first[keyword]
        result.ContentDate, result.ContentTime = f"{revision.created_at:%Y%m%d %H%M%S}".split()
        result.ImagesInAcquisition = len(images)
        result.ImageComments = revision.replaces.sop_instance_uid if revision.replaces else ""
        results.append(result)
    return results
