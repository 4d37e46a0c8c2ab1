"""What the training of the 3D networks shares."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from training.ct.bodies import Body, read_bodies
from training.ct.cases import Shoulder
from training.ct.posing import with_lowered_arms


def unet_settings(inputs: int, outputs: int, **others: int) -> dict[str, Any]:
    layers = {"widths": [16, 32, 48, 64], "convolutions": [1, 1, 2, 2]}
    return {"dimensions": 3, "inputs": inputs, "outputs": outputs, **layers, **others}


def training_bodies(
    shoulders: Sequence[Shoulder], images: Path, voxel_mm: float, seed: int, posed_copies: int
) -> list[Body]:
    """Each CT as it was scanned, and copies of it with the arms lowered."""
    bodies = read_bodies(shoulders, images, voxel_mm)
    return bodies + with_lowered_arms(bodies, posed_copies, np.random.default_rng(seed))
