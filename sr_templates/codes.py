"""Coded concepts. They are spelt out because pydicom's dictionary is slow to search."""

from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom.sr.coding import Code

from pipelines.catalogue.measurement import StandardCode
from pipelines.findings import SOFTWARE_NAME, Muscle, Value
from sr_templates import kinds
from sr_templates.kinds import PRIVATE_SCHEME
from sr_templates.wording import SHORT_NAMES, phrase

# Private: no standard scheme has these. A code keeps its meaning for good.
SCAPULA_ANGLES = Code("SCAPULA_ANGLES", PRIVATE_SCHEME, "Angles of the scapula")
EMPTY_REPORT = Code(kinds.NO_NUMBERS, PRIVATE_SCHEME, "Imaging Measurement Report: nothing measured")
CAUTION = Code("CAUTION", PRIVATE_SCHEME, "Caution")
NOT_MEASURED = Code("NOT_MEASURED", PRIVATE_SCHEME, "Not measured")
REPLACES = Code("REPLACES", PRIVATE_SCHEME, "Replaces")
INTENDED_USE = Code("INTENDED_USE", PRIVATE_SCHEME, "Intended use")

SHOULDER = Code("16982005", "SCT", "Shoulder")
LATERALITIES = {"R": Code("24028007", "SCT", "Right"), "L": Code("7771000", "SCT", "Left")}
STRUCTURES: dict[str, Code] = {
    Muscle.SUPRASPINATUS: Code("6423006", "SCT", "Supraspinatus muscle"),
    Muscle.SUBSCAPULARIS: Code("90588001", "SCT", "Subscapularis muscle"),
    Muscle.INFRASPINATUS: Code("72573008", "SCT", "Infraspinatus muscle"),
    Muscle.TERES_MINOR: Code("51159009", "SCT", "Teres minor muscle"),
    "scapula": Code("79601000", "SCT", "Scapula"),
    "humerus": Code("85050009", "SCT", "Humerus"),
}
SIGNS = {
    True: Code("10828004", "SCT", "Positive"),
    False: Code("260385009", "SCT", "Negative"),
    None: Code("82334004", "SCT", "Indeterminate"),
}
ANATOMICAL_STRUCTURE = Code("91723000", "SCT", "Anatomical Structure")
TISSUE = Code("85756007", "SCT", "Tissue")
MUSCLE_TISSUE = Code("91727004", "SCT", "Muscle")
ADIPOSE_TISSUE = Code("55603005", "SCT", "Fat")
BONE_TISSUE = Code("3138006", "SCT", "Bone")

PROCEDURES = {kind: Code(*code) for kind, code in kinds.PROCEDURES.items()}
MEASUREMENT_REPORT = Code("126000", "DCM", "Imaging Measurement Report")
PROCEDURE_REPORTED = Code("121058", "DCM", "Procedure reported")
IMAGING_MEASUREMENTS = Code("126010", "DCM", "Imaging Measurements")
QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
SUMMARY = Code("121111", "DCM", "Summary")
COMMENT = Code("121106", "DCM", "Comment")
ENGLISH = Code("en", "RFC5646", "English")
DEVICE = Code("121007", "DCM", "Device")
REFORMATTING = Code("113072", "DCM", "Multiplanar reformatting")
SEGMENTATION = Code("113076", "DCM", "Segmentation")
SOURCE_IMAGE = Code("121322", "DCM", "Source image for image processing operation")
ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")


def name_of(value: Value) -> Code:
    row = value.measurement
    assert row.code, "Only a measurement with a code is reported."
    if isinstance(row.code, StandardCode):
        return Code(*row.code)
    if value.muscle and "{muscle}" in row.code:
        code = row.code.format(muscle=SHORT_NAMES[value.muscle])
        return Code(code, PRIVATE_SCHEME, f"{value.muscle.label.capitalize()} {phrase(row.label)}")
    if value.calibrated is False:
        # Under a code of its own, so that no program can take it for a length in the patient.
        return Code(f"{row.code}_UNCALIBRATED", PRIVATE_SCHEME, f"{row.label}, not calibrated")
    return Code(row.code, PRIVATE_SCHEME, row.label)


def interval_of(value: Value) -> Code:
    row = value.measurement
    assert row.interval_code, "A measurement with an interval needs a code for it."
    return Code(row.interval_code, PRIVATE_SCHEME, f"{row.label} +/-")


def private_scheme() -> CodingSchemeIdentificationItem:
    return CodingSchemeIdentificationItem(
        PRIVATE_SCHEME, name=f"{SOFTWARE_NAME} measurements", responsible_organization=SOFTWARE_NAME
    )
