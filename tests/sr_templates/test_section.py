import highdicom as hd
import numpy as np
import pytest

from tests.builders import ct_series
from tests.sr_templates.examples import cuff, results


@pytest.mark.parametrize("side", ["R", "L"])
def test_the_section_lies_where_it_was_cut(side):
    finding, series = cuff(side), ct_series()
    section = results(finding)[0]
    pixels = np.array([[0, 0], [69, 0], [12, 89]])
    to_patient = hd.spatial.PixelToReferenceTransformer.for_image(section)
    assert to_patient(pixels) == pytest.approx(finding.section.to_patient(pixels), abs=1e-6)
    assert (section.FrameOfReferenceUID, section.Laterality) == (series[0].FrameOfReferenceUID, side)
    assert [i.ReferencedSOPInstanceUID for i in section.SourceImageSequence] == [
        i.SOPInstanceUID for i in series
    ]


def test_pixels_are_hu_and_what_the_scan_lacks_is_padding():
    finding = cuff()
    section = results(finding)[0]
    hu = section.pixel_array * section.RescaleSlope + section.RescaleIntercept
    assert hu.shape == (90, 72)
    assert (hu[2:, :70] == finding.section.hu[2:]).all()
    assert (hu[:2] == section.PixelPaddingValue).all() and (hu[:, 70:] == section.PixelPaddingValue).all()


def test_lossy_compression_is_passed_on():
    derived = results(cuff(), ct=ct_series(LossyImageCompression="01"))[:3]
    assert [ds.LossyImageCompression for ds in derived] == ["01"] * 3
