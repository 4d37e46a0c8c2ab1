import pytest
import torch

from pipelines.networks.inference import for_inference
from pipelines.networks.unet import UNet
from pipelines.radiograph.network import MapNetwork


@pytest.mark.parametrize(
    ("build", "shape"),
    [
        (lambda: UNet(3, 3, 4, [8, 16], [1, 2]), (1, 3, 8, 12, 16)),
        (lambda: UNet(2, 3, 4, [8, 16], [1, 2], output_level=1), (2, 3, 16, 12)),
        (lambda: MapNetwork(4, 10, 4, extra_maps=2), (2, 2, 64, 64)),
    ],
    ids=["3D", "2D", "maps"],
)
def test_the_copy_answers_as_the_network_does_and_leaves_it_whole(build, shape):
    torch.manual_seed(0)
    network, images = build(), torch.randn(shape)
    network(3 * images + 1)  # Gives the normalisations something to do.
    names = list(network.eval().state_dict())
    with torch.no_grad():
        torch.testing.assert_close(for_inference(network, torch.device("cpu"))(images), network(images))
    assert list(network.state_dict()) == names
