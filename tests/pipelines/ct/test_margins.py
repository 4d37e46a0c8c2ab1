from pipelines.catalogue import ct
from pipelines.ct.margins import MuscleLimits, estimate_margins
from pipelines.findings import FatReferences, Muscle


def margins(limits):
    numbers, other = (
        dict(zip((*ct.RATIOS, ct.FAT_FRACTION), values, strict=True))
        for values in ((0.1, 0.3, 0, 0.4, 0.4), (0.4, 0, 0, 0.4, 0.4))
    )
    return estimate_margins(numbers, [other], 0, Muscle.INFRASPINATUS, FatReferences(), limits)


def test_a_ratio_that_flips_between_outlines_gets_the_wide_margin():
    found = margins(MuscleLimits())
    assert min(found[ct.ATROPHY], found[ct.FATTY_INFILTRATION]) > 0.2
    assert found[ct.DEGENERATION] < 0.05


def test_a_models_scale_widens_only_its_own_measurement():
    plain, scaled = margins(MuscleLimits()), margins(MuscleLimits(interval_scales={"fat_fraction": 2}))
    assert scaled == plain | {ct.FAT_FRACTION: 2 * plain[ct.FAT_FRACTION]}
