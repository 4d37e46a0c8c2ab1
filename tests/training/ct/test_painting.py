import numpy as np
from scipy import ndimage

from pipelines.findings import Muscle
from training.ct.painting import SectionCanvas


def test_paint_on_a_part_reaches_the_section_and_spares_bone_and_the_surroundings():
    hu, muscle, bone = np.full((160, 128), 50, np.float32), *np.zeros((2, 160, 128), bool)
    muscle[:30, 40:70], bone[10:14, 50:54] = True, True
    canvas = SectionCanvas(hu, {Muscle.SUPRASPINATUS: muscle}, bone, 1.0, np.random.default_rng(0))
    part, box = canvas.around(muscle)
    part.paint(muscle[box], -100)
    assert np.allclose(hu[ndimage.binary_erosion(muscle, iterations=5) & ~bone], -100, atol=0.1)
    assert (hu[bone | ~ndimage.maximum_filter(muscle, 9)] == 50).all()
    assert -100 < hu[30, 55] < 50
    assert part.anterior_mm[0, 0] == canvas.anterior_mm[0, box[1].start]


def test_a_muscle_that_is_all_fat_can_be_painted_on():
    hu, muscle, bone = np.full((160, 128), -90, np.float32), *np.zeros((2, 160, 128), bool)
    muscle[:30, 40:70] = True
    canvas = SectionCanvas(hu, {Muscle.SUPRASPINATUS: muscle}, bone, 1.0, np.random.default_rng(0))
    canvas.paint(muscle, canvas.muscle_hu)
    assert np.isfinite(hu).all()
