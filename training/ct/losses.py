"""Losses that the CT networks share."""

from torch import Tensor
from torch.nn import functional


def segmentation_loss(logits: Tensor, classes: Tensor) -> dict[str, Tensor]:
    """Cross-entropy and Dice, over the pixels whose class is known (not −1)."""
    known = classes >= 0
    truth = functional.one_hot(classes[known], logits.shape[1]).float()
    log_probability = logits.movedim(1, -1)[known].float().T.contiguous().log_softmax(dim=0).T
    probability = log_probability.exp()
    dice = (2 * (probability * truth).sum(dim=0) + 1) / (probability.sum(dim=0) + truth.sum(dim=0) + 1)
    return {"entropy": -(log_probability * truth).sum() / len(truth), "dice": 1 - dice[1:].mean()}
