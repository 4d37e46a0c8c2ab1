from threading import Semaphore

import pytest
import torch
from torch import nn

from pipelines.errors import InputError
from pipelines.networks.store import training_of
from training.loop import Schedule, fit


def batch(rng):
    return {"x": torch.tensor(rng.normal(size=(8, 2))).float()}


def losses(network, batch):
    return {"square": (network(batch["x"])[:, 0] - batch["x"].sum(dim=1)).float().square().mean()}


def run(folder, losses=losses):
    torch.manual_seed(0)
    fit(nn.Linear(2, 1), batch, losses, Schedule(30, 0.1, report_steps=10), folder, [{"x": torch.eye(2)}])
    return (folder / "weights.safetensors").read_bytes(), (folder / "curve.csv").read_text()


def test_an_interrupted_run_ends_like_an_unbroken_one(tmp_path, capsys):
    calls = iter(range(16))

    def interrupted(network, batch):
        next(calls)
        return losses(network, batch)

    with pytest.raises(StopIteration):
        run(tmp_path / "broken", interrupted)
    capsys.readouterr()
    resumed = run(tmp_path / "broken")
    assert capsys.readouterr().out.count("min left") == 2
    assert resumed == run(tmp_path / "whole")
    header, first, _, last = (line.split(",") for line in resumed[1].splitlines())
    assert header == ["step", "square", "validation"]
    assert float(last[2]) < float(first[2])


def test_a_checkpoint_that_does_not_fit_the_run_is_named(tmp_path):
    weights, _ = run(tmp_path)
    with pytest.raises(InputError, match="more than 20 steps"):
        fit(nn.Linear(2, 1), batch, losses, Schedule(20), tmp_path)
    with pytest.raises(InputError, match=r"checkpoint\.safetensors cannot be read"):
        fit(nn.Linear(3, 1), batch, losses, Schedule(40), tmp_path)
    assert (tmp_path / "weights.safetensors").read_bytes() == weights


def test_a_run_that_diverges_saves_no_model(tmp_path):
    with pytest.raises(InputError, match="diverged"):
        run(tmp_path, lambda network, batch: {"nan": losses(network, batch)["square"] * torch.nan})
    assert not (tmp_path / "model.json").exists()


def test_the_next_batch_is_drawn_while_the_network_works(tmp_path):
    drawn = Semaphore(0)

    def counted(rng):
        drawn.release()
        return batch(rng)

    def waiting(network, given):
        assert next(steps) or all(drawn.acquire(timeout=30) for _ in range(2))
        return losses(network, given)

    steps = iter(range(2))
    fit(nn.Linear(2, 1), counted, waiting, Schedule(2, seed=5), tmp_path)
    [record] = training_of(tmp_path)
    assert (record["seed"], record["from_step"], record["to_step"]) == (5, 0, 2)
