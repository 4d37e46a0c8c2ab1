import itertools
from dataclasses import replace

import numpy as np
import pytest
from skimage.color import deltaE_cie76, rgb2lab

from pipelines.catalogue import ct
from pipelines.findings import Caution, Muscle, Reason, Tangent, Value, absent
from sr_templates import palette
from sr_templates.pictures.canvas import Canvas
from sr_templates.pictures.figure import render
from sr_templates.pictures.viewport import Viewport
from tests.sr_templates.examples import CUT, LANDMARKS_PX, angles, cuff, declined, partly_measured, results

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB; and a grey monitor.
VISION = {
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
    "grey": [[0.2126, 0.7152, 0.0722]] * 3,
}


@pytest.fixture
def words(monkeypatch):
    """Everything that is written on a picture, in order."""
    written, write = [], Canvas.text

    def record(self, at, text, *arguments, **options):
        written.append(text)
        write(self, at, text, *arguments, **options)

    monkeypatch.setattr(Canvas, "text", record)
    return written


def panel(finding):
    return np.asarray(render(finding), float)[96:836, 32:772]


def tissue_panel(finding):
    return np.asarray(render(finding), float)[96:696, 496:948]


def count(pixels, colour):
    return int((np.abs(pixels - colour).max(axis=-1) < 25).sum())


def test_the_table_has_the_numbers(words):
    """Of 517 pixels in the outline, 249 remain, and of those 24 are fat and 9 are bone."""
    render(cuff("L"))
    row = words[words.index("Infraspinatus") :][:5]
    assert row == ["Infraspinatus", "58 ± 4%", "62 ± 8%", "42 ml", "TM"]
    assert "Secondary bone in infraspinatus: 2 ± 1%" in words and "envelope rule" in words[-3]
    assert words[0] == "Left shoulder"
    assert {"Anterior", "Superior", "20 mm", "Lateral"} <= set(words)
    assert "For research use only" in words[-2] and "Models 0123 ba98" in words[-1]


def test_coloured_areas_are_in_the_proportions_of_the_tissues():
    finding = cuff()
    pixels = tissue_panel(finding)
    fat, bone = (
        sum(getattr(m.tissues, name).sum() for m in finding.outlines.values()) for name in ("fat", "bone")
    )
    assert count(pixels, palette.FAT) / count(pixels, palette.BONE) == pytest.approx(fat / bone, rel=0.1)
    assert count(pixels, palette.ATROPHY) > 5 * count(pixels, palette.FAT)


def test_tissues_that_would_mislead_are_not_coloured(words):
    finding, muscle = partly_measured(), Muscle.SUPRASPINATUS
    values = tuple(each for each in finding.values if each.muscle is muscle)
    pixels = tissue_panel(
        replace(finding, outlines={muscle: finding.outlines[muscle]}, values=values, cautions=())
    )
    assert count(pixels, palette.OUTLINE) > 500
    assert count(pixels, palette.ATROPHY) == count(pixels, palette.FAT) == 0
    assert words.count("not measured") == 4 and "Supraspinatus: The arm is raised." in words


def test_a_row_with_a_number_is_not_called_unmeasured(words):
    muscle = Muscle.SUBSCAPULARIS
    render(cuff().with_values(absent([*ct.RATIOS, ct.FAT_FRACTION], CUT, muscle)))
    assert words[words.index("Subscapularis") :][:4] == ["Subscapularis", "–", "in 3D: 9 ± 7%", "41 ml"]
    assert "not measured" not in words and "Degeneration of subscapularis: The scan cuts it." in words


def test_secondary_bone_is_named_only_where_there_is_some(words):
    render(cuff().with_values(Value(ct.SECONDARY_BONE, 0.01, muscle=muscle) for muscle in Muscle))
    assert "Secondary" not in " ".join(words)


def test_a_glenoid_without_a_picture_has_its_reason_on_the_cuffs(words):
    render(cuff().with_values(absent([ct.GLENOID_VERSION], CUT)))
    assert "Glenoid not measured: The scan cuts it." in words


def test_an_injury_comes_first_and_a_caution_only_where_it_applies(words):
    cautions = (Caution("a", "Of the glenoid.", "glenoid"), Caution("b", "Of a muscle.", Muscle.TERES_MINOR))
    render(cuff(injuries=(Reason("fracture", "The glenoid looks broken."),), cautions=cautions))
    assert words[2:4] == ["The glenoid looks broken.", "Caution: Of a muscle."]
    assert "Caution: Of the glenoid." not in words


def test_what_lies_outside_the_scan_is_black():
    values = np.full((8, 64), np.nan, np.float32)
    values[0] = 1000
    shown = Viewport.of_whole(values.shape, (64, 8)).show(values, (-160, 240))
    assert np.asarray(shown).max(axis=(1, 2)).tolist() == [255] + [0] * 7


@pytest.mark.parametrize("zoom", [3, 0.7, 0.3])
def test_a_line_s_point_lies_on_the_pixels_that_it_marks(zoom):
    values, corner_px = np.zeros((200, 200), np.float32), np.array([30, 50])
    values[96:108, 84:96] = 1
    view = Viewport((120, 120), np.array([125.0, 145.0]), zoom * np.array([[0, -1], [1, 0]]))
    shown = np.asarray(view.show(values, (0, 1), corner_px), float)[..., 0]
    centre = [(shown * (place + 0.5)).sum() / shown.sum() for place in np.indices(shown.shape)[::-1]]
    assert centre == pytest.approx(view.to_panel(corner_px + np.array([89.5, 101.5])), abs=0.05)


def test_the_tangent_is_drawn_unless_a_reader_has_overruled_the_y_view():
    plain, muscle = cuff(), Muscle.SUPRASPINATUS
    tangent = Tangent(
        plain.section, np.array([[15.0, 10], [55, 10]]), plain.outlines[muscle].tissues.remaining
    )
    drawn = replace(plain, tangent=tangent)
    overruled = drawn.with_values(absent([ct.Y_VIEW_PLACE], CUT, muscle))
    counts = [count(np.asarray(render(each), float)[:700, 960:], palette.GAP) for each in (drawn, overruled)]
    assert counts[0] > 300 and counts[1] == 0


def test_a_section_without_outlines_is_still_shown(words):
    render(cuff(outlines={}, values=tuple(each.withheld(CUT) for each in cuff().values if each.muscle)))
    assert "Supraspinatus, subscapularis, infraspinatus, teres minor: The scan cuts it." in words


@pytest.mark.parametrize("vision", VISION)
def test_any_reader_can_tell_the_tissues_apart(vision):
    colours = np.array([palette.MUSCLE, palette.ATROPHY, palette.FAT, palette.BONE]) / 255
    seen = rgb2lab(np.clip(colours**2.2 @ np.transpose(VISION[vision]), 0, 1) ** (1 / 2.2))
    assert min(deltaE_cie76(a, b) for a, b in itertools.combinations(seen, 2)) > (
        12 if vision == "grey" else 20
    )


@pytest.mark.parametrize("scale", [1, 12])
def test_a_landmark_is_drawn_on_its_pixel(scale):
    picture = np.zeros((300 * scale, 260 * scale), np.float32)
    picture[(180 - 8) * scale : (180 + 9) * scale, (70 - 8) * scale : (70 + 9) * scale] = 1
    picture[:, 230 * scale :] = 1
    pixels = panel(angles(picture=picture, landmarks_px=(LANDMARKS_PX + 0.5) * scale - 0.5))[40:, :230]
    square = np.argwhere(pixels.min(axis=-1) > 200)
    low, high = square.min(axis=0), square.max(axis=0)
    row, column = np.rint((low + high) / 2).astype(int)
    assert count(pixels[row - 2 : row + 3, column - 2 : column + 3], palette.INDEX) == 25


def test_oblong_pixels_and_a_turned_image_are_shown_upright_and_true():
    upright = angles()
    oblong = angles(picture=upright.picture[::2], pixel_aspect=2.0, landmarks_px=LANDMARKS_PX / [1, 2])
    turned = angles(
        picture=np.rot90(upright.picture), landmarks_px=LANDMARKS_PX[:, ::-1] * [1, -1] + [0, 259]
    )
    for other in (oblong, turned):
        assert np.abs(panel(other) - panel(upright)).mean() < 1


def test_cautions_come_first_and_any_number_of_them_fits(words):
    picture = render(
        angles(
            cautions=(Caution("side", "The tags say left."), *[Caution("long", "Long words. " * 30)] * 12),
            csa_deg=58.0,
        ),
        "Replaces one.",
    )
    assert words[2] == "Caution: The tags say left."
    assert words.index("Replaces one.") < words.index("58.0 ± 2.1°")
    assert "65°" in words and "not a diagnosis" in " ".join(words)
    assert count(np.asarray(picture, float)[-80:], palette.TEXT) > 500


def test_a_declined_shoulder_shows_its_reason(words):
    render(declined("radiograph", side_assumed=True, view="y"))
    assert words[:4] == [
        "Left shoulder (side assumed)",
        "Radiograph, Y view",
        "Not measured",
        "Metal lies at the joint.",
    ]


def test_the_key_image_is_the_picture():
    key_image = results(angles())[1]
    assert (key_image.pixel_array == np.asarray(render(angles()))).all()
    assert (key_image.PhotometricInterpretation, key_image.ImageLaterality) == ("RGB", "R")
