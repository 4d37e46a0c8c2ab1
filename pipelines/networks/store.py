"""A model is a folder: `weights.safetensors`, and `model.json` with its settings and checksum."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from pipelines.errors import InputError
from pipelines.findings import ModelId
from pipelines.networks.device import best_device, half_precision
from pipelines.networks.ensemble import Ensemble
from pipelines.networks.inference import for_inference

SHIPPED = Path(__file__).parent.parent / "weights"
FORMAT = 1
# The setting with a model's limits and interval scales. A model without it gets the defaults.
LIMITS = "limits"
BETTER, NO_DIFFERENT, WORSE = "better", "no different", "worse"
_ARCHITECTURES = ("unet", "network")
_CHANNELS = ("inputs", "outputs", "maps", "scores")

Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Model:
    """A network ready to run, with the settings that it was trained with."""

    id: ModelId
    settings: Settings
    network: nn.Module
    device: torch.device

    @cached_property
    def _fast(self) -> nn.Module:
        return for_inference(self.network, self.device)

    def __call__(self, batch: Tensor) -> Any:
        """To three digits at least: a GPU computes in float16."""
        on_gpu = self.device.type == "cuda"
        return self._run(batch, torch.autocast("cuda", torch.float16) if on_gpu else nullcontext())

    def in_half_precision(self, batch: Tensor) -> Any:
        """Faster and in less memory, for an answer that needs only two digits."""
        return self(batch) if self.device.type == "cuda" else self._run(batch, half_precision(self.device))

    def _run(self, batch: Tensor, precision: AbstractContextManager) -> Any:
        network = self._fast
        with torch.inference_mode(), precision:
            output = network(batch.to(self.device))
            return _plain(output) if isinstance(output, Tensor) else tuple(map(_plain, output))


def _plain(output: Tensor) -> Tensor:
    return output.to(torch.float32, memory_format=torch.contiguous_format)


def _checksum(weights: bytes, settings: Settings) -> str:
    return hashlib.sha256(weights + json.dumps(settings, sort_keys=True).encode()).hexdigest()


def _halved(value: Tensor) -> Tensor:
    return value.half() if value.is_floating_point() and value.half().isfinite().all() else value


def save_model(
    folder: Path, network: nn.Module, settings: Settings, training: Sequence[Settings] = ()
) -> None:
    """Store the weights in half precision, where they fit. The folder's name is the model's name.

    `training` records the runs that made the weights. It is no part of the checksum.
    """
    weights = safetensors.torch.save(
        {name: _halved(value).cpu().contiguous() for name, value in network.state_dict().items()}
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "weights.safetensors").write_bytes(weights)
    _write_manifest(folder, _description(weights, settings, training))


def own_or_shipped(folder: Path, name: str) -> Path:
    return (folder if (folder / name).is_dir() else SHIPPED) / name


def settings_of(folder: Path) -> dict[str, Any]:
    return _manifest(folder)["settings"]


def training_of(folder: Path) -> list[Settings]:
    """The recorded runs of the model in `folder`, if there is one."""
    return _manifest(folder).get("training", []) if (folder / "model.json").exists() else []


def update_settings(folder: Path, changes: Settings, run: Settings) -> None:
    """Store what `run` fitted after the training, such as limits, beside the unchanged weights."""
    settings = {**settings_of(folder), **changes}
    weights, runs = (folder / "weights.safetensors").read_bytes(), [*training_of(folder), run]
    _write_manifest(folder, _manifest(folder) | _description(weights, settings, runs))


def _description(weights: bytes, settings: Settings, training: Sequence[Settings]) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "sha256": _checksum(weights, settings),
        "settings": settings,
        "training": training,
    }


def _manifest(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "model.json").read_bytes())


def _write_manifest(folder: Path, manifest: Settings) -> None:
    """In one step, since a node may be reading it."""
    partial = folder / "model.partial"
    partial.write_text(json.dumps(manifest, indent=1) + "\n")
    partial.replace(folder / "model.json")


def store_verdict(folder: Path, word: str, patients: int) -> None:
    """How the model did against the shipped one. It is no part of the checksum, and goes with the weights."""
    _write_manifest(folder, _manifest(folder) | {"verdict": {"result": word, "patients": patients}})


def worse_models(folder: Path) -> list[str]:
    """The names of those in `folder` that would be served, and whose stored verdict is `WORSE`."""
    served = (folder / path.parent.name for path in sorted(SHIPPED.glob("*/model.json")))
    return [
        each.name
        for each in served
        if each.is_dir() and _manifest(each).get("verdict", {}).get("result") == WORSE
    ]


def _check_fit(name: str, settings: Settings) -> None:
    """A model that takes a shipped one's place needs its preprocessing settings and its channels."""
    if (SHIPPED / name).exists():
        for key, shipped in settings_of(SHIPPED / name).items():
            if key in _ARCHITECTURES:
                fits = all(settings.get(key, shipped).get(each) == shipped.get(each) for each in _CHANNELS)
            else:
                fits = key in settings or key == LIMITS
            if not fits:
                raise ValueError(f"The setting {key} does not fit.")


def load_model(folder: Path, build: Callable[[Settings], nn.Module]) -> Model:
    """Verify a model's folder, and load it into the network that `build` makes from its settings.

    With the setting `members`, the model is an ensemble of so many such networks.
    """
    try:
        manifest = _manifest(folder)
        weights = (folder / "weights.safetensors").read_bytes()
        version, settings, checksum = manifest["format"], manifest["settings"], manifest["sha256"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"The model in {folder} cannot be read: {error}") from error
    if version != FORMAT:
        raise InputError(f"The model in {folder} has format {version}; this release reads format {FORMAT}.")
    if checksum != _checksum(weights, settings):
        raise InputError(f"The model in {folder} is damaged: its checksum does not match.")
    try:
        _check_fit(folder.name, settings)
        members = settings.get("members")
        network = Ensemble(build(settings) for _ in range(members)) if members else build(settings)
        network.load_state_dict(safetensors.torch.load(weights))
    except (
        AttributeError,
        KeyError,
        TypeError,
        ValueError,
        RuntimeError,
        safetensors.SafetensorError,
    ) as error:
        raise InputError(f"The model in {folder} is not a {folder.name} network.") from error
    device = best_device()
    return Model(ModelId(folder.name, checksum[:12]), settings, network.to(device).eval(), device)
