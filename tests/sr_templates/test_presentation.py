import numpy as np
import pytest
from pydicom import dcmread

from pipelines.catalogue.radiograph import ACROMION_INDEX
from tests.builders import item, write
from tests.sr_templates.examples import LANDMARKS_PX, NO_INDEX, angles, dx, of_kind, results
from tests.sr_templates.validators import dicom3tools_errors, save


def state_of(finding, **attributes):
    [state] = of_kind(results(finding, dx=[dx(**attributes)]), "presentation_state")
    return state


def test_the_lines_and_numbers_are_drawn_on_the_original():
    state = state_of(angles())
    [annotation] = state.GraphicAnnotationSequence
    assert annotation.ReferencedImageSequence[0].ReferencedSOPInstanceUID == dx().SOPInstanceUID
    angle, bracket = (np.reshape(g.GraphicData, (-1, 2)) for g in annotation.GraphicObjectSequence)
    assert angle == pytest.approx(LANDMARKS_PX[[1, 0, 2]] + 0.5)
    assert bracket[[0, -1]] == pytest.approx(LANDMARKS_PX[2:] + 0.5)
    assert (
        "Critical shoulder angle 29.6 +/- 2.1 degrees"
        in annotation.TextObjectSequence[0].UnformattedTextValue
    )
    assert (state.Laterality, state.PresentationLUTShape) == ("R", "IDENTITY")


def test_no_index_means_no_lines_for_it():
    state = state_of(angles(NO_INDEX))
    assert len(state.GraphicAnnotationSequence[0].GraphicObjectSequence) == 1


def test_distances_are_square_to_the_glenoid_in_true_aspect():
    finding = angles(pixel_aspect=2.0)
    to_acromion, glenoid, to_tuberosity = np.diff(finding.value(ACROMION_INDEX).graphic_px * [1, 2], axis=0)
    assert np.array([to_acromion, to_tuberosity]) @ glenoid == pytest.approx([0, 0], abs=1e-6)
    assert state_of(finding).DisplayedAreaSelectionSequence[0].PresentationPixelAspectRatio == [2, 1]


def test_lines_that_would_leave_the_image_stop_at_its_edge():
    state = state_of(angles(landmarks_px=np.array([[259.0, 299], [200, 60], [20, 0], [0, 280]])))
    for graphic in state.GraphicAnnotationSequence[0].GraphicObjectSequence:
        points = np.reshape(graphic.GraphicData, (-1, 2))
        assert (points >= 0).all() and (points <= [260, 300]).all()


def test_the_image_keeps_its_polarity_rescale_and_window(tmp_path):
    state = state_of(
        angles(), PhotometricInterpretation="MONOCHROME1", RescaleSlope=2, RescaleIntercept=-5,
        WindowCenter=[900, 50], WindowWidth=[1200, 60], VOILUTFunction="SIGMOID",
    )  # fmt: skip
    [window] = state.SoftcopyVOILUTSequence
    assert (state.PresentationLUTShape, state.RescaleSlope, state.RescaleIntercept) == ("INVERSE", 2, -5)
    assert (window.WindowCenter, window.WindowWidth, window.VOILUTFunction) == (900, 1200, "SIGMOID")
    assert dicom3tools_errors(save([state], tmp_path)) == []


@pytest.mark.parametrize("vr", ["OW", "US"])
def test_the_image_keeps_its_lookup_table(vr, tmp_path):
    table, values = item(), (np.arange(256) * 257).astype("<u2")
    table.add_new("LUTDescriptor", "US", [256, 0, 16])
    table.add_new("LUTData", vr, values.tobytes() if vr == "OW" else values.tolist())
    state = state_of(angles(), VOILUTSequence=[table])
    assert state.SoftcopyVOILUTSequence[0].VOILUTSequence[0] == table
    assert dicom3tools_errors(save([state], tmp_path)) == []


@pytest.mark.parametrize(
    "window", [{"WindowCenter": 100, "WindowWidth": 0}, {"WindowCenter": "", "WindowWidth": 9}]
)
def test_a_useless_window_is_left_out(window):
    assert "SoftcopyVOILUTSequence" not in state_of(angles(), **window)


def test_a_colour_image_gets_no_presentation_state():
    assert [ds.Modality for ds in results(angles(), dx=[dx(SamplesPerPixel=3)])] == ["SC", "SR"]


def test_a_window_with_a_decimal_comma_is_kept(tmp_path):
    [path] = write([dx(WindowCenter="900.5", WindowWidth="1200.5")], tmp_path)
    path.write_bytes(path.read_bytes().replace(b"00.5", b"00,5"))
    [state] = of_kind(results(angles(), dx=[dcmread(path)]), "presentation_state")
    [window] = state.SoftcopyVOILUTSequence
    assert (window.WindowCenter, window.WindowWidth) == (900.5, 1200.5)


def test_the_image_keeps_its_shutters_and_overlays(tmp_path):
    shutters = {
        "ShutterShape": ["RECTANGULAR", "CIRCULAR", "POLYGONAL"],
        "ShutterLeftVerticalEdge": 5,
        "ShutterRightVerticalEdge": 250,
        "ShutterUpperHorizontalEdge": 9,
        "ShutterLowerHorizontalEdge": 280,
        "CenterOfCircularShutter": [150, 130],
        "RadiusOfCircularShutter": 140,
        "VerticesOfThePolygonalShutter": [1, 1, 1, 260, 300, 130],
    }
    image = dx(**shutters)
    image.add_new((0x6002, 0x0010), "US", 300)
    [state] = of_kind(results(angles(), dx=[image]), "presentation_state")
    assert {keyword: state.get(keyword) for keyword in shutters} == shutters
    assert state[0x6002, 0x1001].value in [layer.GraphicLayer for layer in state.GraphicLayerSequence]
    assert dicom3tools_errors(save([state], tmp_path)) == []
    assert "ShutterShape" not in state_of(angles(), ShutterShape="CIRCULAR")
