"""The BodyParts3D meshes of a right shoulder, in their scapular frame."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trimesh

from pipelines.findings import Frame, Points
from training.anatomy.warp import Surface, Warp

_POINTS_PER_MM2 = 8
# The atlas's chest wall leaves no room for a subscapularis of normal thickness.
_CHEST_SHIFT_MM = (-3, 11, 0)


@dataclass(frozen=True, eq=False)
class Atlas:
    frame: Frame
    meshes: dict[str, trimesh.Trimesh]

    @staticmethod
    def read(folder: Path) -> "Atlas":
        marks = json.loads((folder / "landmarks.json").read_bytes())
        keys = ("spinoglenoid_notch", "lateral", "anterior", "superior")
        frame = Frame(*(np.array(marks[key]) for key in keys))
        meshes = {path.stem: trimesh.load_mesh(path) for path in sorted(folder.glob("*.ply"))}
        for mesh in meshes.values():
            mesh.vertices = frame.from_patient(mesh.vertices)
        return Atlas(frame, meshes)

    def surface(self, name: str, count: int) -> Surface:
        points, faces = trimesh.sample.sample_surface(self.meshes[name], count, seed=0)
        return Surface(points, self.meshes[name].face_normals[faces])

    def points(self, word: str) -> Points:
        """Dense points on every mesh that has `word` in its name."""
        counts = {
            name: int(mesh.area * _POINTS_PER_MM2) for name, mesh in self.meshes.items() if word in name
        }
        return np.concatenate([self.surface(name, count).points_mm for name, count in counts.items()])

    def warped(self, warp: Warp) -> "Atlas":
        meshes = {
            name: trimesh.Trimesh(warp(mesh.vertices), mesh.faces) for name, mesh in self.meshes.items()
        }
        for name, mesh in meshes.items():
            if "_rib" in name or "serratus" in name:
                mesh.apply_translation(_CHEST_SHIFT_MM)
        return Atlas(self.frame, meshes)
