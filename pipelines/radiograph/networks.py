"""The radiograph models, and all that they see in an image before any judgement."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pipelines.errors import InputError
from pipelines.findings import ModelId, Points
from pipelines.images import Radiograph
from pipelines.networks.paper_radiograph import (
    build_radiograph_network,
    with_paper_landmarks,
    with_paper_views,
)
from pipelines.networks.store import LIMITS, SHIPPED, Model, load_model, own_or_shipped
from pipelines.radiograph.crops import apply
from pipelines.radiograph.finder import Survey, survey
from pipelines.radiograph.landmarks import EXTRA_SIGNS, JointPrediction, read_joint
from pipelines.radiograph.limits import LandmarkLimits
from pipelines.radiograph.rim import with_finer_rims

FINDER, LANDMARKS, RIM = "radiograph_finder", "radiograph_landmarks", "radiograph_rim"
_GUARDED = (*EXTRA_SIGNS, "abducted")
# Limits that release 0.3.0 stored, for a value that is no longer measured.
_RETIRED = ("estimate_factors", "estimate_error")


@dataclass(frozen=True)
class RadiographModels:
    """`guard` is the shipped landmark model. It looks for implants, fractures and a steep beam on behalf of
    a stored one that was never taught to."""

    finder: Model
    landmarks: Model
    limits: LandmarkLimits
    rim: Model | None = None
    guard: Model | None = None

    @staticmethod
    def load(folder: Path = SHIPPED) -> "RadiographModels":
        def load(name: str, source: Path = folder) -> Model:
            return load_model(own_or_shipped(source, name), build_radiograph_network)

        landmarks, guard = load(LANDMARKS), None
        stored = {
            key: each for key, each in landmarks.settings.get(LIMITS, {}).items() if key not in _RETIRED
        }
        try:
            limits = LandmarkLimits(**stored)
        except TypeError as error:
            raise InputError(f"The model in {folder / LANDMARKS} has limits of a later release.") from error
        if "extra_scores" not in landmarks.settings["network"]:
            shipped = load(LANDMARKS, SHIPPED)
            if shipped.id != landmarks.id:
                guard = replace(shipped, id=replace(shipped.id, name="radiograph_guard"))
        return RadiographModels(
            load(FINDER), landmarks, limits, load(RIM) if limits.rim_weight else None, guard
        )

    @property
    def ids(self) -> tuple[ModelId, ...]:
        return tuple(model.id for model in (self.finder, self.landmarks, self.rim, self.guard) if model)


def examine(image: Radiograph, models: RadiographModels) -> tuple[Survey, list[JointPrediction]]:
    seen = with_paper_views(survey(image, models.finder), models.finder)
    return seen, [_examine_joint(seen, place, models) for place in seen.joints]


def _examine_joint(seen: Survey, place: Points, models: RadiographModels) -> JointPrediction:
    joint = read_joint(seen.picture, place, models.landmarks)
    if models.rim and np.isfinite(joint.landmarks_px).all():
        joint = with_finer_rims(joint, seen.picture, models.rim, models.limits.rim_weight)
    if models.guard:
        second = read_joint(seen.picture, place, models.guard)
        signs = joint.signs | {name: max(joint.signs[name], second.signs[name]) for name in _GUARDED}
        joint = replace(joint, signs=signs, tube_deg=second.tube_deg)
    return with_paper_landmarks(joint, seen.picture, models.landmarks)


def found_landmarks(image: Radiograph, models: RadiographModels) -> list[Points]:
    """Each joint's, in the stored pixels and before any declining."""
    seen, joints = examine(image, models)
    return [apply(seen.to_stored, joint.landmarks_px) for joint in joints]
