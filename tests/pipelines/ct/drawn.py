"""Anatomy drawn from simple shapes, for the rules that need no network."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from pipelines.ct.anatomy import Anatomy
from pipelines.ct.sampling import Grid
from pipelines.findings import STRUCTURES, Frame, Plane

GRID = Grid((-41.0, -49.0, -81.0), (76, 64, 76), 2.0)
POINTS_MM = GRID.points().numpy()
HEAD_MM = np.array([43, 9, -2.0])


def ball(points_mm, centre_mm, radius_mm):
    return np.linalg.norm(points_mm - np.asarray(centre_mm, np.float32), axis=-1) < radius_mm


def rod(points_mm, start_mm, direction, radius_mm):
    """From a point on, without end."""
    along = ((points_mm - start_mm) @ direction).clip(min=0)
    return np.linalg.norm(points_mm - start_mm - along[..., None] * direction, axis=-1) < radius_mm


def section(hu):
    return Plane(hu.astype(np.float32), 0.4, np.zeros(3), *np.eye(3)[:2])


def painted(volume, where, hu):
    return replace(volume, hu=np.where(where, hu, volume.hu).astype(np.int16))


def anatomy(hu, upward_deg=0.0, **masks):
    """`upward_deg` turns the scapula's lateral axis towards the patient's head."""
    masks = {name: masks.get(name, np.zeros(GRID.shape, bool)) & ~np.isnan(hu) for name in STRUCTURES}
    frame = Frame(np.zeros(3), *Rotation.from_euler("y", upward_deg, degrees=True).as_matrix())
    shares = {name: mask.astype(np.float32) for name, mask in masks.items()}
    return Anatomy(frame, GRID, hu.astype(np.float32), shares, masks)
