import numpy as np

from pipelines.catalogue import ct
from pipelines.ct.composition import classify_tissues
from pipelines.ct.margins import estimate_margins, hidden_fat_share
from pipelines.findings import Ratios, Thresholds


def test_a_ratio_that_flips_between_readings_gets_the_wide_margin():
    margins = estimate_margins(Ratios(0.1, 0.3, 0), [Ratios(0.4, 0, 0)], 0)
    assert min(margins[ct.ATROPHY], margins[ct.FATTY_INFILTRATION]) > 0.2
    assert margins[ct.DEGENERATION] < 0.05


def test_only_a_blurred_scan_can_hide_fat():
    hu = np.tile(np.float32([50, 50, 50, -10]), (8, 2))
    tissues = classify_tissues(hu, np.ones(hu.shape, bool), Thresholds())
    thin, filtered, thick = (
        hidden_fat_share(hu, tissues, Thresholds(), *scan) for scan in ((1, 0), (1, 0.8), (4, 0))
    )
    assert 0 == thin < filtered < thick < 0.25
