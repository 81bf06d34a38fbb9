"""The training loop, and the checkpoints that let it stop and go on."""

import pickle
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import DataLoader, Dataset

from kinpose._utils.files import replacing
from kinpose.errors import ModelError
from kinpose.evidence.network.prompt import PROMPT_PLANES
from kinpose.training.network.architecture import DEPTH, Network
from kinpose.training.network.losses import Batch, crop_losses, scene_losses
from kinpose.training.network.muon import FloatMuon, has_fast_bfloat16
from kinpose.training.network.packs import Record
from kinpose.training.network.recipe import Recipe
from kinpose.training.network.samples import Sampler
from kinpose.training.network.weights import History

CROP_BATCHES, SCENE_BATCHES = 4, 2  # A step's crops and scenes come in this many shapes.
WARM_UP_STEPS = 40
GROWING_SHARE = 0.85  # After this share of a run, canvases are mostly as large as in use.
AVERAGED_SHARE = 0.03  # The moving average of the weights spans about this share of a run.
RATE_DECAY_PER_BLOCK = 0.9
SCENE_WEIGHT = 0.5


class Steps(Dataset[list[Batch]]):
    """The batches of each step. They depend on the step's number alone, so a resumed run sees the same."""

    def __init__(self, records: Sequence[Record], recipe: Recipe) -> None:
        self._sampler, self._recipe = Sampler(records), recipe

    def __getitem__(self, step: int) -> list[Batch]:
        recipe, rng = self._recipe, np.random.default_rng([self._recipe.seed, step])
        growth, turn = min(step / (GROWING_SHARE * recipe.steps), 1) ** 3, recipe.seed * recipe.steps + step

        def areas(limits: tuple[int, int], count: int) -> list[float]:
            """Draw canvas areas. All sizes occur throughout, as the presets use them all."""
            shares = rng.beta(1 + 2 * growth, 2.5 - 1.5 * growth, count)
            return list(limits[0] * (limits[1] / limits[0]) ** shares)

        scene_areas = areas(recipe.scene_patches, min(SCENE_BATCHES, recipe.scenes))
        crop_areas = areas(recipe.crop_patches, min(CROP_BATCHES, recipe.crops))
        batches = self._sampler.scenes(turn * recipe.scenes, recipe.scenes, scene_areas, rng)
        batches += self._sampler.crops(turn * recipe.crops, recipe.crops, crop_areas, rng)
        batches.sort(key=lambda batch: -batch["photo"].size)  # So that the threads end together.
        return [{name: _compact(values) for name, values in batch.items()} for batch in batches]


def _compact(values: NDArray[Any]) -> torch.Tensor:
    return torch.from_numpy(values.astype(np.float32) if values.dtype == np.float64 else values)


class Trainer:
    """Trains a network, and keeps an exponential moving average of its weights in `average`."""

    def __init__(self, network: Network, records: Sequence[Record], recipe: Recipe, threads: int) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = deepcopy(self.network).requires_grad_(False)
        self.recipe, self.step = recipe, 0
        self._steps, self._threads = Steps(records, recipe), threads
        self._bfloat16 = self.device.type == "cuda" or has_fast_bfloat16()
        self._optimisers = _optimisers(self.network, recipe, torch.optim.Muon if self._bfloat16 else FloatMuon)

    def run(self) -> Iterator[dict[str, float]]:
        """Take the remaining steps, and yield the losses of each."""
        on_gpu = self.device.type == "cuda"
        loader = DataLoader(
            self._steps,
            batch_size=None,
            sampler=range(self.step, self.recipe.steps),
            num_workers=self._threads - 1 if on_gpu else self._threads // 2,
        )
        # On a processor, whole batches side by side beat one batch split over the cores.
        lanes = 1 if on_gpu else min(self._threads, CROP_BATCHES + SCENE_BATCHES)
        with ThreadPoolExecutor(lanes, initializer=_prepare_thread, initargs=(self._threads // lanes,)) as pool:
            for batches in loader:
                totals: dict[str, float] = defaultdict(float)
                for losses in pool.map(self._backpropagate, batches):
                    for name, loss in losses.items():
                        totals[name] += loss
                self._set_rates()
                if pool.submit(torch.nn.utils.clip_grad_norm_, self.network.parameters(), 3).result().isfinite():
                    list(pool.map(lambda optimiser: optimiser.step(), self._optimisers))
                self.network.zero_grad()
                self.step += 1
                self._update_average()
                yield totals

    def _backpropagate(self, batch: Batch) -> dict[str, float]:
        """Add a batch's gradients to the network's, and return its weighted losses."""
        batch = {name: values.to(self.device).float() for name, values in batch.items()}
        photo = batch["photo"].contiguous(memory_format=torch.channels_last)
        prompt = batch.get("prompt", photo.new_zeros(len(photo), PROMPT_PLANES, *batch["parts"].shape[1:]))
        prompt = prompt.contiguous(memory_format=torch.channels_last)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._bfloat16):
            maps, whole = self.network(photo, prompt)
        if "prompt" in batch:
            losses, share = crop_losses(maps, whole, batch), len(photo) / self.recipe.crops
        else:
            losses, share = scene_losses(maps, batch), SCENE_WEIGHT * len(photo) / self.recipe.scenes
        weighted = share * torch.stack(list(losses.values()))
        weighted.sum().backward()  # type: ignore[no-untyped-call]
        return dict(zip(losses, weighted.tolist(), strict=True))

    @torch.no_grad()
    def _update_average(self) -> None:
        span = max(min(AVERAGED_SHARE * self.recipe.steps, self.step / 4), 1)
        for mean, weight in zip(self.average.parameters(), self.network.parameters(), strict=True):
            if weight.requires_grad:
                mean.lerp_(weight, 1 / span)

    def _set_rates(self) -> None:
        """Set the learning rates: a short warm-up, a plateau, then a linear decay to zero."""
        warm_up = min(WARM_UP_STEPS, self.recipe.steps / 4)
        level = min((self.step + 1) / warm_up, 1, 1.3 * (1 - self.step / self.recipe.steps))
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = level * group["peak"]

    def save(self, path: Path, history: History) -> None:
        """Write a checkpoint."""
        state = {
            "history": history,
            "step": self.step,
            "network": self.network.state_dict(),
            "average": self.average.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self._optimisers],
        }
        with replacing(path) as file:
            torch.save(state, file)

    def resume(self, path: Path, history: History) -> None:
        """Load a checkpoint. Raises `ModelError` if it is damaged or from another run."""
        try:
            state = torch.load(path, self.device, weights_only=True)
        except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
            raise ModelError(f"{path} is damaged, or is not a checkpoint: delete it to start again") from error
        if state.get("history") != history:
            raise ModelError(
                f"{path} is from a run with other packs or settings: repeat those, or choose another folder"
            )
        self.step = state["step"]
        self.network.load_state_dict(state["network"])
        self.average.load_state_dict(state["average"])
        for optimiser, saved in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)


def _prepare_thread(threads: int) -> None:
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)


def _optimisers(network: Network, recipe: Recipe, muon: type[torch.optim.Muon]) -> list[torch.optim.Optimizer]:
    """Return Muon for the blocks' matrices, which learn far sooner with it, and AdamW for the rest."""
    optimisers: list[torch.optim.Optimizer] = []
    rates = dict.fromkeys(network.parameters(), recipe.head_rate)
    for index, block in enumerate(network.blocks):
        block.requires_grad_(index >= recipe.frozen_blocks)
        rate = recipe.trunk_rate * RATE_DECAY_PER_BLOCK ** (DEPTH - 1 - index)
        rates |= dict.fromkeys(block.parameters(), rate)
        if matrices := [weight for weight in block.parameters() if weight.dim() == 2 and weight.requires_grad]:
            group = {"params": matrices, "peak": rate}
            optimisers.append(muon([group], momentum=0.9, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"))
            rates = {weight: rate for weight, rate in rates.items() if weight not in set(matrices)}
    for weight in (*network.embed.parameters(), network.class_token, network.places):
        weight.requires_grad_(recipe.frozen_blocks == 0)
        rates[weight] = 0.1 * recipe.trunk_rate * RATE_DECAY_PER_BLOCK**DEPTH
    by_rate = defaultdict(list)
    for weight, rate in rates.items():
        if weight.requires_grad:
            by_rate[rate].append(weight)
    groups = [{"params": weights, "peak": rate} for rate, weights in by_rate.items()]
    return [*optimisers, torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0)]
