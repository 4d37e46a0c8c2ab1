"""Metal, contrast and the scan's edge, where they falsify a muscle's CT values."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from pipelines.ct.anatomy import AIR_HU, Anatomy
from pipelines.ct.contrast import ARTHROGRAM_ML, VESSEL_HU, joint_contrast_ml, near_vessels
from pipelines.ct.noise import smoothed
from pipelines.ct.outlines import Image, grown
from pipelines.ct.posture import Head
from pipelines.findings import CuffFinding, Mask, Points, Reason, Thresholds, Tissues

# On the 2 mm grid the densest cortex stays below this.
METAL_HU = 2300.0
# Several anchors or two screws are less than this, and the smallest prosthesis is more.
IMPLANT_ML, IMPLANT_REACH_MM = 3.0, 32.0
USUAL_JOINT_MM = np.array([42.0, 9.0, -2.0])
# Streaks stay in the slices that hold the metal: these are their reaches along the patient's axes.
STREAK_REACH_MM = np.array([90.0, 90.0, 4.0])
BESIDE_METAL_MM, TOUCHING_MM = 10.0, 2.0
# No tissue of the shoulder is this dark: it is a streak, or gas.
STREAK_HU = -220.0
BRIGHT_STREAK_HU, BRIGHT_SHARE, STREAK_SHIFT_HU = 60.0, 0.03, 15.0
EDGE_MM = 1.5
CONTRAST_BLUR_MM = 1.0
LARGEST_STREAK_SHARE = 0.02
LARGEST_VESSEL_SHARE = 0.04
LARGEST_DENSE_SHARE = 0.35


@dataclass(frozen=True, eq=False)
class Artefacts:
    """`metal_mm` is in the patient. `vessels` is on the section, round what is dense, long and not bone."""

    metal_mm: Points
    implant: bool
    arthrogram: bool
    vessels: Mask

    def contrast_on(self, hu: Image, thresholds: Thresholds) -> Mask:
        """The pixels to leave out of the count, with their blurred edge. In an arthrogram that is all that
        is dense, since contrast cannot be told from a loose body."""
        in_joint = self.arthrogram & (hu > thresholds.bone_above_hu)
        return grown(in_joint | (self.vessels & (hu > VESSEL_HU)), CONTRAST_BLUR_MM)

    def near_metal(self, points_mm: Points, reach_mm: float | Points) -> Mask:
        if not len(self.metal_mm):
            return np.zeros(len(points_mm), bool)
        distances, _ = KDTree(self.metal_mm / reach_mm).query(points_mm / reach_mm, distance_upper_bound=1)
        return np.isfinite(distances)


def find_artefacts(anatomy: Anatomy, head: Head | None) -> Artefacts:
    metal_mm = anatomy.points_mm(anatomy.hu > METAL_HU)
    joint_mm = head.centre_mm if head else USUAL_JOINT_MM
    return Artefacts(
        anatomy.frame.to_patient(metal_mm),
        implant=anatomy.volume_ml(np.linalg.norm(metal_mm - joint_mm, axis=1) < IMPLANT_REACH_MM)
        > IMPLANT_ML,
        arthrogram=joint_contrast_ml(anatomy, joint_mm) > ARTHROGRAM_ML,
        vessels=near_vessels(anatomy),
    )


def near_edge(hu: Image) -> Mask:
    """The air outside counts too: some scanners and tools fill what they did not image with it."""
    _, spaces = cv2.connectedComponents(np.pad(~(hu > AIR_HU), 1, constant_values=True).view(np.uint8))
    outside = (spaces == spaces[0, 0]) | np.pad(np.isnan(hu), 1)
    return grown(outside, EDGE_MM)[1:-1, 1:-1]


def _places_mm(finding: CuffFinding, mask: Mask) -> Points:
    return finding.section.to_patient(np.column_stack(np.divmod(np.flatnonzero(mask), mask.shape[1])[::-1]))


def artefact_within(finding: CuffFinding, outline: Mask, artefacts: Artefacts) -> Reason | None:
    """Why the outline itself cannot be trusted: metal, streaks or contrast within it. Or else None."""
    hu = finding.section.hu[outline]
    is_metal = hu.max() > METAL_HU and not artefacts.arthrogram
    if is_metal or artefacts.near_metal(_places_mm(finding, outline), TOUCHING_MM).any():
        return Reason("metal", "Metal or dense contrast reaches the muscle.")
    if (hu < STREAK_HU).mean() > LARGEST_STREAK_SHARE:
        return Reason("streaks", "Streak artefacts or gas cross the muscle.")
    in_vessels = artefacts.vessels[outline] & (hu > VESSEL_HU) & (not artefacts.arthrogram)
    if in_vessels.mean() > LARGEST_VESSEL_SHARE:
        return Reason("dense_material", "The outline takes in vessels that hold contrast.")
    if (hu > finding.thresholds.bone_above_hu).mean() > LARGEST_DENSE_SHARE:
        return Reason("dense_material", "Contrast or other dense material fills much of the muscle.")
    return None


def streaked(finding: CuffFinding, tissues: Tissues, artefacts: Artefacts) -> bool:
    """Whether metal lies beside the muscle, or the part of it in the metal's slices has bright streaks or
    reads unlike the rest."""
    places_mm = _places_mm(finding, tissues.counted)
    exposed = artefacts.near_metal(places_mm, STREAK_REACH_MM)
    if not exposed.any():
        return False
    hu = smoothed(np.nan_to_num(finding.section.hu), 0.6)[tissues.counted]
    bone = (finding.section.hu > finding.thresholds.bone_above_hu) & ~tissues.counted
    by_bone = grown(bone, EDGE_MM)[tissues.counted]
    bright = (exposed & ~by_bone) & (
        hu > max(finding.references.muscle_hu, float(np.median(hu))) + BRIGHT_STREAK_HU
    )
    shifted = exposed.mean() < 0.75 and abs(hu.mean() - hu[~exposed].mean()) > STREAK_SHIFT_HU
    beside = artefacts.near_metal(places_mm, BESIDE_METAL_MM).any()
    return bool(beside or shifted or bright.mean() > BRIGHT_SHARE)
