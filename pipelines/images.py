"""What the pipelines take in, whichever file format it came from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipelines.findings import Caution, Points, Side

NO_DATA = -32768
ADULT_YEARS = 18


@dataclass(frozen=True)
class SliceGap:
    """Slices that a series lacks: indices into the volume, both included, and words for the report."""

    first_slice: int
    last_slice: int
    description: str


@dataclass(frozen=True, eq=False)
class Volume:
    """A CT on a regular grid.

    `hu` is indexed [slice, row, column] and holds `NO_DATA` in padding and gaps. `to_patient` is the 4 × 4
    affine from (slice, row, column, 1) to LPS millimetres; a gantry tilt makes it sheared. `slice_mm` is the
    larger of the slices' thickness and their spacing.
    """

    source: str
    hu: NDArray[np.int16]
    to_patient: Points
    slice_mm: float
    gaps: tuple[SliceGap, ...] = ()
    age_years: float | None = None
    kvp: float | None = None
    cautions: tuple[Caution, ...] = ()

    @property
    def spacing_mm(self) -> Points:
        return np.linalg.norm(self.to_patient[:3, :3], axis=0)


@dataclass(frozen=True, eq=False)
class Radiograph:
    """A projection image on its stored grid, from 0 to 1, as a viewer would show it.

    `pixel_aspect` is a pixel's height over its width. `column_mm` is its width where a tag gives it, and
    `calibrated` says that this holds in the patient, not at the detector. `side` comes from the tags, as
    does `mirrored`, which says that the patient is shown from behind.
    """

    source: str
    pixels: NDArray[np.float32]
    pixel_aspect: float = 1.0
    column_mm: float | None = None
    calibrated: bool = False
    side: Side | None = None
    mirrored: bool = False
    age_years: float | None = None
    cautions: tuple[Caution, ...] = ()
