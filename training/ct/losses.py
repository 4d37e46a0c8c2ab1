"""The loss that the CT networks which label pixels or voxels share."""

from torch import Tensor


def segmentation_loss(logits: Tensor, classes: Tensor) -> dict[str, Tensor]:
    """Cross-entropy and Dice, over the pixels whose class is known (not −1)."""
    # A row for each class is several times faster than a column.
    log_probability = logits.transpose(0, 1).contiguous().flatten(1).float().log_softmax(dim=0)
    known, classes = (classes >= 0).flatten().float(), classes.flatten().clamp(min=0)
    right = log_probability.gather(0, classes[None])[0]
    overlap, counts = (
        known.new_zeros(len(log_probability)).index_add(0, classes, each)
        for each in (right.exp() * known, known)
    )
    dice = (2 * overlap + 1) / ((log_probability.exp() * known).sum(dim=1) + counts + 1)
    return {"entropy": -(right * known).sum() / counts.sum(), "dice": 1 - dice[1:].mean()}
