"""What is measured on a radiograph, in the order that it is shown."""

from pipelines.catalogue.measurement import DEGREE, MILLIMETRE, RATIO, Group, Measurement

ANY_AP = Group("radiograph")
TRUE_AP = Group("radiograph", needs=("true_ap",))
ANY_AP_WITH_HUMERUS = Group("radiograph", needs=("humerus", "tuberosity"))
TRUE_AP_WITH_HUMERUS = Group("radiograph", needs=("humerus", "true_ap", "tuberosity"))
ACROMIOHUMERAL = Group(
    "radiograph",
    needs=("humerus", "open_space", "scale", "ends"),
    path="acromiohumeral.{key}",
    uncertainty_path="acromiohumeral.uncertainty_mm",
    column="acromiohumeral_{key}",
    uncertainty_column="acromiohumeral_uncertainty_mm",
)

# fmt: off
CSA = Measurement(
    "csa_deg", "Critical shoulder angle", DEGREE, 1, TRUE_AP,
    "On a true AP view, the angle at the glenoid's inferior rim between its superior rim and the acromion.",
    "CSA", "CSA_U90", main=True,
)
ACROMION_INDEX = Measurement(
    "acromion_index", "Acromion index", RATIO, 2, TRUE_AP_WITH_HUMERUS,
    "On a true AP view, the acromion's distance from the glenoid line over the greater tuberosity's.",
    "ACROMION_INDEX", "ACROMION_U90",
)
ACROMIOHUMERAL_DISTANCE = Measurement(
    "distance_mm", "Acromiohumeral distance", MILLIMETRE, 1, ACROMIOHUMERAL,
    "The shortest way from the dense line under the acromion to the humeral head.",
    "AHD", "AHD_U90",
)
PROJECTED_CSA = Measurement(
    "projected_csa_deg", "Critical shoulder angle as projected", DEGREE, 1, ANY_AP,
    "The angle as any AP view shows it. An ordinary AP view enlarges it by about 9°.",
)
PROJECTED_ACROMION_INDEX = Measurement(
    "projected_acromion_index", "Acromion index as projected", RATIO, 2, ANY_AP_WITH_HUMERUS,
    "The index as any AP view shows it. An ordinary AP view enlarges it.",
)
OBLIQUITY = Measurement(
    "obliquity_deg", "Angle from a true AP", DEGREE, 0, ANY_AP,
    "The estimated angle between the beam and the glenoid's face.",
)
TUBE_HEIGHT = Measurement(
    "tube_height_deg", "Tube height", DEGREE, 0, ANY_AP,
    "The estimated angle from which the beam comes down on the scapula. About 10° is usual.",
)
# fmt: on
