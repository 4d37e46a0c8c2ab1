"""What is measured on a radiograph, in the order that it is shown."""

from pipelines.catalogue.measurement import DEGREE, MILLIMETRE, RATIO, Group, Measurement

LANDMARKS = Group("radiograph")
ACROMIOHUMERAL = Group(
    "radiograph",
    path="acromiohumeral.{key}",
    uncertainty_path="acromiohumeral.uncertainty_mm",
    column="acromiohumeral_{key}",
    uncertainty_column="acromiohumeral_uncertainty_mm",
)

# fmt: off
CSA = Measurement(
    "csa_deg", "Critical shoulder angle", DEGREE, 1, LANDMARKS,
    "On a true AP view, the angle at the glenoid's inferior rim between its superior rim and the acromion.",
    "CSA", "CSA_U90", main=True,
)
ACROMION_INDEX = Measurement(
    "acromion_index", "Acromion index", RATIO, 2, LANDMARKS,
    "On a true AP view, the acromion's distance from the glenoid line over the greater tuberosity's.",
    "ACROMION_INDEX", "ACROMION_U90", reason_path="reason",
)
ACROMIOHUMERAL_DISTANCE = Measurement(
    "distance_mm", "Acromiohumeral distance", MILLIMETRE, 1, ACROMIOHUMERAL,
    "The shortest way from the dense line under the acromion to the humeral head.",
    "AHD", "AHD_U90", reason_path="acromiohumeral.reason",
)
OBLIQUITY = Measurement(
    "obliquity_deg", "Angle from a true AP", DEGREE, 0, LANDMARKS,
    "The estimated angle between the beam and the glenoid's face.",
)
# fmt: on
