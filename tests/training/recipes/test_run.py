from dataclasses import replace

import numpy as np
import pytest
import torch

from pipelines.errors import InputError
from pipelines.findings import AngleFinding, Declined, Thresholds
from pipelines.models import Models
from pipelines.networks.store import WORSE, store_verdict, worse_models
from pipelines.radiograph.networks import examine
from training.recipes.run import run_recipe, task_for
from training.recipes.settings import load_recipe
from training.sets.splits import unseen_by

BRIEF = {"steps": 1, "batch_size": 2}
SMALL = BRIEF | {"size": 64, "start": "random"}


def changed(models, phantom):
    return [model.name for model in models.ids if model not in phantom.models.ids]


def test_the_ct_papers_recipe_is_served(phantom, tmp_path):
    recipe = load_recipe("ct-paper", **SMALL, folds=2, widths=[2, 4, 4, 4, 4])
    folder = run_recipe(recipe, phantom.scans, tmp_path)
    models = Models.load(tmp_path)
    assert changed(models, phantom) == ["ct_outliner"]
    assert [len(fold) for fold in models.ct.outliner.network] == [4, 4]
    assert models.measure_ct(phantom.volume, Thresholds())[0].models == models.ct.ids
    assert unseen_by(tmp_path, phantom.scans) == phantom.scans[2:]
    left_out = [unseen_by(fold, phantom.scans[:2]) for fold in (tmp_path / "folds").iterdir()]
    assert sorted(case.patient for (case,) in left_out) == ["case-0", "case-1"]
    assert all(b"case-" not in path.read_bytes() for path in folder.iterdir())


def test_a_run_is_seeded_resumes_and_keeps_its_folder(phantom, tmp_path):
    recipe, cases = load_recipe("ct", **BRIEF), phantom.scans[:1]
    first, again, other = (
        (run_recipe(recipe, cases, tmp_path / name) / "model.json").read_text() for name in "aab"
    )
    assert first == again == other
    store_verdict(tmp_path / "a" / "ct_outliner", WORSE, 10)
    run_recipe(recipe, cases, tmp_path / "a")
    assert worse_models(tmp_path / "a"), "Running fit again must not clear a verdict."
    for recipe_now, cases_now in [(load_recipe("ct", **BRIEF, seed=1), cases), (recipe, phantom.scans[1:])]:
        with pytest.raises(InputError, match="another recipe or other labels"):
            run_recipe(recipe_now, cases_now, tmp_path / "a")


@pytest.mark.parametrize(
    ("lines", "shape", "unchanged"),
    [("", (160, 128), []), ("frozen_levels = 1\npatch_width_mm = 96", (160, 96), ["down.0"])],
)
def test_the_outliner_learns_from_patches_and_keeps_levels_only_if_told(
    phantom, tmp_path, lines, shape, unchanged
):
    (path := tmp_path / "mine.toml").write_text(f'network = "outliner"\nlearning_rate = 0.01\n{lines}')
    recipe = load_recipe(str(path), **BRIEF)
    task = task_for(recipe, phantom.scans[:1], tmp_path)
    batch = task.batch(task.sources(task.cases, "network"), np.random.default_rng(0))
    assert batch["image"].shape[2:] == batch["classes"].shape[1:] == shape
    run_recipe(recipe, phantom.scans[:1], tmp_path)
    tuned, shipped = Models.load(tmp_path).ct.outliner, phantom.models.ct.outliner
    same = [
        name[:6]
        for name, weight in tuned.network.named_parameters()
        if weight.ndim == 4 and torch.equal(weight, shipped.network.get_parameter(name))
    ]
    assert same == unchanged
    assert tuned.settings == shipped.settings, "The shipped limits and interval scales must stay."


def test_fine_tuning_moves_a_landmark_and_changes_no_judgement(phantom, tmp_path):
    run_recipe(
        load_recipe("radiograph", steps=20, batch_size=4, validation_share=0), phantom.radiographs, tmp_path
    )
    held_out, tuned = phantom.radiographs[-1], Models.load(tmp_path)
    true = np.mean(list(held_out.landmarks_px.values()), axis=0)
    before, after = (
        models.measure_radiographs([held_out.read_radiograph()])[0] for models in (phantom.models, tuned)
    )
    assert abs(after.landmarks_px[2, 0] - true[2, 0]) < abs(before.landmarks_px[2, 0] - true[2, 0]) - 1
    crops = torch.randn(1, 2, 64, 64)
    assert torch.equal(tuned.radiograph.landmarks(crops)[1], phantom.models.radiograph.landmarks(crops)[1])


def test_the_radiograph_papers_recipes_are_served(phantom, tmp_path):
    cases = phantom.radiographs
    with pytest.raises(InputError, match="axillary or y"):
        run_recipe(load_recipe("views-paper", **SMALL), cases, tmp_path)
    viewed = [replace(case, view=view) for case, view in zip(cases, ["ap", "axillary", "y"], strict=False)]
    run_recipe(load_recipe("views-paper", **SMALL), viewed, tmp_path)
    run_recipe(load_recipe("radiograph-paper", **SMALL, folds=2), cases, tmp_path)
    models = Models.load(tmp_path)
    assert changed(models, phantom) == ["radiograph_finder", "radiograph_landmarks"]
    seen, _ = examine(phantom.radiograph, models.radiograph)
    assert seen.views != examine(phantom.radiograph, phantom.models.radiograph)[0].views
    assert sum(seen.views.values()) == pytest.approx(1, abs=1e-4)
    (finding,) = models.measure_radiographs([phantom.radiograph])
    assert isinstance(finding, Declined), "One step from random weights must not give a number."

    # Members that answer with the training targets must give back the labels.
    task = task_for(load_recipe("radiograph-paper", size=256), cases, tmp_path)
    ((_, label), _) = task.read(cases[0])
    landmarks = models.radiograph.landmarks
    landmarks.settings["paper"]["size"] = 256
    for member in landmarks.network.paper:
        member.forward = lambda _: task.target(label, np.eye(3))[None]
    taught = replace(phantom.models, radiograph=replace(phantom.models.radiograph, landmarks=landmarks))
    (finding,) = taught.measure_radiographs([cases[0].read_radiograph()])
    assert isinstance(finding, AngleFinding)
    assert finding.landmarks_px == pytest.approx(cases[0].landmarks_px["first"], abs=0.7)
