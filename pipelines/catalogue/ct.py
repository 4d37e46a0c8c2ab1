"""What is measured on CT, in the order that it is shown."""

from dataclasses import replace

from pipelines.catalogue.measurement import (
    DEGREE,
    HOUNSFIELD_UNIT,
    MILLILITRE,
    MILLIMETRE,
    PERCENT,
    SHARE,
    SIGN,
    SQUARE_MILLIMETRE,
    Group,
    Measurement,
    StandardCode,
)
from pipelines.findings import Muscle

SECTION = Group(
    "section",
    tuple(Muscle),
    path="muscles.{muscle}.{key}",
    uncertainty_path="muscles.{muscle}.uncertainty.{key}",
    column="{muscle}_{key}",
    uncertainty_column="{muscle}_{uncertainty}",
)
Y_VIEW = Group("section", (Muscle.SUPRASPINATUS,), path="y_view.{key}", column="y_view_{key}")
WHOLE_MUSCLE = Group(
    "volume",
    tuple(Muscle),
    path="whole_muscles.{muscle}.{key}",
    uncertainty_path="whole_muscles.{muscle}.uncertainty.{key}",
    column="{muscle}_3d_{key}",
    uncertainty_column="{muscle}_3d_{uncertainty}",
)
BONE_ANGLES = Group(
    "bone",
    path="bone_angles_deg.{key}",
    uncertainty_path="bone_angles_uncertainty_deg.{key}",
    column="bone_{key}_deg",
    uncertainty_column="bone_{key}_uncertainty_deg",
)
GLENOID = Group(
    "bone",
    path="glenoid.{key}",
    uncertainty_path="glenoid.uncertainty.{key}",
    column="glenoid_{key}",
    uncertainty_column="glenoid_{uncertainty}",
)
BONE_LOSS_LIMIT = 0.08

# fmt: off
# A code for each muscle, because OHIF labels an outline with the names of its numbers and nothing else.
DEGENERATION = Measurement(
    "degeneration", "Degeneration", PERCENT, 0, SECTION,
    "The sum of atrophy, fatty infiltration and secondary bone.",
    "DEGENERATION_{muscle}", "DEGENERATION_U90",
    main=True,
)
FAT_FRACTION = Measurement(
    "fat_fraction", "Fat fraction", PERCENT, 0, SECTION,
    "Where the outline's mean CT value lies between this scan's lean muscle and its fat. It includes fat "
    "finer than a voxel.",
    "FAT_FRAC_{muscle}", "FAT_FRACTION_U90",
)
ATROPHY = Measurement(
    "atrophy", "Atrophy", PERCENT, 0, SECTION,
    "The share of the premorbid outline that the remaining muscle no longer fills.",
    "ATROPHY", "ATROPHY_U90",
)
FATTY_INFILTRATION = Measurement(
    "fatty_infiltration", "Fatty infiltration", PERCENT, 0, SECTION,
    "Fat within the remaining muscle, as a share of the premorbid outline.",
    "FATTY_INFIL", "FATTY_INFIL_U90",
)
SECONDARY_BONE = Measurement(
    "secondary_bone", "Secondary bone", PERCENT, 0, SECTION,
    "Bone within the remaining muscle, as a share of the premorbid outline.",
    "SECONDARY_BONE", "SEC_BONE_U90",
)
PREMORBID_AREA = Measurement(
    "premorbid_area_mm2", "Premorbid area", SQUARE_MILLIMETRE, 0, SECTION,
    "What the muscle filled on the section when healthy.",
    "PREMORBID_AREA",
)
MEAN_HU = Measurement(
    "mean_hu", "Mean attenuation", HOUNSFIELD_UNIT, 0, SECTION,
    "Within the premorbid outline.",
    StandardCode("112181", "DCM", "Mean Attenuation Coefficient"),
)
RATIOS = (ATROPHY, FATTY_INFILTRATION, SECONDARY_BONE, DEGENERATION)

TANGENT_SIGN = Measurement(
    "tangent_sign", "Tangent sign on the Y view", SIGN, 0, Y_VIEW,
    "Positive if supraspinatus stays below the line from the coracoid to the scapular spine (Zanetti).",
    "TANGENT_SIGN",
)
ABOVE_TANGENT = Measurement(
    "above_tangent_mm", "Height above the tangent", MILLIMETRE, 1, Y_VIEW,
    "How far supraspinatus rises above that line.",
)
Y_VIEW_PLACE = Measurement(
    "medial_mm", "Place of the Y view", MILLIMETRE, 0, Y_VIEW,
    "How far the Y view lies medial to the section.",
)

# Teres minor is too hard to part from its neighbours to have a volume.
VOLUME = Measurement(
    "volume_ml", "Volume", MILLILITRE, 0, replace(WHOLE_MUSCLE, muscles=tuple(Muscle)[:3]),
    "Of the muscle medial to the joint. Teres minor has none.",
    StandardCode("118565006", "SCT", "Volume"), "VOLUME_U90",
)
FAT_FRACTION_3D = Measurement(
    "fat_fraction", "Fat fraction in 3D", PERCENT, 0, WHOLE_MUSCLE,
    "Of the whole muscle without its outermost 2 mm.",
    "FAT_FRAC_3D", "FAT_FRAC_3D_U90",
)
FAT_SHARE_3D = Measurement(
    "fat_share", "Fat share in 3D", PERCENT, 0, WHOLE_MUSCLE,
    "The share of the muscle's voxels below the fat threshold.",
    "FAT_3D",
)
MEAN_HU_3D = Measurement(
    "mean_hu", "Mean attenuation in 3D", HOUNSFIELD_UNIT, 0, WHOLE_MUSCLE,
    "Of the whole muscle.",
    "MEAN_HU_3D",
)

GLENOID_VERSION = Measurement(
    "glenoid_version", "Glenoid version", DEGREE, 0, BONE_ANGLES,
    "The angle between the scapular axis and the normal of the plane that fits the glenoid's face, seen from "
    "above.",
    "GLENOID_VERSION", "VERSION_U90", directions=("retroversion", "anteversion"),
)
GLENOID_INCLINATION = Measurement(
    "glenoid_inclination", "Glenoid inclination", DEGREE, 0, BONE_ANGLES,
    "The angle between the scapular axis and the normal of that plane, seen from the front.",
    "GLENOID_INCLIN", "INCLINATION_U90", directions=("inferior", "superior"),
)
HUMERAL_SUBLUXATION = Measurement(
    "humeral_subluxation", "Head behind the scapular plane", SHARE, 0, Group("bone"),
    "The subluxation index: the share of the humeral head's volume that lies behind the scapular plane, with "
    "that plane laid through the glenoid's centre as it was before any bone loss. A centred head has half of "
    "its volume behind it.",
    "SUBLUXATION", "SUBLUXATION_U90",
)
CSA_ON_CT = Measurement(
    "csa", "Critical shoulder angle on CT", DEGREE, 0, BONE_ANGLES,
    "The angle at the inferior glenoid rim between the superior rim and the acromion's outer edge, seen with "
    "the glenoid exactly edge-on.",
    "CSA_CT", "CSA_CT_U90",
)
GLENOID_HEIGHT = Measurement(
    "height_mm", "Glenoid height", MILLIMETRE, 0, GLENOID,
    "From the superior rim of the glenoid's face to the inferior, without the tubercles beyond them.",
    "GLENOID_HEIGHT", "GLEN_HEIGHT_U90",
)
GLENOID_WIDTH = Measurement(
    "width_mm", "Glenoid width", MILLIMETRE, 0, GLENOID,
    "From the front of the rim that is left to its back, through the centre of the best-fit circle.",
    "GLENOID_WIDTH", "GLEN_WIDTH_U90",
)
BONE_LOSS = Measurement(
    "bone_loss", "Anterior glenoid bone loss", PERCENT, 0, GLENOID,
    "The width of the defect in the glenoid's front over the diameter of the circle that best fits its lower "
    "rim, seen en face. It is a share of the width, not of the area. Under 8% counts as none detected.",
    "BONE_LOSS", "BONE_LOSS_U90", detection_limit=BONE_LOSS_LIMIT,
)
# fmt: on

# Below all of these, the summary says of a muscle that no atrophy or fat was detected.
DETECTION_LIMITS = {DEGENERATION: 0.10, FAT_FRACTION: 0.15, FAT_FRACTION_3D: 0.15}
