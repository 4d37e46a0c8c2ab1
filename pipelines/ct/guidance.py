"""What a reader can settle in place of the networks, before a shoulder is measured again."""

from dataclasses import dataclass

import numpy as np

from pipelines.findings import Arm, Frame, Points, Side


@dataclass(frozen=True)
class Guidance:
    """`side` chooses the shoulder where no `frame` does. `overruled` are the codes of injuries that are
    none."""

    side: Side | None = None
    frame: Frame | None = None
    arm: Arm | None = None
    overruled: tuple[str, ...] = ()


UNGUIDED = Guidance()


def scapular_frame(
    notch_mm: Points, inferior_angle_mm: Points, trigonum_mm: Points, groove_mm: Points
) -> Frame:
    """The CT paper's construction: the axis is the groove's line, laid into the scapular plane."""
    outward = max(groove_mm - trigonum_mm, key=lambda offset: float(np.linalg.norm(offset)))
    normal = np.cross(outward, trigonum_mm - inferior_angle_mm)
    anterior = normal / np.linalg.norm(normal) * -np.sign(normal[1])
    groove = groove_mm - groove_mm.mean(axis=0)
    lateral = np.linalg.svd(groove - np.outer(groove @ anterior, anterior))[2][0]
    lateral *= np.sign(lateral @ outward)
    superior = np.cross(lateral, anterior)
    return Frame(
        notch_mm, lateral, anterior, superior * np.sign(superior @ (trigonum_mm - inferior_angle_mm))
    )
