import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

from pipelines.ct.sampling import Grid
from pipelines.radiograph.crops import apply, centred
from pipelines.radiograph.network import build_network
from training.fields import signed_depth
from training.radiograph import finder, landmarker
from training.radiograph.bones import fill
from training.radiograph.drr import CHEST_FILM, CHEST_OFFSET_MM, stored
from training.radiograph.examples import ExampleSource, training_rows
from training.radiograph.library import CHEST_YAWS_DEG, Specimens, project_library
from training.radiograph.projection import Film, beam
from training.radiograph.scene import arrange, render
from training.radiograph.specimens import Scapula


def balls(*centres_and_radii):
    grid = np.moveaxis(np.indices((100, 100, 100)), 0, -1) - 50
    mask = np.any([np.linalg.norm(grid - centre, axis=-1) < r for centre, r in centres_and_radii], axis=0)
    return fill(
        signed_depth(mask, 0.5), np.full(mask.shape, 300, np.float32), Grid((-50,) * 3, mask.shape, 1)
    )


@pytest.fixture(scope="module")
def head():
    return balls(((0, 0, 0), 24))


@pytest.fixture(scope="module")
def library(head):
    bone = balls(((-15, 0, 0), 16), ((28, -5, 34), 8))
    poles, tip = np.array([[0, 0, -18.0], [0, 0, 18.0]]), np.array([36, -5, 34.0])
    scapula = Scapula(bone, np.zeros_like(bone.hu), poles, tip)
    chests = [[stored(np.full(CHEST_FILM.shape, CHEST_OFFSET_MM, np.float32))] * len(CHEST_YAWS_DEG)]
    specimens = Specimens([scapula], [head], balls(((-30, 0, 0), 3)), chests)
    return project_library(specimens, 9, np.random.default_rng(0))


@pytest.mark.parametrize("view", [(0, 0), (35, 20), (90, 0)])
def test_a_ball_casts_its_thickness_round_its_centre(head, view):
    film = Film((-30, -30), (101, 101))
    drr = film.project(head.points_mm @ beam(*view), np.ones_like(head.hu))
    assert drr[47:54, 47:54].mean() == pytest.approx(48, abs=1.5)
    assert (np.indices(film.shape) * drr).sum(axis=(1, 2)) / drr.sum() == pytest.approx([50, 50], abs=0.05)


def test_a_raised_tube_lifts_what_lies_behind_and_a_lateral_one_moves_it_out():
    behind = np.array([0, -10, 0])
    assert behind @ beam(0, 30) == pytest.approx([0, -5])
    assert behind @ beam(30, 0) == pytest.approx([5, 0])


@pytest.mark.parametrize("seed", range(4))
def test_the_tuberosity_lies_on_the_edge_of_the_bone(library, seed):
    rng = np.random.default_rng(seed)
    scene, to_scene = arrange(library, "ap", rng), centred(200, 100)
    picture = render(scene, to_scene, 200, rng)
    column, row = np.rint(apply(np.linalg.inv(to_scene), scene.landmarks_mm[3])).astype(int)
    profile = picture[row - 2 : row + 3, column - 10 : column + 11].mean(axis=0)
    assert abs(np.diff(profile).argmin() - 9.5) <= 2.5


@pytest.mark.parametrize(
    ("model", "task"), [(finder, finder.FinderTask), (landmarker, landmarker.LandmarkerTask)]
)
def test_a_few_steps_lower_the_loss(library, model, task):
    rng, source = np.random.default_rng(0), ExampleSource(library, {})
    groups = ["ap", "abducted", "prosthesis", "y", "axillary", "chest"]
    batch = default_collate([model.sample(source.draw({group: 1}, rng), rng) for group in groups])
    torch.manual_seed(0)
    network = build_network(model.SETTINGS)
    optimizer, totals = torch.optim.Adam(network.parameters(), 3e-4), []
    for _ in range(3):
        optimizer.zero_grad()
        totals.append(sum(task.losses(network, batch).values()))
        totals[-1].backward()
        optimizer.step()
    assert totals[-1] < totals[0]


def test_no_test_image_or_its_article_is_trained_on(data_dir):
    files = [row["file"] for row in training_rows(data_dir / "radiographs")]
    assert len(files) > 500
    assert not [file for file in files if "test/" in file or "PMC4139139" in file or "lightbulb" in file]
