"""The scans and shoulders that the method does not hold for."""

from collections.abc import Iterable, Mapping

import numpy as np

from pipelines.ct.anatomy import Anatomy
from pipelines.ct.posture import Head
from pipelines.ct.sampling import Grid, corners, transform
from pipelines.findings import Frame, Points, Reason
from pipelines.images import ADULT_YEARS, Volume

THICKEST_MM = 4.0
WIDEST_PIXEL_MM = 1.45
# From the notch to the centre of the humeral head, labelled adults measure 39 to 48 mm.
NEAREST_HEAD_MM = 33.0
LEAST_NECK_ML = 6.0
LEAST_NECK_HU = 120.0
POOR_FIT = Reason(
    "poor_fit",
    "The scapula could not be aligned. It may be cut off, broken, deformed or hidden by artefacts.",
)
IMPLANT = Reason(
    "metal", "Metal or very dense contrast lies at the joint, and its streaks falsify the CT values."
)
TOO_NOISY = Reason("noise", "The scan is too noisy to tell fat from muscle.")
# What the scan's end can cause.
_CUT_CODES = ("scan_edge", "no_outline", "arm_unknown", "poor_fit", "no_shoulder")
_SHOULDER_MM = corners(np.array([-50, -30, -80]), np.array([45, 40, 35]))
_NECK = Grid((-16.0, -10.0, -24.0), (16, 18, 18), 2.0)


class Refusal(Exception):
    """The whole shoulder gets no number."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = reason


def check_scan(volume: Volume) -> None:
    if volume.age_years is not None and volume.age_years < ADULT_YEARS:
        raise Refusal(Reason("child", "The patient is a child, and the method holds only for adults."))
    for what, size_mm, limit_mm in (
        ("slices are {:.3g} mm thick or apart", volume.slice_mm, THICKEST_MM),
        ("pixels are {:.3g} mm wide", np.sort(volume.spacing_mm)[1], WIDEST_PIXEL_MM),
    ):
        if round(size_mm, 2) > limit_mm:
            raise Refusal(
                Reason("coarse_scan", f"The {what.format(size_mm)}; at most {limit_mm:g} mm can be measured.")
            )


def _shoulder_slices(volume: Volume, frame: Frame) -> Points:
    return transform(np.linalg.inv(volume.to_patient), frame.to_patient(_SHOULDER_MM))[:, 0]


def is_cut_short(volume: Volume, frame: Frame, reasons: Iterable[Reason | None]) -> bool:
    """Whether the scan ends within the shoulder, and that may be why a ratio is missing."""
    slices = _shoulder_slices(volume, frame)
    ends_within = slices.min() < 0 or slices.max() > len(volume.hu) - 1
    return bool(ends_within) and any(reason and reason.code in _CUT_CODES for reason in reasons)


def check_gaps(volume: Volume, frame: Frame) -> None:
    slices = _shoulder_slices(volume, frame)
    for gap in volume.gaps:
        if gap.first_slice <= slices.max() and gap.last_slice >= slices.min():
            raise Refusal(
                Reason(
                    "slices_missing",
                    f"There are too few slices through the shoulder: {gap.description.rstrip('.')}.",
                )
            )


def check_scapula(
    anatomy: Anatomy, head: Head | None, age_years: float | None, injuries: Mapping[str, Reason]
) -> None:
    """The aligner can converge on another bone, so the segmenter must find the scapular neck there too."""
    points = _NECK.points().numpy()
    neck = anatomy.sample(anatomy.shares["scapula"], points) > 0.5
    if (
        anatomy.volume_ml(neck) < LEAST_NECK_ML
        or np.nanmean(anatomy.sample(anatomy.hu, points[neck])) < LEAST_NECK_HU
    ):
        raise Refusal(injuries.get("fracture", POOR_FIT))
    is_small = head and not head.is_cut and head.centre_mm[0] < NEAREST_HEAD_MM
    if age_years is None and is_small and "dislocated" not in injuries:
        raise Refusal(Reason("child", "No age is given, and the shoulder is as small as a child's."))
