"""Scans the phantom as a clinic would: one shoulder, a small field and thin slices."""

from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage

from pipelines.ct.composition import classify_tissues, largest_island, tissue_ratios
from pipelines.ct.sampling import Scan, frame_affine
from pipelines.ct.section import cut_section
from pipelines.findings import Frame, Muscle, Ratios, Thresholds
from pipelines.images import NO_DATA, Volume
from training.demo.mean_shoulder import GRID, MeanShoulder, Tissue
from training.demo.phantom import blurred_noise, bone_hu, bone_share
from training.fields import Floats

PIXEL_MM, SLICE_MM = 0.8, 1.25
_SLICES, _PIXELS = 160, 256
_CENTRE_LAS_MM = np.array([-8.0, 14.0, -38.0])
_NOISE_HU = 13.0


def scan_phantom(shoulder: MeanShoulder, soft_hu: Floats, frame: Frame) -> Volume:
    """Without noise, and without data outside the round field."""
    hu, near = soft_hu.copy(), shoulder.bone_depth_mm > -1
    depth_mm = shoulder.bone_depth_mm[near]
    hu[near] += bone_share(depth_mm, 1) * (bone_hu(depth_mm, shoulder.bone_hu[near], 1) - hu[near])
    phantom = Scan(torch.from_numpy(hu), frame_affine(frame) @ GRID.to_mm)

    shape = np.array([_SLICES, _PIXELS, _PIXELS])
    to_patient = np.diag([SLICE_MM, PIXEL_MM, PIXEL_MM, 1.0])[[2, 1, 0, 3]]
    to_patient[:3, 3] = np.rint(frame.to_patient(_CENTRE_LAS_MM) - to_patient[:3, :3] @ (shape - 1) / 2)
    first = Scan(torch.empty(1, _PIXELS, _PIXELS), to_patient).points()[0]
    slices = [phantom.sample(first + torch.tensor([0, 0, index * SLICE_MM])) for index in range(_SLICES)]
    values = ndimage.gaussian_filter(torch.stack(slices).numpy(), (0, 0.5, 0.5))
    across = np.linspace(-1, 1, _PIXELS)
    values[:, np.hypot(across, across[:, None]) > 1] = NO_DATA
    return Volume("", np.rint(values).astype(np.int16), to_patient, SLICE_MM)


def with_noise(volume: Volume, rng: np.random.Generator) -> Volume:
    noise = np.rint(_NOISE_HU * blurred_noise(volume.hu.shape, (0, 0.6, 0.6), rng)).astype(np.int16)
    return replace(volume, hu=volume.hu + noise * (volume.hu != NO_DATA))


def true_ratios(shoulder: MeanShoulder, volume: Volume, frame: Frame) -> dict[Muscle, Ratios]:
    """The method's ratios within the space that each muscle filled when healthy, clear of the bone's blur."""
    thresholds = Thresholds()
    section = cut_section(volume, frame)
    bone = ndimage.binary_dilation(ndimage.binary_fill_holes(section.hu > thresholds.bone_above_hu))
    ratios = {}
    for muscle in Muscle:
        inside = np.where(shoulder.tissues == Tissue[muscle.name], np.int16(1), np.int16(-1))
        space = Volume("", inside, frame_affine(frame) @ GRID.to_mm, GRID.voxel_mm)
        outline = largest_island((cut_section(space, frame).hu > 0) & ~bone)
        ratios[muscle] = tissue_ratios(classify_tissues(section, outline, thresholds))
    return ratios
