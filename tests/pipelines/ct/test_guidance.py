from dataclasses import replace

import numpy as np
import pytest

from pipelines.catalogue.ct import DEGENERATION, GLENOID_INCLINATION, GLENOID_VERSION, HUMERAL_SUBLUXATION
from pipelines.ct.glenoid_correction import with_glenoid
from pipelines.ct.guidance import Guidance
from pipelines.ct.pipeline import measure_ct
from pipelines.errors import InputError
from pipelines.findings import Arm, Ellipsoid, Muscle, Reason, Thresholds, Value

# A face that looks 10° backwards.
RIM_MM = np.array([[20, 10, 14], [20, 10, -22], [22.29, 23, -4], [17.71, -3, -4]])


def test_the_reader_s_frame_and_arm_take_the_place_of_the_networks(volume, clean, ct_models):
    frame = replace(clean.frame, notch_mm=clean.frame.to_patient(np.array([-3.0, 0, 0])))
    (finding,) = measure_ct(volume, ct_models, Thresholds(), False, Guidance(frame=frame, arm=Arm.RAISED))
    assert clean.frame.from_patient(finding.section.first_pixel_mm)[0] == pytest.approx(-3, abs=0.001)
    assert finding.value(DEGENERATION, Muscle.SUPRASPINATUS).reason.code == "arm_raised"
    assert finding.number(DEGENERATION, Muscle.SUBSCAPULARIS) is not None


def test_a_frame_beside_the_scapula_gives_no_number(volume, clean, ct_models):
    frame = replace(clean.frame, notch_mm=clean.frame.to_patient(np.array([0, -45.0, 0])))
    (finding,) = measure_ct(volume, ct_models, Thresholds(), False, Guidance(frame=frame))
    assert finding.status == "declined"


def test_the_glenoid_follows_the_reader_s_rim_and_head(clean):
    head = Ellipsoid(np.array([45.0, -2, -4]), 24 * np.eye(3))
    finding = with_glenoid(clean, RIM_MM, head, None)
    values = [finding.value(row) for row in (GLENOID_VERSION, GLENOID_INCLINATION, HUMERAL_SUBLUXATION)]
    # A plane half a radius from a sphere's centre leaves 27/32 of it on one side.
    assert [each.number for each in values] == pytest.approx([-10, 0, 27 / 32], abs=0.02)
    assert not any(each.uncertainty for each in values)
    moved_head = with_glenoid(clean, None, head, clean.glenoid.acromion_mm)
    assert moved_head.value(GLENOID_VERSION) is clean.value(GLENOID_VERSION)


def test_marks_do_not_mend_a_broken_glenoid_and_swapped_ones_are_refused(clean):
    broken = clean.with_values([Value(GLENOID_VERSION, reason=Reason("fracture", "It is broken."))])
    assert with_glenoid(broken, RIM_MM, None, None).number(GLENOID_VERSION) is None
    for order in ([1, 0, 2, 3], [0, 1, 3, 2], [1, 0, 3, 2], [0, 0, 2, 3]):
        with pytest.raises(InputError, match="do not form a glenoid"):
            with_glenoid(clean, RIM_MM[order], None, None)
