"""Brings a noisy section down to the noise of a smooth kernel, since noise reads as fat."""

import cv2
import numpy as np

from pipelines.ct.outlines import Image
from pipelines.ct.section import PIXEL_MM

SMOOTH_KERNEL_HU = 20.0
FILTERS_MM = (0.0, 0.3, 0.45, 0.6, 0.8, 1.0, 1.3)


def smoothed(hu: Image, sigma_mm: float) -> Image:
    return cv2.GaussianBlur(hu, (0, 0), sigma_mm / PIXEL_MM) if sigma_mm else hu


def choose_filter_mm(hu: Image) -> float | None:
    """The σ of the weakest Gaussian that is enough; None if none is.

    Noise is the robust standard deviation about the local mean, in the more even half of the soft tissue.
    """
    mean = smoothed(hu, 2.0)
    slope = np.hypot(*np.gradient(mean))
    soft = (np.abs(mean) < 130) & ~np.isnan(slope)
    even = soft & (slope <= np.median(slope[soft])) if soft.any() else soft
    for sigma_mm in FILTERS_MM:
        deviation = np.abs(smoothed(hu, sigma_mm) - mean)[even]
        if deviation.size and 1.4826 * np.median(deviation) <= SMOOTH_KERNEL_HU:
            return sigma_mm
    return None
