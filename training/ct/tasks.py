"""What the training of the 3D networks shares."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from pipelines.ct.locator import find_scapulae
from pipelines.ct.sampling import Scan
from pipelines.findings import Points
from pipelines.images import Volume
from training.ct.bodies import Body, labelled_bones, segmented_bones
from training.ct.cases import Shoulder
from training.ct.posing import with_lowered_arms
from training.recipes.task import Task
from training.sets.cases import Case, by_image


def unet_settings(inputs: int, outputs: int, **others: int) -> dict[str, Any]:
    layers = {"widths": [16, 32, 48, 64], "convolutions": [1, 1, 2, 2]}
    return {"dimensions": 3, "inputs": inputs, "outputs": outputs, **layers, **others}


class VolumeTask(Task):
    """By default each source is a body, and one of its labelled shoulders."""

    voxel_mm = 0.0
    posed_copies = 3

    def learns_from(self, case: Case) -> bool:
        return bool(case.shoulders)

    def body(self, volume: Volume, shoulders: Sequence[Shoulder], around_mm: Points | None = None) -> Body:
        if self.data:
            signs = labelled_bones(shoulders[0].case)
        else:
            signs = segmented_bones(volume, shoulders, self.shipped.ct.segmenter)
        scan, bones = (
            Scan.of(each, around_mm, self.voxel_mm) for each in (volume, replace(volume, hu=signs))
        )
        bones.values.nan_to_num_(0)
        return Body(scan, bones, shoulders)

    @cached_property
    def _bodies(self) -> list[Body]:
        """The project's CTs have the arms raised, so they get copies with the arms lowered."""
        bodies = []
        for cases in by_image(self.cases):
            volume, shoulders = cases[0].read_volume(), [case.shoulder for case in cases]
            if not self.data:
                # A scapula that nobody reviewed must not be taught as background.
                found = (each.frame for each in find_scapulae(volume, self.shipped.ct.locator))
                sides = {shoulder.side for shoulder in shoulders}
                shoulders += [
                    Shoulder("", frame.side, frame, {}) for frame in found if frame.side not in sides
                ]
            bodies.append(self.body(volume, shoulders))
        return bodies + with_lowered_arms(bodies, self.posed_copies, self.rng) if self.data else bodies

    def sources(self, cases: Sequence[Case], part: str) -> Any:
        wanted = {case.shoulder for case in cases}
        return [
            (body, shoulder) for body in self._bodies for shoulder in body.shoulders if shoulder in wanted
        ]
