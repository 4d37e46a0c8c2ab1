import torch

from pipelines.radiograph.crops import cut, network_input, similarity
from pipelines.radiograph.landmarks import crop_to_joint, fit_joint, peaks
from training.radiograph.frozen import frozen_copy


@torch.no_grad()
def test_the_frozen_encoder_leaves_the_landmarks_where_they_are(phantom):
    model = phantom.models.radiograph.landmarks
    to_picture = fit_joint(phantom.points, similarity(mirrored=True)) @ crop_to_joint(model.settings)
    image = network_input([cut(phantom.radiograph.pixels, to_picture, model.settings["size"])])
    exact, frozen = (
        peaks(model.network.decode(encoder.encode(image)))[0]
        for encoder in (model.network, frozen_copy(model))
    )
    assert model.settings["network"]["stride"] * (exact - frozen).abs().max() < 0.3
