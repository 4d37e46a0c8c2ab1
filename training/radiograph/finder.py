"""Fitting the finder network, on whole radiographs."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any, ClassVar

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import default_collate

from pipelines.findings import Points
from pipelines.networks.paper_radiograph import PAPER_VIEWS
from pipelines.radiograph.crops import Picture, apply, centred, inverse, network_input, scale_of, similarity
from pipelines.radiograph.finder import MAPS, SIGNS, split_scores
from pipelines.radiograph.landmarks import VIEWS
from pipelines.radiograph.networks import FINDER
from training.loop import Batch
from training.radiograph.composites import TO_OTHER_SIDE, beside_shoulder, both_sides, reaches_spine
from training.radiograph.examples import Example, ExampleSource, placed, whole_picture
from training.radiograph.exposure import box, collimate, disc, mark, process
from training.radiograph.implants import with_implant
from training.radiograph.tasks import OnProjections, OnViews, as_sample, known_mean, one_hot, sign_loss
from training.sets.cases import Case

SIZE, STRIDE = 128, 8
SETTINGS: dict[str, Any] = {
    "network": {"maps": MAPS, "scores": len(VIEWS) + len(SIGNS), "stride": STRIDE},
    "size": SIZE,
}
SHARES = {
    "ap": 14,
    "real ap": 15,
    "abducted": 3,
    "real abducted": 3,
    "fracture": 1.5,
    "real altered": 1,
    "dislocated": 1,
    "prosthesis": 2,
    "real prosthesis": 7,
    "y": 14,
    "real y": 2.5,
    "axillary": 9,
    "real axillary": 2.5,
    "chest": 5,
    "real negative": 26,
}
_CELLS = np.indices((SIZE // STRIDE,) * 2, np.float32)[::-1]


class NamedViewsTask(OnViews):
    """Further layers learn to tell the shoulder's views apart. The shipped ones still find the joint, and
    recognise prostheses and other parts of the body, of which a site's labels have none."""

    own_settings: ClassVar = {"network": {**SETTINGS["network"], "extra_scores": len(PAPER_VIEWS)}}
    tuned = ("extra_",)

    def read(self, case: Case) -> list[Example]:
        picture = self.as_served(case)[0].clip(0, 1)
        return [placed(picture, whole_picture(picture), case.view)]

    def network(self) -> nn.Module:
        network, shipped = super().network(), self.shipped.radiograph.finder.network.state_dict()
        for name, value in network.state_dict().items():
            if name.startswith("extra_"):
                source = shipped[name.removeprefix("extra_")]
                value.copy_(source[: len(value)] if value.ndim else source)
        return network

    def batch(self, sources: Sequence[Example], rng: np.random.Generator) -> Batch:
        """Each view is drawn equally often, however rare it is."""
        counts = Counter(example.view for example in sources)
        chances = np.array([1 / counts[example.view] / len(counts) for example in sources])
        drawn = [sources[index] for index in rng.choice(len(sources), self.recipe.batch_size, p=chances)]
        pictures = [np.nan_to_num(_expose(example, rng.random() < 0.5, rng)[0]) for example in drawn]
        return {
            "image": network_input(pictures),
            "view": torch.tensor([VIEWS.index(each.view) for each in drawn]),
        }

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        # Batch normalisation keeps the shipped statistics, which come from far more images.
        scores = network.eval()(batch["image"])[1][:, -len(PAPER_VIEWS) :]
        return {"view": functional.cross_entropy(scores, batch["view"], label_smoothing=0.02)}


def _field(example: Example, rng: np.random.Generator) -> Points:
    """The corners of what the radiographer chose to show, in joint space."""
    if example.extent is not None and not example.located:
        low, high = example.extent.min(axis=0), example.extent.max(axis=0)
        trim = (high - low) * rng.uniform(0, 0.3, (2, 2)) * rng.random() * (example.view != "ap")
        if example.view == "other" and rng.random() < 0.35:
            # A close-up, as of one thumb or an elbow.
            half = (high - low).min() * rng.uniform(0.15, 0.4) * rng.uniform(0.7, 1.3, 2)
            middle = (low + high) / 2 + (high - low) * rng.normal(0, 0.13, 2)
            return np.array([middle - half, middle + half]).clip(low, high)
        return np.array([low + trim[0], high - trim[1]])
    if example.view == "other":
        return np.array([-8, 4]) + rng.uniform([[-7, -9], [2, 3]], [[-2, -3], [7, 9]])
    reach = rng.uniform(0.05, 1) * rng.uniform(0.3, 1, (2, 2)) * [[-13, -8], [6, 15]]
    field = np.array([[-1.7, -1.8], [1.5, 1.5]]) + reach
    if example.view != "ap" and not example.located:
        field += [[-0.5, -0.3], [1.5, 1.5]]
    if example.extent is not None:
        field = field.clip(example.extent.min(axis=0), example.extent.max(axis=0))
    return field


def _expose(example: Example, mirrored: bool, rng: np.random.Generator) -> tuple[Picture, Points]:
    """The image as the finder gets it, and the affine from joint space to its pixels."""
    field = _field(example, rng)
    any_way_up = example.view in ("axillary", "other") and rng.random() < 0.6
    degrees = rng.uniform(0, 360) if any_way_up else rng.normal(0, 22 if rng.random() < 0.15 else 7)
    extent = field[1] - field[0]
    plate = extent * (1 + rng.uniform(0, 0.7, 2) * (rng.random() < 0.3))
    middle = field.mean(axis=0) + (plate - extent) * rng.uniform(-0.5, 0.5, 2)
    to_joint = similarity(middle, 1, degrees, mirrored) @ centred(SIZE, plate.max())
    to_joint = np.diag([np.exp(rng.normal(0, 0.05)), 1, 1]) @ to_joint
    from_joint = inverse(to_joint)
    picture = process(example.draw(to_joint, SIZE), rng, blur_px=0.7)
    if plate[0] > extent[0] or rng.random() < 0.15:
        picture = collimate(picture, apply(from_joint, box(*field.ravel())), rng)
    if rng.random() < (0.2 if example.view == "other" else 0.06):
        picture = collimate(picture, disc(SIZE, rng), rng)
    picture = cv2.normalize(mark(picture, rng), None, 0, 1, cv2.NORM_MINMAX)
    margins = np.rint(SIZE * (1 - plate / plate.max()) / 2).astype(int)
    film = np.zeros_like(picture, bool)
    film[margins[1] : SIZE - margins[1], margins[0] : SIZE - margins[0]] = True
    return np.where(film, picture, np.float32(np.nan)), from_joint


def sample(example: Example, rng: np.random.Generator) -> Batch:
    if reaches_spine(example) and rng.random() < 0.2:
        example = beside_shoulder(example, rng)
    picture, from_joint = _expose(example, rng.random() < 0.5, rng)
    # Fluoroscopy shows bone dark, and a raised arm makes it hard to tell which way is up.
    inverted = rng.random() < (0.2 if example.view == "other" else 0.1)
    turns = int(rng.integers(1, 4)) * (rng.random() < (0.35 if example.signs.get("abducted") else 0.14))
    maps = _maps([from_joint] if example.located else [])
    if inverted or turns or (example.view is None and not example.located):
        maps[:] = np.nan
    elif example.located and example.extent is not None:
        # A real image may show the other shoulder too, which has no label.
        distance_px = np.hypot(*(_CELLS * STRIDE - from_joint[:2, 2, None, None]))
        maps[:2, distance_px > 9 * scale_of(from_joint)] = np.nan
    upright_is_known = example.located or example.view == "y"
    signs = [example.signs.get("prosthesis", False), turns > 0 if upright_is_known else np.nan, inverted]
    picture = np.nan_to_num(np.rot90(1 - picture if inverted else picture, turns))
    return as_sample(picture, maps=maps, view=one_hot(example.view, VIEWS), signs=signs)


def _two_halves(source: ExampleSource, rng: np.random.Generator) -> Batch:
    """A chest radiograph, which counts as no shoulder, or one view of both shoulders."""
    drawn = (source.draw({"real ap": 1}, rng) for _ in itertools.count())
    first, second = itertools.islice(filter(reaches_spine, drawn), 2)
    chest = rng.random() < 0.8
    picture, from_joint = _expose(both_sides(first, second, rng, chest), False, rng)
    joints = [] if chest else [from_joint, from_joint @ TO_OTHER_SIDE]
    return _upright(np.nan_to_num(picture), joints)


def _two_panels(source: ExampleSource, rng: np.random.Generator) -> Batch:
    """Two exposures side by side, half of the time of one patient."""
    examples = [source.draw({"ap": 2, "real ap": 1}, rng) for _ in range(2)]
    examples[1] = examples[rng.integers(2)]
    picture, joints = np.zeros((SIZE, SIZE), np.float32), []
    half = SIZE // 2
    for left, example, mirrored in zip((0, half), examples, rng.permutation([False, True]), strict=True):
        square, from_joint = _expose(example, mirrored, rng)
        small = cv2.resize(np.nan_to_num(square), (half, half), interpolation=cv2.INTER_AREA)
        picture[half // 2 : half // 2 + half, left : left + half] = small
        joints.append(similarity((left - 0.25, half // 2 - 0.25), 0.5) @ from_joint)
    return _upright(picture, joints)


def _upright(picture: Picture, joints: list[Points]) -> Batch:
    view = one_hot("ap" if joints else "other", VIEWS)
    return as_sample(picture, maps=_maps(joints), view=view, signs=[0, 0, 0])


def _maps(joints: list[Points]) -> np.ndarray:
    """A heatmap for each side and, near a joint, the offset to its centre and the logarithm of its radius."""
    maps = np.full((MAPS, *_CELLS.shape[1:]), np.nan, np.float32)
    maps[:2] = 0
    for from_joint in joints:
        offsets, radius = from_joint[:2, 2, None, None] / STRIDE - _CELLS, scale_of(from_joint) / STRIDE
        heat = np.clip(2 - np.hypot(*offsets) / max(0.75, 0.45 * radius), 0, 1)
        maps[int(np.linalg.det(from_joint) < 0)] += heat
        maps[2:4, heat > 0], maps[4, heat > 0] = offsets[:, heat > 0], np.log(radius)
    return maps


def _losses(network: nn.Module, batch: Batch) -> dict[str, Tensor]:
    maps, scores = network(batch["image"])
    with torch.autocast(maps.device.type, enabled=False):
        views, signs = split_scores(scores)
        wanted = batch["maps"]
        return {
            "heat": 40 * sign_loss(maps[:, :2], wanted[:, :2]),
            "offset": known_mean(functional.l1_loss, maps[:, 2:4], wanted[:, 2:4]),
            "radius": 2 * known_mean(functional.l1_loss, maps[:, 4], wanted[:, 4]),
            "view": functional.cross_entropy(views, batch["view"], label_smoothing=0.02),
            "signs": 2 * sign_loss(signs, batch["signs"]),
        }


class FinderTask(OnProjections):
    model, own_settings = FINDER, SETTINGS
    losses = staticmethod(_losses)

    def network(self) -> nn.Module:
        network = super().network()
        network.get_parameter("maps.bias").data[:2] = -4  # Almost no cell holds a joint.
        return network

    def sample(self, source: ExampleSource, rng: np.random.Generator) -> Batch:
        example = source.draw(SHARES, rng)
        if np.isfinite(example.abduction_deg) and rng.random() < 0.12:
            example = with_implant(example, rng)
        return sample(example, rng)

    def batch(self, sources: ExampleSource, rng: np.random.Generator) -> Batch:
        singles = [self.sample(sources, rng) for _ in range(self.recipe.batch_size - 2)]
        return default_collate([*singles, _two_panels(sources, rng), _two_halves(sources, rng)])
