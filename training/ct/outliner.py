"""Training of the network that draws the premorbid outlines."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation
from torch import Tensor, nn

from pipelines.ct.outlines import BONE, Image, outliner_input
from pipelines.ct.sampling import Scan, in_patient
from pipelines.ct.section import section_pixels, section_points
from pipelines.findings import Mask, Muscle, Thresholds
from pipelines.networks.unet import build_unet
from training.ct.cases import Shoulder
from training.ct.disease import degenerate
from training.ct.fluids import add_fluids
from training.ct.losses import segmentation_loss
from training.ct.neighbours import lower_arm
from training.ct.painting import SectionCanvas, outline_mask
from training.fields import smooth_noise
from training.loop import Batch
from training.recipes.settings import OutlinerRecipe
from training.recipes.task import Task
from training.sets.cases import Case
from training.sets.sections import scan_near

PIXEL_MM = 1.0
SHAPE = tuple(section_points(PIXEL_MM).shape[:2])
SETTINGS = {
    "pixel_mm": PIXEL_MM,
    "unet": {
        "dimensions": 2,
        "inputs": 5,
        "outputs": BONE + 1,
        "widths": [16, 32, 48, 64, 96],
        "convolutions": [1, 2, 2, 2, 2],
    },
}
_MOST_CUTS = 6000
# Simulated atrophy makes outlines a little too wide. Lowering the background's logit in training offsets it.
BACKGROUND_OFFSET = 1.0

_ROWS, _COLUMNS = np.indices(SHAPE, np.float32, sparse=True)


@dataclass(frozen=True, eq=False)
class Cut:
    """A section close to the labelled one, with the labels carried over."""

    hu: Image
    muscles: dict[Muscle, Mask]
    bone: Mask


class OutlinerTask(Task):
    model, own_settings = "ct_outliner", SETTINGS
    recipe: OutlinerRecipe

    def learns_from(self, case: Case) -> bool:
        return bool(case.outlined)

    def read(self, case: Case) -> list[Cut]:
        scan, shoulders = scan_near(case.read_volume(), case.frame), case.outlined
        count = max(1, min(self.recipe.cuts, _MOST_CUTS // len(self.cases)) // len(shoulders))
        return [cut_near(scan, shoulder, self.rng) for shoulder in shoulders * count]

    def network(self) -> nn.Module:
        network = build_unet(self.settings)
        if self.start:
            network.down[: self.recipe.frozen_levels].requires_grad_(False)
        return network.to(memory_format=torch.channels_last)

    def sample(self, cut: Cut, rng: np.random.Generator) -> Batch:
        muscles = {muscle: mask.copy() for muscle, mask in cut.muscles.items()}
        canvas = SectionCanvas(cut.hu.copy(), muscles, cut.bone.copy(), PIXEL_MM, rng)
        if rng.random() < self.recipe.lowered_share:
            lower_arm(canvas)
        degenerate(canvas)
        add_fluids(canvas)
        classes = canvas.bone * np.int16(BONE)
        for index, muscle in enumerate(Muscle, 1):
            if muscle in muscles:
                classes[muscles[muscle]] = index
            else:
                classes[(classes == 0) & _may_hold(muscle)] = -1
        columns, rows = _warp(rng)
        hu = cv2.remap(canvas.hu, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        classes = cv2.remap(classes, columns, rows, cv2.INTER_NEAREST, borderMode=cv2.BORDER_CONSTANT)
        [image] = outliner_input(torch.from_numpy(_rescan(hu, rng))[None], PIXEL_MM)
        patch_px = (self.recipe.patch_height_mm, self.recipe.patch_width_mm)
        top, left = rng.integers(np.subtract(SHAPE, patch_px), endpoint=True)
        patch = np.s_[..., top : top + patch_px[0], left : left + patch_px[1]]
        return {"image": image[patch], "classes": torch.from_numpy(classes[patch]).long()}

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        logits = network(batch["image"])
        offsets = logits.new_tensor([BACKGROUND_OFFSET] + [0] * BONE)[:, None, None]
        return segmentation_loss(logits - offsets, batch["classes"])


def cut_near(scan: Scan, shoulder: Shoulder, rng: np.random.Generator) -> Cut:
    tilt = Rotation.from_rotvec(rng.normal(0, [0, 1.8, 2.5]), degrees=True).as_matrix()
    points = section_points(PIXEL_MM) @ torch.tensor(tilt).float() + torch.tensor([rng.normal(0, 1.3), 0, 0])
    slab = torch.linspace(-1, 1, 3)[:, None, None, None] * torch.tensor([0, 0, rng.choice([0, 0, 1.0, 1.6])])
    hu = scan.sample(in_patient(shoulder.frame, points) + slab.float()).mean(dim=0).numpy()
    muscles = {muscle: outline_mask(line, PIXEL_MM) for muscle, line in shoulder.outlines_mm.items()}
    cuff = np.any(list(muscles.values()), axis=0)
    dense = cv2.GaussianBlur(hu, (0, 0), 0.5) > Thresholds().bone_above_hu
    bone = ndimage.binary_fill_holes(dense & ~ndimage.binary_erosion(cuff, iterations=3))
    # Off the labelled section the bone is a little thinner or thicker, and the muscles follow it.
    gap = ndimage.binary_closing(cuff | bone, iterations=2) & ndimage.binary_dilation(bone, iterations=3)
    for muscle, mask in muscles.items():
        muscles[muscle] = (mask | ndimage.binary_dilation(mask) & gap & ~cuff & (hu < 110)) & ~bone
    return Cut(hu, muscles, bone)


def _may_hold(muscle: Muscle) -> Mask:
    """Where a muscle that has no label might lie."""
    _, anterior, superior = section_points(PIXEL_MM).numpy().transpose(2, 0, 1)
    if muscle == Muscle.SUPRASPINATUS:
        return superior > -2
    return (superior < 20) & (anterior > -5 if muscle == Muscle.SUBSCAPULARIS else anterior < 12)


def _warp(rng: np.random.Generator) -> tuple[Image, Image]:
    """The column and the row from which each pixel is taken."""
    centre = section_pixels(np.array([5.0, -15.0]), PIXEL_MM)
    turn = rng.normal(0, 0.08)
    linear = np.array([[1, rng.normal(turn, 0.04)], [rng.normal(-turn, 0.1), 1]])
    linear *= np.exp(rng.normal(-0.02, 0.07) + rng.normal(0, 0.06, 2))
    shift, bend = centre - centre @ linear + rng.normal(0, 2, 2), rng.uniform(0.5, 3)
    columns, rows = (
        across * _COLUMNS
        + offset
        + down * _ROWS
        + bend * smooth_noise(rng, SHAPE, 35)
        + 0.6 * smooth_noise(rng, SHAPE, 12)
        for across, down, offset in np.c_[linear.T, shift].tolist()
    )
    return columns, rows


def _rescan(hu: Image, rng: np.random.Generator) -> Image:
    """Another scanner, kernel, dose and slice thickness, and now and then a field that ends early."""
    blurred = cv2.GaussianBlur(hu, (0, 0), rng.uniform(0.6, 1.3))
    hu = hu + rng.uniform(-0.9, 1.2) * (hu - blurred)
    hu = hu * rng.uniform(0.88, 1.15) + rng.normal(0, 7)
    hu += min(50, rng.exponential(10)) * smooth_noise(rng, hu.shape, rng.uniform(1, 2.2))
    hu += rng.uniform(0, 8) * smooth_noise(rng, hu.shape, 25)
    if rng.random() < 0.1:
        hu += _streaks(rng)
    if rng.random() < 0.3:
        thick = cv2.resize(
            hu, (hu.shape[1], round(len(hu) / rng.uniform(2, 4.5))), interpolation=cv2.INTER_AREA
        )
        hu = cv2.resize(thick, hu.shape[::-1], interpolation=cv2.INTER_LINEAR)
    if rng.random() < 0.3:
        angle = rng.uniform(0, 2 * np.pi)
        rows, columns = _ROWS - 0.47 * SHAPE[0], _COLUMNS - 0.47 * SHAPE[1]
        hu[rows * np.cos(angle) / 1.4 + columns * np.sin(angle) > rng.uniform(22, 55)] = np.nan
    return hu


def _streaks(rng: np.random.Generator) -> Image:
    """Bright and dark streaks in the few slices that hold metal or a vein full of contrast."""
    level = _ROWS - rng.uniform(30, 110) + rng.normal(0, 0.2) * (_COLUMNS - SHAPE[1] / 2)
    slices = np.exp(-((level / rng.uniform(2, 10)) ** 2))
    return rng.uniform(15, 70) * slices * smooth_noise(rng, SHAPE, rng.uniform(3, 8))
