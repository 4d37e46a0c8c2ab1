"""Scapulae and humeri taken from the CTs and the atlas, as (lateral, anterior, superior) millimetres."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from pipelines.ct.sampling import Grid, Scan, in_patient
from pipelines.findings import Frame, Mask, Points
from pipelines.images import Volume
from training.ct.cases import HUMERUS, SCAPULA
from training.fields import Floats, signed_depth
from training.radiograph.bones import BoneCloud, fill

HEAD_RADIUS_MM = 24.0
# A voxel of each grid is a millimetre, which the code relies on.
_SCAPULA = Grid((-135, -60, -150), (210, 125, 220), 1.0)
_HUMERUS = Grid((-34, -34, -230), (74, 68, 262), 1.0)
_CLAVICLE = Grid((-75, -5, 18), (110, 150, 38), 1.0)
_RIMS = [f"glenoid_{rim}_mm" for rim in ("inferior", "superior", "anterior", "posterior")]

# Model-labelled, in the atlas's own scapular frame.
_ATLAS_RIMS = np.array([[20.0, 14.0, -22.0], [17.2, 16.5, 13.0], [16.2, 25.0, -6.0], [15.2, 1.0, -6.0]])
_ATLAS_ACROMION = np.array([39.8, 3.3, 26.3])
_ATLAS_HEAD, _ATLAS_HEAD_RADIUS = np.array([37.0, 11.7, -3.6]), 21.3
_ATLAS_SHAFT_OFFSET = np.array([11.5, 4.0, 0.0])
_ATLAS_SHAFT, _ATLAS_TUBEROSITY = np.array([0.02, 0.02, -1.0]), np.array([0.95, -0.3, 0.0])


@dataclass(frozen=True, eq=False)
class Scapula:
    """The glenoid's centre is the origin and its face looks along the first axis.

    `plate` is 1 in the subchondral bone. `poles_mm` are the inferior and superior rim.
    """

    bone: BoneCloud
    plate: Floats
    poles_mm: Points
    acromion_mm: Points

    @cached_property
    def acromion(self) -> NDArray[np.intp]:
        """The indices of its points."""
        points = self.bone.points_mm
        near = np.linalg.norm(points - self.acromion_mm, axis=1) < 30
        return np.flatnonzero(near & (points[:, 0] > 6) & (points[:, 1] < self.coracoid_mm[1] - 12))

    @cached_property
    def coracoid_mm(self) -> Points:
        """About its tip: the most anterior bone that is near the joint."""
        points = self.bone.points_mm[self.bone.points_mm[:, 0] > -25]
        return points[points[:, 1] > points[:, 1].max() - 6].mean(axis=0)


@dataclass(frozen=True, eq=False)
class Segmented:
    """A CT and its bone labels."""

    volume: Volume
    labels: NDArray[np.uint8]

    def sample(self, label: int, frame: Frame, grid: Grid, scale: float = 1.0) -> tuple[Mask, Floats]:
        """One bone's mask and the HU on a grid; HU is NaN beyond the scan."""
        points = in_patient(frame, grid.points() * scale)
        around = points.reshape(-1, 3)[::97].numpy()
        mask = replace(self.volume, hu=(self.labels == label).astype(np.int16))
        share, hu = (Scan.of(volume, around).sample(points).numpy() for volume in (mask, self.volume))
        return share > 0.45, hu


class AtlasBones:
    def __init__(self, folder: Path) -> None:
        label = json.loads((folder / "landmarks.json").read_bytes())
        keys = ("spinoglenoid_notch", "lateral", "anterior", "superior")
        self._folder, self._frame = folder, Frame(*(np.array(label[key]) for key in keys))
        frame = _humeral_frame(_ATLAS_HEAD, _ATLAS_SHAFT, _ATLAS_TUBEROSITY, 1)
        surface = frame.from_patient(self._surface("humerus")) * HEAD_RADIUS_MM / _ATLAS_HEAD_RADIUS
        self.humerus_depth = _solid(surface, _HUMERUS)

    def _surface(self, bone: str) -> Points:
        import trimesh

        mesh = trimesh.load(self._folder / f"{bone}.ply")
        return self._frame.from_patient(trimesh.sample.sample_surface(mesh, 600_000, seed=0)[0])

    def scapula(self) -> Scapula:
        depth = _solid(self._surface("scapula"), _SCAPULA)
        bone = fill(depth, 650 - 90 * depth.clip(0, 5), _SCAPULA)
        return _facing_glenoid(bone, _ATLAS_RIMS, _ATLAS_ACROMION)

    def humerus(self) -> BoneCloud:
        return fill(self.humerus_depth, _marrow_hu(), _HUMERUS)

    def clavicle(self) -> BoneCloud:
        """Its lateral end is the origin."""
        depth = _solid(self._surface("clavicle"), _CLAVICLE)
        bone = fill(depth, np.full_like(depth, 200), _CLAVICLE)
        lateral = bone.points_mm[:, 0]
        return bone.moved(bone.points_mm - bone.points_mm[lateral > lateral.max() - 2].mean(axis=0))


def cut_scapula(ct: Segmented, frame: Frame, landmarks: Mapping[str, Points]) -> Scapula:
    mask, hu = ct.sample(SCAPULA, frame, _SCAPULA)
    # Thick slices leave steps. Smoothing them away would also erase the thin blade, so it fades medially.
    near_joint = np.clip((_SCAPULA.points()[..., 0].numpy() + 25) / 25, 0, 1)
    depth = signed_depth(mask, 0.6)
    depth += near_joint * (ndimage.gaussian_filter(depth, 0.3 + 0.33 * ct.volume.slice_mm) + 0.15 - depth)
    rims = frame.from_patient(np.array([landmarks[key] for key in _RIMS]))
    rims[0, 2] -= 0.8  # On a radiograph the inferior corner is the rim's outer edge, not its crest.
    acromion = frame.from_patient(landmarks["acromion_lateral_mm"])
    return _facing_glenoid(fill(depth, np.nan_to_num(hu, nan=300), _SCAPULA), rims, acromion)


def cut_humerus(ct: Segmented, frame: Frame, landmarks: Mapping[str, Points], atlas: AtlasBones) -> BoneCloud:
    """The head scaled to `HEAD_RADIUS_MM` round the origin, shaft down and tuberosity lateral.

    Wherever the scan ends, the bone passes smoothly into the atlas's.
    """
    keys = ("head_centre_mm", "shaft_direction", "tuberosity_direction")
    centre, shaft, tuberosity = (landmarks[key] for key in keys)
    humeral = _humeral_frame(centre, shaft, tuberosity, np.linalg.det(frame.axes))
    mask, hu = ct.sample(HUMERUS, humeral, _HUMERUS, float(landmarks["head_radius_mm"]) / HEAD_RADIUS_MM)
    height = _HUMERUS.points()[..., 2].numpy()
    length = min(float(landmarks["humerus_length_mm"]) - 30, 65)
    own = np.clip(ndimage.distance_transform_edt(np.isfinite(hu)) / 5 - 0.4, 0, 1)
    own = (own * np.clip((height + length) / 25, 0, 1)).astype(np.float32)
    depth = signed_depth(mask, 0.9 + 0.3 * ct.volume.slice_mm)
    hu = own * np.nan_to_num(hu) + (1 - own) * _marrow_hu()
    offset = humeral.from_patient(landmarks["shaft_point_mm"]) - _ATLAS_SHAFT_OFFSET
    aligned = ndimage.shift(atlas.humerus_depth, offset * [1, 1, 0], order=1, mode="nearest")
    aligned += (atlas.humerus_depth - aligned) * np.clip(height / 30 + 1.4, 0, 1)
    return fill(own * depth + (1 - own) * aligned, hu, _HUMERUS)


def _humeral_frame(centre: Points, shaft: Points, tuberosity: Points, handedness: float) -> Frame:
    superior = -shaft / np.linalg.norm(shaft)
    anterior = np.cross(superior, tuberosity)
    anterior /= np.linalg.norm(anterior)
    return Frame(centre, np.cross(anterior, superior), anterior * np.sign(handedness), superior)


def _marrow_hu() -> Floats:
    return np.interp(_HUMERUS.points()[..., 2].numpy(), [-45, -10, 10], [40, 130, 230]).astype(np.float32)


def _solid(surface_mm: Points, grid: Grid) -> Floats:
    indices = np.clip(np.rint(surface_mm - grid.first_mm).astype(int), 1, np.array(grid.shape) - 2)
    mask = np.zeros(grid.shape, bool)
    mask[tuple(indices.T)] = True
    return signed_depth(ndimage.binary_fill_holes(mask), 0.9) - 0.4


def _facing_glenoid(bone: BoneCloud, rims: Points, acromion: Points) -> Scapula:
    inferior, superior, front, back = rims
    lateral = np.cross(front - back, superior - inferior)
    lateral /= np.linalg.norm(lateral)
    anterior = np.cross([0, 0, 1], lateral)
    anterior /= np.linalg.norm(anterior)
    frame = Frame((inferior + superior) / 2, lateral, anterior, np.cross(lateral, anterior))
    bone, poles = bone.moved(frame.from_patient(bone.points_mm.astype(float))), frame.from_patient(rims[:2])
    return Scapula(bone, _plate(bone, poles), poles, frame.from_patient(acromion))


def _plate(bone: BoneCloud, poles: Points) -> Floats:
    x, y, z = bone.points_mm.T
    reach = np.hypot((y - z * poles[1, 1] / poles[1, 2]) / 0.75, z) / poles[1, 2]
    behind_face = np.flatnonzero((reach < 1.05) & (np.abs(x + 3) < 7))
    cells = tuple(np.rint(bone.points_mm[behind_face, 1:] + 40).astype(int).T)
    face = np.full((80, 80), -10.0)
    np.maximum.at(face, cells, x[behind_face])
    plate = np.zeros_like(x)
    under = (face[cells] - x[behind_face]) / 2.0
    plate[behind_face] = np.exp(-(under**4)) * np.clip(3.2 - 3 * reach[behind_face], 0, 1)
    return plate
