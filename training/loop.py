"""The one training loop: seeded, resumable, and in mixed precision where the hardware has it."""

import copy
import csv
import json
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from pipelines.errors import InputError
from pipelines.networks.device import best_device, half_precision
from pipelines.networks.store import save_model, training_of
from pipelines.reading import reading
from training.rebuild.provenance import provenance

Batch = Mapping[str, Tensor]
Losses = Callable[[nn.Module, Batch], Mapping[str, Tensor]]
CURVE = "curve.csv"


@dataclass(frozen=True)
class Schedule:
    """`later_steps` are those of the folds still to be trained, and count only towards the time left.
    `start` is the folder of a model to fine-tune."""

    steps: int
    learning_rate: float = 2e-3
    weight_decay: float = 0.02
    seed: int = 0
    report_steps: int = 100
    later_steps: int = 0
    start: Path | None = None

    def rate_at(self, step: int) -> float:
        warm_up = min(1.0, (step + 1) / (0.03 * self.steps))
        return self.learning_rate * warm_up * (0.51 + 0.49 * math.cos(math.pi * step / self.steps))


def fit(
    network: nn.Module,
    draw_batch: Callable[[np.random.Generator], Batch],
    losses: Losses,
    schedule: Schedule,
    folder: Path,
    validation: Sequence[Batch] = (),
) -> None:
    """Minimise the sum of `losses`, and keep a running average of the weights as a model in `folder`.

    The folder also gets `curve.csv` and a checkpoint, from which a second call goes on. The loss on
    `validation` goes into the curve, and decides nothing. The model records each call that trained it.
    """
    device, run = best_device(), provenance(schedule.seed)
    if schedule.start:
        run["started_from"] = _load_pretrained(network, schedule.start)
    network.to(device).train()
    average = copy.deepcopy(network)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=schedule.weight_decay, fused=True)
    checkpoint = folder / "checkpoint.safetensors"
    both = nn.ModuleDict({"network": network, "average": average})
    with reading(str(checkpoint)):
        first = _resume(checkpoint, both, optimizer) if checkpoint.exists() else 0
    if first > schedule.steps:
        raise InputError(f"{folder} holds a run of more than {schedule.steps} steps. Name another folder.")
    earlier = training_of(folder) if first else []
    averaged = list(zip(_trained_tensors(average), _trained_tensors(network), strict=True))
    started, recent = time.monotonic(), []
    for step, batch in _prefetched(draw_batch, schedule.seed, range(first, schedule.steps)):
        parts = _in_mixed_precision(losses, network, batch, device)
        optimizer.param_groups[0]["lr"] = schedule.rate_at(step)
        optimizer.zero_grad()
        torch.stack(list(parts.values())).sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimizer.step()
        for mean, value in averaged:
            mean.lerp_(value, max(0.005, 10 / (step + 10)))
        recent.append([part.item() for part in parts.values()])
        done = step + 1
        if done % schedule.report_steps == 0 or done == schedule.steps:
            means = dict(zip(parts, np.mean(recent, axis=0), strict=True))
            if not np.isfinite(recent).all():
                raise InputError(
                    f"The training of {folder.name} diverged by step {done}. Lower the learning rate."
                )
            if validation:
                means["validation"] = _validate(losses, average, validation, device)
            steps = {"from_step": first, "to_step": done, "planned_steps": schedule.steps}
            save_model(folder, average, {}, [*earlier, run | steps])
            _save(checkpoint, both, optimizer, done)
            left = schedule.steps + schedule.later_steps - done
            _report(folder, done, means, (time.monotonic() - started) / (done - first) * left / 60)
            recent = []


def _prefetched(
    draw_batch: Callable[[np.random.Generator], Batch], seed: int, steps: range
) -> Iterator[tuple[int, Batch]]:
    """Each step's batch, prepared while the device works on the one before.

    There is one thread, because samplers draw from torch's one generator. No network may draw from it.
    """

    def draw(step: int) -> tuple[int, Batch]:
        rng = np.random.default_rng([seed, step])
        torch.manual_seed(int(rng.integers(2**31)))
        return step, draw_batch(rng)

    with ThreadPoolExecutor(1) as thread:
        for current, _ in pairwise(chain((thread.submit(draw, step) for step in steps), [None])):
            assert current
            yield current.result()


def _trained_tensors(network: nn.Module) -> list[Tensor]:
    """The weights that are not frozen, and the running statistics."""
    weights = [each.detach() for each in network.parameters() if each.requires_grad]
    return weights + [each for each in network.buffers() if each.is_floating_point()]


def _load_pretrained(network: nn.Module, folder: Path) -> str:
    """Returns the model's version. Layers that it lacks, or has in another size, stay as they are."""
    with reading(f"The model in {folder}"):
        stored = safetensors.torch.load_file(folder / "weights.safetensors")
        version = json.loads((folder / "model.json").read_bytes())["sha256"][:12]
    own = network.state_dict()
    fitting = {
        name: value for name, value in stored.items() if name in own and own[name].shape == value.shape
    }
    if len(fitting) < len(own) / 2:
        raise InputError(f"The model in {folder} is another kind of network.")
    network.load_state_dict(fitting, strict=False)
    return str(version)


def _in_mixed_precision(
    losses: Losses, network: nn.Module, batch: Batch, device: torch.device
) -> Mapping[str, Tensor]:
    with half_precision(device):
        return losses(network, {name: value.to(device) for name, value in batch.items()})


@torch.no_grad()
def _validate(losses: Losses, network: nn.Module, batches: Sequence[Batch], device: torch.device) -> float:
    totals = [
        sum(map(float, _in_mixed_precision(losses, network.eval(), batch, device).values()))
        for batch in batches
    ]
    return float(np.mean(totals))


def _save(path: Path, networks: nn.Module, optimizer: torch.optim.Optimizer, step: int) -> None:
    tensors = {"step": torch.tensor(step), **networks.state_dict()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer.{index}.{name}": value for name, value in state.items()}
    partial = path.with_suffix(".partial")
    safetensors.torch.save_file({name: value.contiguous() for name, value in tensors.items()}, partial)
    partial.replace(path)


def _resume(path: Path, networks: nn.Module, optimizer: torch.optim.Optimizer) -> int:
    tensors = safetensors.torch.load_file(path)
    networks.load_state_dict({name: tensors[name] for name in networks.state_dict()})
    state = optimizer.state_dict()
    parameters = optimizer.param_groups[0]["params"]
    for key, value in tensors.items():
        if key.startswith("optimizer."):
            _, index, name = key.split(".")
            # The fused optimizer needs its moments in the same memory layout as their parameter.
            moment = value if name == "step" else torch.empty_like(parameters[int(index)]).copy_(value)
            state["state"].setdefault(int(index), {})[name] = moment
    optimizer.load_state_dict(state)
    return int(tensors["step"])


def _report(folder: Path, step: int, losses: Mapping[str, float], minutes_left: float) -> None:
    with (folder / CURVE).open("a", newline="") as curve:
        writer = csv.writer(curve)
        if curve.tell() == 0:
            writer.writerow(["step", *losses])
        writer.writerow([step, *(f"{value:.5f}" for value in losses.values())])
    shown = ", ".join(f"{name} {value:.4f}" for name, value in losses.items())
    print(f"{folder.name} step {step}: {shown}; {minutes_left:.0f} min left", flush=True)
