"""The scapular frame, from points whose place on the scapula a network has told."""

import numpy as np
from scipy.spatial.transform import Rotation
from torch import Tensor

from pipelines.ct.channels import windows
from pipelines.ct.sampling import Grid, Scan
from pipelines.findings import Frame, Points, Side
from pipelines.networks.store import Model

ROUNDS = 6
CONVERGED_MM, CONVERGED_DEG = 0.4, 0.7
NOTCH_REACH_MM = 20.0


def fit_frame(points_mm: Points, coordinates_mm: Points, weights: Points, side: Side) -> Frame:
    """The rigid frame that best gives the patient's points their (lateral, anterior, superior) coordinates.

    The whole bone sets the directions. Scapulae differ in size, so only the bone near it sets the notch.
    """
    mirror = np.array([1 if side == "R" else -1, 1, 1])
    points, coordinates = (
        values - np.average(values, axis=0, weights=weights) for values in (points_mm, coordinates_mm)
    )
    axes = Rotation.align_vectors(coordinates, points * mirror, weights)[0].as_matrix() * mirror
    near = weights * (np.exp(-(coordinates_mm**2).sum(axis=1) / (2 * NOTCH_REACH_MM**2)) + 1e-6)
    return Frame(np.average(points_mm - coordinates_mm @ axes, axis=0, weights=near), *axes)


def align(scan: Scan, frame: Frame, aligner: Model) -> Frame | None:
    """Correct a rough frame until it stays put. None if it never does."""
    for _ in range(ROUNDS):
        previous, frame = frame, _align_once(scan, frame, aligner)
        along_mm, degrees = frame_difference(previous, frame)
        if along_mm < CONVERGED_MM and degrees < CONVERGED_DEG:
            return frame
    return None


def _align_once(scan: Scan, frame: Frame, aligner: Model) -> Frame:
    grid = Grid.of(aligner.settings["grid"])
    logits = aligner(windows(scan.on_grid(grid, frame)[None]))[0]
    found_mm, variance = (each.cpu().double().numpy() for each in heat_moments(logits, grid.coarser(2)))
    anchors_mm = np.array(aligner.settings["anchors_mm"])
    return fit_frame(frame.to_patient(found_mm), anchors_mm, variance**-2, frame.side)


def heat_moments(logits: Tensor, grid: Grid) -> tuple[Tensor, Tensor]:
    """The mean position of each heatmap, and its variance."""
    points = grid.points().reshape(-1, 3).to(logits.device)
    heat = logits.flatten(-3).softmax(dim=-1)
    mean = heat @ points
    return mean, heat @ points.square().sum(dim=1) - mean.square().sum(dim=-1)


def frame_difference(first: Frame, second: Frame) -> tuple[float, float]:
    """How far apart two sections lie: millimetres along the first one's axis, and degrees in direction."""
    along_mm = abs(float(first.from_patient(second.notch_mm)[0]))
    return along_mm, float(np.degrees(np.arccos(np.clip(first.lateral @ second.lateral, -1, 1))))
