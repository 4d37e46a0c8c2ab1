"""Points near the scapula, each the mean of a network's heatmap."""

from torch import Tensor

from pipelines.ct.channels import windows
from pipelines.ct.sampling import Grid, Scan
from pipelines.findings import Frame, Points
from pipelines.networks.store import Model


def heat_moments(logits: Tensor, grid: Grid) -> tuple[Tensor, Tensor]:
    """The mean position of each heatmap, and its variance."""
    points = grid.points().reshape(-1, 3).to(logits.device)
    heat = logits.flatten(-3).softmax(dim=-1)
    mean = heat @ points
    return mean, heat @ points.square().sum(dim=1) - mean.square().sum(dim=-1)


def find_keypoints(scan: Scan, frame: Frame, model: Model) -> tuple[Points, Points]:
    """Positions in the frame, and their variances in mm²."""
    grid = Grid.of(model.settings["grid"])
    logits = model(windows(scan.on_grid(grid, frame)[None]))[0]
    mean, variance = heat_moments(logits, grid.coarser(2))
    return mean.cpu().double().numpy(), variance.cpu().double().numpy()
