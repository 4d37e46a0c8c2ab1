"""The finder network: from a whole radiograph its view, which way up it is, and where its shoulders lie."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pipelines.findings import Points, View
from pipelines.images import Radiograph
from pipelines.networks.store import Model
from pipelines.radiograph.crops import Picture, cut, inverse, network_input, similarity, whole
from pipelines.radiograph.field import Field, field_of
from pipelines.radiograph.landmarks import VIEWS, cell_positions

SIGNS = ("prosthesis", "turned", "inverted")
# Maps: the head of a shoulder that points right, of one that points left, the offset to it, its log radius.
MAPS = 5

_FAINTEST_JOINT = 0.15
_CLEAR_JOINT = 0.5
# Most images arrive upright and with bone bright, so another reading must be clearly better.
_DOUBT_LOGITS = 2.0
# Where "turned" and "inverted" are both below this, the other seven readings are not tried.
_PLAINLY_UPRIGHT_LOGIT = -5.0


@dataclass(frozen=True, eq=False)
class Survey:
    """`picture` has square pixels and bright bone, and `to_stored` maps it to the stored image.

    Each of `joints` is the affine from joint space to `picture`, the clearest first.
    """

    picture: Picture
    to_stored: Points
    inverted: bool
    views: dict[View, float]
    prosthesis: float
    joints: list[Points]


class Vote(NamedTuple):
    heat: float
    joint: Points


def split_scores(scores: Tensor) -> tuple[Tensor, ...]:
    """The logits of `VIEWS` and of `SIGNS`. A finder that has learnt a site's views has further scores. They
    divide among the shoulder's views what is not given to "other", which comes last."""
    views, signs, named = scores.tensor_split([len(VIEWS), len(VIEWS) + len(SIGNS)], dim=-1)
    if named.numel():
        shoulder = views[..., :-1].logsumexp(dim=-1, keepdim=True)
        views = torch.cat([shoulder + named.log_softmax(dim=-1), views[..., -1:]], dim=-1)
    return views, signs


def survey(image: Radiograph, model: Model) -> Survey:
    field = field_of(image)
    size, stride = model.settings["size"], model.settings["network"]["stride"]
    middle = ((size - 1) / 2,) * 2
    centring = inverse(similarity(middle))
    to_picture = whole(field.grey.shape, size)

    def look(inverted: bool, turns: int) -> tuple[Tensor, ...]:
        square = np.rot90(cut(field.shown(inverted), to_picture, size), turns)
        maps, scores = model.in_half_precision(network_input([square, square[:, ::-1]]))
        return maps.cpu(), *split_scores(scores.cpu().mean(dim=0))

    inverted, turns = False, 0
    maps, views, signs = look(inverted, turns)
    if signs[1:].max() > _PLAINLY_UPRIGHT_LOGIT:
        inverted, turns = _pose(field, to_picture, model)
        if inverted or turns:
            maps, views, signs = look(inverted, turns)
    places = [
        to_picture @ similarity(middle, 1, 90 * turns, mirrored) @ centring for mirrored in (False, True)
    ]
    return Survey(
        field.shown(inverted),
        field.to_stored,
        inverted,
        dict(zip(VIEWS, views.softmax(dim=0).tolist(), strict=True)),
        signs[0].sigmoid().item(),
        _joints(
            [vote for one, place in zip(maps, places, strict=True) for vote in _votes(one, place, stride)]
        ),
    )


def _pose(field: Field, to_picture: Points, model: Model) -> tuple[bool, int]:
    """Whether the picture must be inverted, and by how many quarter turns it must be turned."""
    squares = [cut(field.shown(inverted), to_picture, model.settings["size"]) for inverted in (False, True)]
    poses = [np.rot90(square, turns) for square in squares for turns in range(4)]
    _, scores = model.in_half_precision(network_input(poses))
    _, turned, negative = split_scores(scores.cpu().reshape(2, 4, -1))[1].unbind(dim=2)
    inverted = bool(negative[0].mean() - negative[1].mean() > _DOUBT_LOGITS)
    return inverted, int((turned[int(inverted)] - _DOUBT_LOGITS * torch.eye(4)[0]).argmin())


def _votes(maps: Tensor, to_picture: Points, stride: int) -> Iterator[Vote]:
    cells, heats = cell_positions(maps), maps[:2].flatten(1).sigmoid()
    offsets, radii = maps[2:4].flatten(1).T, maps[4].flatten().exp()
    for side, cell in (heats > _FAINTEST_JOINT / 2).nonzero().tolist():
        centre = stride * (cells[cell] + offsets[cell]).numpy()
        joint = similarity(centre, stride * float(radii[cell]), mirrored=bool(side))
        yield Vote(float(heats[side, cell]), to_picture @ joint)


def _joints(votes: list[Vote]) -> list[Points]:
    """Up to two joints, each the mean of the votes round the strongest one left."""
    votes = sorted(votes, key=lambda vote: -vote.heat)
    joints: list[Points] = []
    while votes and len(joints) < 2 and votes[0].heat > (_CLEAR_JOINT if joints else _FAINTEST_JOINT):
        heats, affines = map(np.array, zip(*votes, strict=True))
        relative = inverse(votes[0].joint) @ affines
        near = np.linalg.norm(relative[:, :2, 2], axis=1) < 2.5
        same_side = relative[:, 0, 0] > 0
        joints.append(np.average(affines, axis=0, weights=heats**2 * near * same_side))
        votes = list(itertools.compress(votes, ~near))
    return joints
