"""What a reader can decide in place of the networks, before a shoulder is measured again."""

from dataclasses import dataclass, replace

import numpy as np

from pipelines.findings import Arm, Caution, CuffFinding, Finding, Frame, Points, Side


@dataclass(frozen=True)
class Guidance:
    """`side` chooses the shoulder where no `frame` does. `overruled` are the codes of injuries that are
    none."""

    side: Side | None = None
    frame: Frame | None = None
    arm: Arm | None = None
    overruled: tuple[str, ...] = ()


UNGUIDED = Guidance()
_INJURIES = {"dislocated": "dislocation", "fracture": "fracture"}
_POSTURES = {Arm.DOWN: "down", Arm.RAISED: "raised", Arm.UNKNOWN: "in an unknown posture"}


def with_cautions(finding: Finding, automatic: Finding, guidance: Guidance) -> Finding:
    """They tell the report's reader what was not the models' own finding."""
    if not isinstance(finding, CuffFinding):
        return finding
    cautions = [
        Caution("overruled", f"The reader has overruled any suspicion of a {_INJURIES[code]}.")
        for code in guidance.overruled
    ]
    if guidance.arm:
        found = (
            f", where the models took it to be {_POSTURES[automatic.arm]}"
            if isinstance(automatic, CuffFinding)
            else ""
        )
        cautions.append(
            Caution("arm_overruled", f"The reader has judged the arm to be {_POSTURES[guidance.arm]}{found}.")
        )
    if guidance.frame:
        cautions.append(
            Caution("section_placed", "The reader placed the section, and with it the scapular axis.")
        )
    return replace(finding, cautions=(*cautions, *finding.cautions))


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
