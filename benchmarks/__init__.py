"""Speed against baselines, as ratios in one run: `make benchmark`."""
