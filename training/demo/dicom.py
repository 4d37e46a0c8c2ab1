"""The made-up patient's images as DICOM objects."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from pydicom import Dataset, FileMetaDataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import (
    UID,
    CTImageStorage,
    DigitalXRayImageStorageForPresentation,
    ExplicitVRLittleEndian,
    generate_uid,
)
from pydicom.valuerep import format_number_as_ds

from pipelines.findings import SOFTWARE_NAME
from pipelines.images import NO_DATA, Volume
from training.fields import Floats

_CT_PADDING = -2000
_DX_BITS = 12


def _new_uid() -> UID:
    return generate_uid(prefix=None)


@dataclass(frozen=True)
class Visit:
    """Each is a new study, so that a PACS or a node takes a second demo as it took the first."""

    study_uid: UID = field(default_factory=_new_uid)
    when: datetime = field(default_factory=datetime.now)


def ct_series(visit: Visit, volume: Volume) -> Iterator[Dataset]:
    series_uid, frame_uid = _new_uid(), _new_uid()
    slice_mm, *pixel_mm = volume.spacing_mm.round(4).tolist()
    for index, hu in enumerate(volume.hu):
        image = _image(visit, CTImageStorage, series_uid)
        image.Modality, image.SeriesNumber, image.InstanceNumber = "CT", 1, index + 1
        image.SeriesDescription = "Shoulder soft tissue (simulated)"
        image.ImageType = ["ORIGINAL", "PRIMARY", "AXIAL"]
        image.Laterality, image.PatientPosition = "R", "HFS"
        image.FrameOfReferenceUID, image.PositionReferenceIndicator = frame_uid, None
        image.ImagePositionPatient = (volume.to_patient[:3] @ [index, 0, 0, 1]).round(4).tolist()
        image.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
        image.PixelSpacing, image.SliceThickness = pixel_mm, slice_mm
        image.KVP, image.ConvolutionKernel, image.AcquisitionNumber = 120, "STANDARD", 1
        image.RescaleIntercept, image.RescaleSlope = 0, 1
        image.WindowCenter, image.WindowWidth = 40, 400
        stored = np.where(hu == NO_DATA, np.int16(_CT_PADDING), hu)
        image.set_pixel_data(stored, "MONOCHROME2", 16, generate_instance_uid=False)
        image.add_new("PixelPaddingValue", "SS", _CT_PADDING)
        yield image


def radiograph(visit: Visit, pixels: Floats, pixel_mm: float) -> Dataset:
    image = _image(visit, DigitalXRayImageStorageForPresentation, _new_uid())
    image.Modality, image.SeriesNumber, image.InstanceNumber = "DX", 2, 1
    image.SeriesDescription = "Shoulder true AP (simulated)"
    image.ImageType = ["ORIGINAL", "PRIMARY"]
    image.PresentationIntentType = "FOR PRESENTATION"
    image.ImageLaterality, image.PatientOrientation = "R", ["L", "F"]
    image.AnatomicRegionSequence = [_item(codes.cid4031.Shoulder)]
    image.ViewPosition, image.PositionerType = "AP", None
    image.ViewCodeSequence = [_item(codes.cid4010.AnteroPosterior)]
    image.DetectorType, image.AcquisitionContextSequence = None, []
    image.ImagerPixelSpacing = [format_number_as_ds(pixel_mm)] * 2
    image.PixelIntensityRelationship, image.PixelIntensityRelationshipSign = "LOG", -1
    image.RescaleIntercept, image.RescaleSlope, image.RescaleType = 0, 1, "US"
    image.WindowCenter, image.WindowWidth = 2 ** (_DX_BITS - 1), 2**_DX_BITS
    image.PresentationLUTShape = "IDENTITY"
    image.LossyImageCompression, image.BurnedInAnnotation = "00", "NO"
    stored = np.rint(pixels * (2**_DX_BITS - 1)).astype(np.uint16)
    image.set_pixel_data(stored, "MONOCHROME2", _DX_BITS, generate_instance_uid=False)
    return image


def _image(visit: Visit, sop_class: UID, series_uid: UID) -> Dataset:
    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    image.SOPClassUID, image.SOPInstanceUID = sop_class, _new_uid()
    image.StudyInstanceUID, image.SeriesInstanceUID = visit.study_uid, series_uid
    image.PatientName, image.PatientID = "Demo^Shoulder", "SHOULDER-DEMO"
    image.PatientBirthDate, image.PatientSex = "19600101", "O"
    image.StudyDate = image.ContentDate = f"{visit.when:%Y%m%d}"
    image.StudyTime = image.ContentTime = f"{visit.when:%H%M%S}"
    image.StudyID, image.AccessionNumber, image.ReferringPhysicianName = "DEMO", None, None
    image.StudyDescription, image.BodyPartExamined = "Right shoulder (simulated)", "SHOULDER"
    image.Manufacturer = SOFTWARE_NAME
    return image


def _item(code: Code) -> Dataset:
    item = Dataset()
    item.CodeValue, item.CodeMeaning = code.value, code.meaning
    item.CodingSchemeDesignator = code.scheme_designator
    return item
