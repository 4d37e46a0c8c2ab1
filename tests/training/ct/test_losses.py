import pytest
import torch
from torch.nn import functional

from training.ct.losses import segmentation_loss


def test_pixels_of_unknown_class_cost_nothing():
    torch.manual_seed(0)
    logits, classes = torch.randn(2, 3, 4, 5, requires_grad=True), torch.randint(-1, 3, (2, 4, 5))
    losses = segmentation_loss(logits, classes)
    sum(losses.values()).backward()
    assert torch.allclose(losses["entropy"], functional.cross_entropy(logits, classes, ignore_index=-1))
    assert torch.equal(logits.grad.any(dim=1), classes >= 0)


def test_dice_is_smoothed_by_a_pixel_and_leaves_out_the_background():
    found, classes = torch.tensor([[1, 1, 0, 0, 1]]), torch.tensor([[1, 0, 1, 1, -1]])
    logits = 50.0 * functional.one_hot(found).movedim(-1, 1)
    assert segmentation_loss(logits, classes)["dice"].item() == pytest.approx(1 - (2 + 1) / (2 + 3 + 1))
