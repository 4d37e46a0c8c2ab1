"""The measured section as a derived CT image, in its true place in the patient."""

import highdicom as hd
import numpy as np
from pydicom import Dataset

from pipelines.findings import CuffFinding
from sr_templates import codes, wording
from sr_templates.datasets import decimals, put
from sr_templates.encoding import raw_sequence
from sr_templates.header import Header
from sr_templates.kinds import ResultKind
from sr_templates.palette import SOFT_TISSUE_WINDOW_HU

PADDING_HU = -2000


def section_image(finding: CuffFinding, header: Header) -> Dataset:
    plane, source = finding.section, header.source
    hu = np.nan_to_num(np.clip(np.rint(plane.hu), -1024, 32767), nan=PADDING_HU)
    # Some viewers misread a binary segmentation whose rows do not end on a byte.
    pixels = np.pad(hu, [(0, 0), (0, -hu.shape[1] % 8)], constant_values=PADDING_HU).astype("<i2")
    low, high = SOFT_TISSUE_WINDOW_HU
    kvp = source.tags.number("KVP")
    ds = header.new_object(ResultKind.SECTION)
    put(
        ds,
        ImageType=["DERIVED", "SECONDARY", "AXIAL"],
        ImageComments=wording.ascii_notice(finding),
        DerivationDescription="Sagittal-oblique section through the spinoglenoid notch",
        DerivationCodeSequence=[hd.sr.CodedConcept.from_code(codes.REFORMATTING)],
        BodyPartExamined="SHOULDER",
        Laterality=finding.side,
        PatientPosition=None,
        AcquisitionNumber=None,
        KVP=decimals([kvp]) if kvp else None,
        FrameOfReferenceUID=source.frame_of_reference_uid,
        PositionReferenceIndicator=None,
        ImagePositionPatient=decimals(plane.first_pixel_mm),
        ImageOrientationPatient=decimals([*plane.rightward, *plane.downward]),
        PixelSpacing=decimals([plane.pixel_mm] * 2),
        SliceThickness=decimals([plane.pixel_mm]),
        RescaleIntercept=0,
        RescaleSlope=1,
        RescaleType="HU",
        WindowCenter=(low + high) // 2,
        WindowWidth=high - low,
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        Rows=pixels.shape[0],
        Columns=pixels.shape[1],
        BitsAllocated=16,
        BitsStored=16,
        HighBit=15,
        PixelRepresentation=1,
    )
    ds.update(
        raw_sequence("SourceImageSequence", (each.encoded() for each in dict.fromkeys(source.references)))
    )
    if source.is_lossy:
        ds.LossyImageCompression = "01"
    ds.add_new("PixelPaddingValue", "SS", PADDING_HU)
    ds.add_new("PixelData", "OW", pixels.tobytes())
    return header.with_patient(ds)
