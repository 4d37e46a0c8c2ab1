"""Fitting the landmark network, on crops round one joint."""

from collections.abc import Mapping
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pipelines.findings import Points
from pipelines.radiograph.crops import Picture, apply, inverse, similarity
from pipelines.radiograph.geometry import INFERIOR, SUPERIOR, TUBEROSITY
from pipelines.radiograph.landmarks import (
    ANGLE_UNIT_DEG,
    EXTRA_SIGNS,
    SIGNS,
    VIEWS,
    cell_positions,
    crop_to_joint,
    fit_joint,
    peaks,
    split_scores,
)
from pipelines.radiograph.network import MapNetwork
from pipelines.radiograph.networks import LANDMARKS
from training.loop import Batch
from training.radiograph.composites import with_chest_overlay, with_fracture
from training.radiograph.examples import Example, ExampleSource, placed
from training.radiograph.exposure import box, collimate, mark, process
from training.radiograph.implants import with_implant
from training.radiograph.tasks import OnLandmarks, OnProjections, as_sample, known_mean, one_hot, sign_loss
from training.sets.cases import Case

SIZE, STRIDE = 160, 4
SETTINGS = {
    "network": {
        "maps": 4,
        "scores": len(VIEWS) + len(SIGNS) + 1,
        "stride": STRIDE,
        "extra_maps": 2,
        "extra_scores": len(EXTRA_SIGNS) + 2,  # The last is unused, but the shipped weights have it.
    },
    "size": SIZE,
    "width_radii": 4.8,
}
SHARES = {
    "ap": 46,
    "real ap": 24,
    "steep": 4,
    "abducted": 4.5,
    "real abducted": 3,
    "fracture": 7,
    "real altered": 2,
    "dislocated": 2,
    "child": 2,
    "prosthesis": 1,
    "real prosthesis": 2,
    "y": 2.5,
    "real y": 0.4,
    "axillary": 2.5,
    "real axillary": 0.5,
    "real negative": 4,
}
_HEATMAP_SIGMA_CELLS = 0.7
_PIXELS = np.dstack(np.meshgrid(*[np.arange(SIZE, dtype=np.float32)] * 2))


class TunedLandmarksTask(OnLandmarks):
    """Only the layers that draw the heatmaps learn. A hospital's clean AP views would make the others forget
    prostheses, dislocations and oblique views."""

    tuned = ("narrow.", "merge.", "maps.")

    def read(self, case: Case) -> list[Example]:
        picture, labels = self.as_served(case)
        mean = np.mean(labels, axis=0)
        mirrored = bool(np.linalg.det(mean[[SUPERIOR, TUBEROSITY]] - mean[INFERIOR]) < 0)
        to_picture = fit_joint(mean, similarity(mirrored=mirrored))
        example = replace(placed(picture.clip(0, 1), to_picture, "ap"), located=True)
        return [replace(example, landmarks=apply(inverse(to_picture), points)) for points in labels]

    def sample(self, example: Example, rng: np.random.Generator) -> Batch:
        return sample(example, rng)

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        assert isinstance(network, MapNetwork)
        # Batch normalisation keeps the shipped statistics, which come from far more images.
        maps = network.eval().decode(network.encode(batch["image"]))
        with torch.autocast(maps.device.type, enabled=False):
            return point_losses(maps, batch)


def draw(source: ExampleSource, shares: Mapping[str, float], rng: np.random.Generator) -> Example:
    """Real and synthetic shoulders get the same implants and fractures, so that neither look means one."""
    example = source.draw(shares, rng)
    is_real, arm_is_known = example.extent is not None, example.located and np.isfinite(example.abduction_deg)
    if not is_real and rng.random() < 0.35:
        example = with_chest_overlay(example, source.draw({"real ap": 1}, rng), rng)
    if is_real and arm_is_known and rng.random() < 0.1:
        example = with_fracture(example, rng)
    if arm_is_known and rng.random() < 0.2:
        example = with_implant(example, rng)
    return example


def sample(example: Example, rng: np.random.Generator) -> Batch:
    place = similarity(rng.normal(0, 0.16, 2), np.exp(rng.normal(0, 0.1)), rng.normal(0, 10))
    place[:2, :2] += rng.normal(0, 0.025, (2, 2))
    if not example.located:
        reach = 1.3 if example.view == "other" else 0.3
        turn = rng.normal(0, 90 if example.view in ("axillary", "other") else 12)
        shift, scale = rng.normal(0, reach, 2), np.exp(rng.normal(0, reach / 3))
        place = similarity(shift, scale, turn, rng.random() < 0.5) @ place
    elif example.signs.get("abducted") and rng.random() < 0.15:
        # A raised arm looks as if it hung once the picture lies on its side.
        place = place @ similarity(degrees=rng.normal(-90, 12))
        example = Example(example.draw, "other", extent=example.extent)
    elif rng.random() < 0.04:
        # A joint that the finder has missed, or taken the wrong way round, is not to be measured.
        turn = rng.choice([0, 110, 180, -110])
        place = place @ similarity(degrees=turn, mirrored=turn == 0 or rng.random() < 0.5)
        if rng.random() < 0.5:
            place = similarity(rng.uniform([-9, -4], [-4, 7]), 1, rng.normal(0, 40), rng.random() < 0.5)
        example = Example(example.draw, "other", extent=example.extent)
    to_joint = place @ crop_to_joint(SETTINGS)
    from_joint = inverse(to_joint)
    picture = example.draw(to_joint, SIZE)
    points = apply(from_joint, np.concatenate([example.landmarks, example.gap]))
    if example.extent is not None and example.located:
        picture, points = _distort(picture, points, rng)
    picture = process(picture, rng, blur_px=1.3 if example.extent is None else 0.6)
    if rng.random() < 0.4:
        picture = mark(picture, rng)
    if rng.random() < 0.4:
        field = apply(from_joint @ similarity(degrees=rng.normal(0, 10)), _field(rng))
        picture = collimate(picture, field, rng)
        example = _with_cut_off(example, points[:4], field)
    return as_sample(
        picture,
        points=points / STRIDE,
        weights=[*example.weights, example.gap_weight, example.gap_weight],
        view=one_hot(example.view, VIEWS),
        signs=[example.signs.get(sign, np.nan) for sign in SIGNS],
        obliquity=[example.obliquity_deg / ANGLE_UNIT_DEG],
        extra_signs=[example.signs.get(sign, np.nan) for sign in EXTRA_SIGNS],
        tube=[example.pitch_deg / ANGLE_UNIT_DEG],
    )


def _field(rng: np.random.Generator) -> Points:
    margins = np.array([1.3, 1.5, 1.3, 1.2]) + rng.uniform(0, 2.2, 4)
    if rng.random() < 0.15:
        margins[rng.integers(4)] = rng.uniform(0.3, 1.2)
    return box(*(margins * [-1, -1, 1, 1]))


def _with_cut_off(example: Example, points: Points, field: Points) -> Example:
    """Within a few pixels of the field's edge it is left open whether a landmark is cut off."""
    outline = field.astype(np.float32)
    margins = [
        cv2.pointPolygonTest(outline, point.tolist(), True) for point in points if np.isfinite(point[0])
    ]
    if len(margins) == len(points) and min(margins) > 3:
        return example
    signs = {sign: value for sign, value in example.signs.items() if sign != "cut_off"}
    return replace(example, signs=signs | ({"cut_off": True} if min(margins, default=0) < -1 else {}))


def _distort(picture: Picture, points: Points, rng: np.random.Generator) -> tuple[Picture, Points]:
    """A smooth warp, so that the few real shoulders cannot be learnt by heart."""
    coarse = rng.normal(0, 2.6, (5, 5, 2)).astype(np.float32)
    shift = cv2.resize(coarse, (SIZE, SIZE), interpolation=cv2.INTER_CUBIC)
    moved = points
    for _ in range(4):
        columns, rows = np.fmax(np.rint(moved), 0).clip(max=SIZE - 1).astype(int).T
        moved = points - shift[rows, columns]
    return cv2.remap(picture, _PIXELS + shift, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE), moved


def _losses(network: nn.Module, batch: Batch) -> dict[str, Tensor]:
    maps, scores = network(batch["image"])
    with torch.autocast(maps.device.type, enabled=False):
        views, signs, obliquity, extra_signs, tube = split_scores(scores)
        return point_losses(maps, batch) | {
            "view": 0.5 * functional.cross_entropy(views, batch["view"]),
            "signs": 2 * sign_loss(signs, batch["signs"]),
            "obliquity": 0.7 * known_mean(functional.l1_loss, obliquity, batch["obliquity"]),
            "extra_signs": 3 * sign_loss(extra_signs, batch["extra_signs"]),
            "tube": 0.6 * known_mean(functional.l1_loss, tube, batch["tube"]),
        }


def point_losses(maps: Tensor, batch: Batch) -> dict[str, Tensor]:
    """Of the heatmaps, of which the first two are the glenoid's."""
    points, weights = (batch[name][:, : maps.shape[1]] for name in ("points", "weights"))
    known = ((points > 0) & (points < maps.shape[-1] - 1)).all(dim=2)
    weights, points = weights * known, points.nan_to_num()
    squares = (cell_positions(maps) - points[:, :, None]).square().sum(dim=3)
    wanted = (squares / (-2 * _HEATMAP_SIGMA_CELLS**2)).softmax(dim=2)
    divergence = functional.kl_div(maps.flatten(2).log_softmax(dim=2), wanted, reduction="none").sum(dim=2)
    errors = (peaks(maps)[0] - points).clamp(-3, 3)
    # Sideways errors move the angle most, and the glenoid's two count by their difference.
    # The ends of the gap may slide along their bones.
    costs = errors.new_tensor([[1.0, 0.6]] * 4 + [[0.3, 1.0]] * 2)[: maps.shape[1]]
    distance = (errors.abs() * costs).sum(dim=2)
    slant = (errors[:, 0, 0] - errors[:, 1, 0]).abs() * weights[:, :2].amin(dim=1)
    return {
        "heatmaps": (divergence * weights).sum(dim=1).mean() / 4,
        "points": (distance * weights).sum(dim=1).mean() / 4 + 0.8 * slant.mean(),
    }


class LandmarkerTask(OnProjections):
    model, own_settings = LANDMARKS, SETTINGS
    losses = staticmethod(_losses)

    def sample(self, source: ExampleSource, rng: np.random.Generator) -> Batch:
        return sample(draw(source, SHARES, rng), rng)
