"""Coded concepts. They are spelt out because pydicom's dictionary is slow to search."""

from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom.sr.coding import Code

from pipelines.findings import SOFTWARE_NAME, BoneAngle, Muscle
from sr_templates.wording import SHORT_NAMES

PRIVATE_SCHEME = "99SHOULDERNODE"

# Private: no standard scheme has these. A code keeps its meaning for good.
PREMORBID_AREA = Code("PREMORBID_AREA", PRIVATE_SCHEME, "Premorbid area")
# One for each muscle, because OHIF labels an outline with the names of its numbers and nothing else.
DEGENERATION = {
    muscle: Code(f"DEGENERATION_{short}", PRIVATE_SCHEME, f"{muscle.label.capitalize()} degeneration")
    for muscle, short in SHORT_NAMES.items()
}
ATROPHY = Code("ATROPHY", PRIVATE_SCHEME, "Atrophy")
FATTY_INFILTRATION = Code("FATTY_INFIL", PRIVATE_SCHEME, "Fatty infiltration")
SECONDARY_BONE = Code("SECONDARY_BONE", PRIVATE_SCHEME, "Secondary bone")
OCCUPATION_RATIO = Code("OCCUPATION", PRIVATE_SCHEME, "Occupation ratio on the Y view")
TANGENT_SIGN = Code("TANGENT_SIGN", PRIVATE_SCHEME, "Tangent sign on the Y view")
WHOLE_FAT_SHARE = Code("FAT_3D", PRIVATE_SCHEME, "Fat share in 3D")
WHOLE_ATTENUATION = Code("MEAN_HU_3D", PRIVATE_SCHEME, "Mean attenuation in 3D")
SCAPULA_ANGLES = Code("SCAPULA_ANGLES", PRIVATE_SCHEME, "Angles of the scapula")
BONE_ANGLES = {
    BoneAngle.GLENOID_VERSION: Code("GLENOID_VERSION", PRIVATE_SCHEME, "Glenoid version"),
    BoneAngle.GLENOID_INCLINATION: Code("GLENOID_INCLIN", PRIVATE_SCHEME, "Glenoid inclination"),
    BoneAngle.CSA: Code("CSA_CT", PRIVATE_SCHEME, "Critical shoulder angle on CT"),
}
CSA = Code("CSA", PRIVATE_SCHEME, "Critical shoulder angle")
ACROMION_INDEX = Code("ACROMION_INDEX", PRIVATE_SCHEME, "Acromion index")
# By whether the image is calibrated, so that no reader can take the one for the other.
ACROMIOHUMERAL = {
    True: Code("AHD", PRIVATE_SCHEME, "Acromiohumeral distance"),
    False: Code("AHD_UNCALIBRATED", PRIVATE_SCHEME, "Acromiohumeral distance, not calibrated"),
}
MARGINS = {
    **dict.fromkeys(DEGENERATION.values(), Code("DEGENERATION_U90", PRIVATE_SCHEME, "Degeneration +/-")),
    ATROPHY: Code("ATROPHY_U90", PRIVATE_SCHEME, "Atrophy +/-"),
    FATTY_INFILTRATION: Code("FATTY_INFIL_U90", PRIVATE_SCHEME, "Fatty infiltration +/-"),
    SECONDARY_BONE: Code("SEC_BONE_U90", PRIVATE_SCHEME, "Secondary bone +/-"),
    CSA: Code("CSA_U90", PRIVATE_SCHEME, "Critical shoulder angle +/-"),
    ACROMION_INDEX: Code("ACROMION_U90", PRIVATE_SCHEME, "Acromion index +/-"),
    **dict.fromkeys(ACROMIOHUMERAL.values(), Code("AHD_U90", PRIVATE_SCHEME, "Acromiohumeral distance +/-")),
}
EMPTY_REPORT = Code("NO_MEASUREMENT", PRIVATE_SCHEME, "Imaging Measurement Report: nothing measured")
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
VOLUME = Code("118565006", "SCT", "Volume")
ANATOMICAL_STRUCTURE = Code("91723000", "SCT", "Anatomical Structure")
TISSUE = Code("85756007", "SCT", "Tissue")
MUSCLE_TISSUE = Code("91727004", "SCT", "Muscle")
ADIPOSE_TISSUE = Code("55603005", "SCT", "Fat")
BONE_TISSUE = Code("3138006", "SCT", "Bone")

# From CID 100, as the template asks. The finding sites say that it is the shoulder.
PROCEDURES = {
    "ct": Code("25045-6", "LN", "CT unspecified body region"),
    "radiograph": Code("363679005", "SCT", "Imaging procedure"),
}
MEASUREMENT_REPORT = Code("126000", "DCM", "Imaging Measurement Report")
PROCEDURE_REPORTED = Code("121058", "DCM", "Procedure reported")
IMAGING_MEASUREMENTS = Code("126010", "DCM", "Imaging Measurements")
QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
SUMMARY = Code("121111", "DCM", "Summary")
COMMENT = Code("121106", "DCM", "Comment")
ENGLISH = Code("en", "RFC5646", "English")
DEVICE = Code("121007", "DCM", "Device")
MEAN_ATTENUATION = Code("112181", "DCM", "Mean Attenuation Coefficient")
REFORMATTING = Code("113072", "DCM", "Multiplanar reformatting")
SEGMENTATION = Code("113076", "DCM", "Segmentation")
SOURCE_IMAGE = Code("121322", "DCM", "Source image for image processing operation")
ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")

PERCENT = Code("%", "UCUM", "%")
MILLIMETRE = Code("mm", "UCUM", "mm")
SQUARE_MILLIMETRE = Code("mm2", "UCUM", "mm2")
MILLILITRE = Code("ml", "UCUM", "ml")
HOUNSFIELD_UNIT = Code("[hnsf'U]", "UCUM", "HU")
DEGREE = Code("deg", "UCUM", "deg")
RATIO = Code("{ratio}", "UCUM", "ratio")


def private_scheme() -> CodingSchemeIdentificationItem:
    return CodingSchemeIdentificationItem(
        PRIVATE_SCHEME, name=f"{SOFTWARE_NAME} measurements", responsible_organization=SOFTWARE_NAME
    )
