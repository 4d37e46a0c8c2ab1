"""Synthetic DICOM for tests. Keyword arguments set attributes, and None removes one."""

import copy
import warnings

import numpy as np
from pydicom import Dataset, config, uid
from pydicom.dataset import FileMetaDataset

AXIAL = np.array([[0, 0, 1.0, -24], [0, 1.0, 0, -20], [2.0, 0, 0, 100], [0, 0, 0, 1]])
STUDY_UID = "1.2.826.0.1.3680043.8.498.1"


def phantom(slices=20, rows=40, columns=48):
    """Noisy HU: muscle in fat in air, with a bone that wanders so that no two slices or sides are alike."""
    k, row, column = np.ogrid[:slices, :rows, :columns]
    radius = np.hypot(row / rows - 0.5, column / columns - 0.5) + 0 * k
    hu = np.select([radius < 0.33, radius < 0.42], [50, -100], -1000)
    hu[np.hypot(row / rows - 0.4, column / columns - 0.35 - 0.2 * k / slices) < 0.09] = 700
    return (hu + np.random.default_rng(0).integers(-15, 16, hu.shape)).astype(np.int16)


def changed(dataset, **attributes):
    """A copy with these attributes, valid or not."""
    dataset = copy.deepcopy(dataset)
    with config.disable_value_validation(), warnings.catch_warnings(action="ignore"):
        for keyword, value in attributes.items():
            dataset.pop(keyword, None)
            if value is not None:
                setattr(dataset, keyword, value)
    return dataset


def item(**attributes):
    return changed(Dataset(), **attributes)


def _image(sop_class, pixels, **attributes):
    image = item(
        SOPClassUID=sop_class,
        StudyInstanceUID=STUDY_UID,
        PatientName="Doe^Jane",
        PatientID="P1",
        PatientSex="F",
        PatientAge="060Y",
        PatientBirthDate="",
        StudyDate="20240102",
        StudyTime="120000",
        StudyID="1",
        AccessionNumber="A1",
        ReferringPhysicianName="",
        SeriesNumber=1,
        InstanceNumber=1,
        Rows=pixels.shape[-2],
        Columns=pixels.shape[-1],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=8 * pixels.itemsize,
        BitsStored=8 * pixels.itemsize,
        HighBit=8 * pixels.itemsize - 1,
        PixelRepresentation=int(pixels.dtype.kind == "i"),
    )
    image.add_new("PixelData", "OW" if pixels.itemsize > 1 else "OB", pixels.tobytes())
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return changed(image, **attributes)


def _decimals(values):
    return [round(float(value), 6) for value in values]


def ct_series(hu=None, to_patient=AXIAL, series=1, **attributes):
    """One CT image per slice of `hu`. `to_patient` is the affine from (slice, row, column) to LPS."""
    hu = phantom() if hu is None else hu
    step, down, right = np.asarray(to_patient)[:3, :3].T
    spacing = np.linalg.norm([down, right], axis=1)
    study_uid = attributes.get("StudyInstanceUID") or STUDY_UID
    images = []
    for index, plane in enumerate(hu):
        usual = {
            "Modality": "CT",
            "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
            "SeriesInstanceUID": uid.generate_uid(entropy_srcs=[study_uid, f"ct {series}"]),
            "SOPInstanceUID": uid.generate_uid(entropy_srcs=[study_uid, f"ct {series} {index}"]),
            "FrameOfReferenceUID": f"{STUDY_UID}.9",
            "SeriesNumber": series,
            "AcquisitionNumber": 1,
            "InstanceNumber": index + 1,
            "ImagePositionPatient": _decimals((to_patient @ np.array([index, 0, 0, 1]))[:3]),
            "ImageOrientationPatient": _decimals([*right / spacing[1], *down / spacing[0]]),
            "PixelSpacing": _decimals(spacing),
            "SliceThickness": round(abs(float(step @ np.cross(down, right) / spacing.prod())), 4),
            "ConvolutionKernel": "STANDARD",
            "KVP": 120,
            "RescaleSlope": 1,
            "RescaleIntercept": -1024,
        }
        stored = (np.maximum(plane, -3024) + 1024).astype(np.int16)
        images.append(_image(uid.CTImageStorage, stored, **usual | attributes))
    return images


def enhanced(series):
    """The same slices as the frames of one Enhanced CT image."""
    first = series[0]
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=first.ImageOrientationPatient)],
        PixelMeasuresSequence=[item(PixelSpacing=first.PixelSpacing, SliceThickness=first.SliceThickness)],
        CTReconstructionSequence=[item(ConvolutionKernel=first.get("ConvolutionKernel"))],
    )
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=image.ImagePositionPatient)],
            CTImageFrameTypeSequence=[item(FrameType=image.ImageType)],
            PixelValueTransformationSequence=[
                item(
                    RescaleSlope=image.RescaleSlope, RescaleIntercept=image.RescaleIntercept, RescaleType="HU"
                )
            ],
        )
        for image in series
    ]
    moved = "ImagePositionPatient ImageOrientationPatient PixelSpacing SliceThickness ConvolutionKernel"
    image = changed(
        first,
        SOPClassUID=uid.EnhancedCTImageStorage,
        NumberOfFrames=len(series),
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=frames,
        **dict.fromkeys([*moved.split(), "RescaleSlope", "RescaleIntercept"]),
    )
    image.PixelData = b"".join(each.PixelData for each in series)
    return image


def radiograph(pixels=None, number=1, **attributes):
    """A DX image for presentation of these stored values, by default a 12-bit ramp."""
    pixels = np.linspace(0, 4095, 60 * 50).reshape(60, 50).astype(np.uint16) if pixels is None else pixels
    study_uid = attributes.get("StudyInstanceUID") or STUDY_UID
    usual = {
        "Modality": "DX",
        "ImageType": ["ORIGINAL", "PRIMARY"],
        "PresentationIntentType": "FOR PRESENTATION",
        "SeriesInstanceUID": uid.generate_uid(entropy_srcs=[study_uid, f"dx series {number}"]),
        "SOPInstanceUID": uid.generate_uid(entropy_srcs=[study_uid, f"dx {number}"]),
        "SeriesNumber": 100 + number,
        "ImagerPixelSpacing": [0.2, 0.2],
    }
    return _image(uid.DigitalXRayImageStorageForPresentation, pixels, **usual | attributes)


def write(images, folder, name="{:04}.dcm"):
    """Write DICOM files, numbered on from those in the folder, and return their paths."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, image in enumerate(images, len(list(folder.iterdir()))):
        paths.append(folder / name.format(number))
        image.preamble = bytes(128)
        with config.disable_value_validation(), warnings.catch_warnings(action="ignore"):
            image.file_meta.MediaStorageSOPClassUID = image.get("SOPClassUID")
            image.file_meta.MediaStorageSOPInstanceUID = image.get("SOPInstanceUID")
            image.file_meta.FileMetaInformationGroupLength = 0
            image.file_meta.FileMetaInformationVersion = b"\0\1"
            image.save_as(paths[-1])
    return paths
