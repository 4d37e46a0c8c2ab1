"""The cuff's neighbours as they lie with the arm down, painted round a section taken with the arm raised."""

import numpy as np

from pipelines.findings import Mask, Muscle, Points
from training.ct.painting import SectionCanvas, outline_mask


def lower_arm(canvas: SectionCanvas) -> None:
    rng = canvas.rng
    if len(canvas.muscles) < len(Muscle) or not all(mask.any() for mask in canvas.muscles.values()):
        return
    for change, chance in (
        (_clear_roof, 0.6),
        (_fill_supraspinatus, 0.75),
        (_drape_deltoid, 0.65),
        (_move_teres_major, 0.45),
        (_lay_clavicle, 0.6),
    ):
        if rng.random() < chance:
            change(canvas)


def _beyond_fat_plane(canvas: SectionCanvas, margin_mm: float) -> Mask:
    """What lies beyond a fat plane of uneven width round the cuff."""
    return canvas.distance_mm(canvas.cuff) > np.maximum(0.1, margin_mm * (1 + 0.6 * canvas.noise(15)))


def _ellipse(
    canvas: SectionCanvas, centre: Points, radii: tuple[float, float], tilt: float, taper: float = 0
) -> Mask:
    angle = np.linspace(0, 2 * np.pi, 28, endpoint=False)
    points = np.c_[np.cos(angle) * (1 + taper * np.sin(angle)), np.sin(angle)] * radii
    turn = np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]])
    return outline_mask(centre + points @ turn, canvas.pixel_mm)


def _embed_in_fat(canvas: SectionCanvas, muscle: Mask, fat_mm: float) -> None:
    canvas.paint((canvas.distance_mm(muscle) < fat_mm) & ~canvas.cuff, canvas.fat_hu)
    plane_mm = canvas.rng.uniform(0.3, 2.0)
    canvas.paint(muscle & _beyond_fat_plane(canvas, plane_mm), canvas.muscle_hu + canvas.rng.normal(-3, 6))


def _clear_roof(canvas: SectionCanvas) -> None:
    """Trapezius slides off the fossa and leaves fat there."""
    fossa = canvas.muscles[Muscle.SUPRASPINATUS]
    above = canvas.superior_mm > canvas.points_mm[fossa][:, 1].mean()
    near = canvas.distance_mm(fossa) < canvas.rng.uniform(4, 22)
    canvas.paint(near & above & ~fossa, canvas.fat_hu + 20 * np.abs(canvas.noise(5)))


def _fill_supraspinatus(canvas: SectionCanvas) -> None:
    """The belly returns to the section, and bulges from the fossa."""
    fossa = canvas.muscles[Muscle.SUPRASPINATUS]
    points = canvas.points_mm[fossa]
    width, height = np.ptp(points, axis=0) / 2
    centre = points.mean(axis=0) + canvas.rng.normal([2, 4], [2, 1.5])
    radii = (width * canvas.rng.uniform(0.6, 0.9), height * canvas.rng.uniform(0.7, 1.0))
    others = [mask for muscle, mask in canvas.muscles.items() if muscle != Muscle.SUPRASPINATUS]
    belly = _ellipse(canvas, centre, radii, canvas.rng.normal(0.2, 0.2)) & ~np.any(others, axis=0)
    fossa |= belly & (canvas.distance_mm(canvas.bone) > 1) & (canvas.superior_mm > centre[1] - 3)
    if canvas.rng.random() < 0.75:
        # A full belly is round, and the fat in the fossa's upper corners is not part of it.
        core = canvas.distance_mm(~fossa) > (radius := min(width, height) * canvas.rng.uniform(0.55, 0.8))
        corners = fossa & (canvas.distance_mm(core) > radius + 0.5) & (canvas.superior_mm > centre[1] - 4)
        if core.any():
            canvas.paint(corners, canvas.fat_hu)
            fossa &= ~corners
    canvas.paint(fossa, canvas.muscle_hu + canvas.rng.normal(0, 6))


def _drape_deltoid(canvas: SectionCanvas) -> None:
    """Deltoid hangs from the spine down over infraspinatus and teres minor."""
    rng = canvas.rng
    back = canvas.muscles[Muscle.INFRASPINATUS] | canvas.muscles[Muscle.TERES_MINOR]
    points = canvas.points_mm[back]
    top, bottom = points[:, 1].max() + rng.uniform(0, 8), points[:, 1].min() + rng.uniform(-22, 15)
    half_width = rng.uniform(8, 17)
    centre = np.array(
        [np.quantile(points[:, 0], 0.05) - half_width * rng.uniform(0.2, 0.7), (top + bottom) / 2]
    )
    belly = _ellipse(
        canvas, centre, (half_width, (top - bottom) / 2), rng.normal(-0.1, 0.08), rng.uniform(-0.5, 0)
    )
    _embed_in_fat(canvas, belly, rng.uniform(4, 20))


def _move_teres_major(canvas: SectionCanvas) -> None:
    """Teres major drops away from teres minor, and lies behind the lower edge of subscapularis."""
    rng = canvas.rng
    minor = canvas.points_mm[canvas.muscles[Muscle.TERES_MINOR]]
    below = canvas.superior_mm < minor[:, 1].mean()
    radii = (rng.uniform(13, 24), rng.uniform(20, 34))
    centre = np.array(
        [minor[:, 0].mean() + rng.normal(5, 5), minor[:, 1].min() - radii[1] - rng.uniform(-3, 10)]
    )
    beside = canvas.distance_mm(canvas.muscles[Muscle.TERES_MINOR]) < rng.uniform(6, 16)
    canvas.paint(below & beside & (canvas.anterior_mm > minor[:, 0].min() + 3) & ~canvas.cuff, canvas.fat_hu)
    _embed_in_fat(canvas, _ellipse(canvas, centre, radii, rng.normal(-0.3, 0.3)), rng.uniform(3, 12))


def _lay_clavicle(canvas: SectionCanvas) -> None:
    rng = canvas.rng
    fossa = canvas.points_mm[canvas.muscles[Muscle.SUPRASPINATUS]]
    radii, tilt = (rng.uniform(18, 50), rng.uniform(4, 7.5)), rng.normal(-0.12, 0.15)
    forward = radii[0] - rng.uniform(0, 18)
    height = fossa[:, 1].max() + radii[1] + rng.uniform(0, 6) + tilt * forward
    centre = np.array([fossa[:, 0].mean() + forward, height])
    bone = _ellipse(canvas, centre, radii, tilt) & _beyond_fat_plane(canvas, 1.2)
    marrow = canvas.distance_mm(~bone) > rng.uniform(2, 6)
    canvas.paint(bone, np.where(marrow, rng.uniform(50, 300), rng.uniform(500, 1100)).astype(np.float32))
    canvas.bone |= bone
