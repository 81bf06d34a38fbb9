"""All the steps of `kinpose train edges`."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from rich.progress import Progress

from kinpose._utils.files import replacing
from kinpose._utils.parallel import parallel_map
from kinpose.errors import LabelError
from kinpose.estimator import Estimator
from kinpose.segment.outlines import MARGIN, TILE
from kinpose.training.edges.architecture import EdgeUNet
from kinpose.training.edges.samples import Outline, is_sharp, outlines_of
from kinpose.training.network.muon import has_fast_bfloat16
from kinpose.training.network.packs import read_pack

BATCH, RATE = 48, 6e-3
MAX_PHOTOS = 700  # Of each pack.


def collect_outlines(model: Path, packs: Sequence[Path], threads: int, progress: Progress) -> list[Outline]:
    """Run a network on the packs' photos that have exact masks. Raises `LabelError` if it finds nobody in them."""
    records = [record for pack in packs for record in list(filter(is_sharp, read_pack(pack)))[:MAX_PHOTOS]]
    estimator = Estimator(model=model, threads=1)
    found = parallel_map(lambda record: list(outlines_of(record, estimator)), records, threads)
    if not (outlines := [one for some in progress.track(found, len(records), description="Photos") for one in some]):
        raise LabelError("the packs hold no large photo with exact masks: make one with `train pack --label-masks`")
    return outlines


def fit_edges(outlines: Sequence[Outline], steps: int, progress: Progress) -> EdgeUNet:
    """Train a new edge network. A longer outline is drawn more often."""
    torch.manual_seed(0)
    network, rng = EdgeUNet(), np.random.default_rng(0)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), RATE, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, steps + 1, pct_start=0.1, anneal_strategy="linear")
    lengths = np.sqrt([len(outline.points) for outline in outlines])
    inner = np.s_[..., MARGIN // 2 : -MARGIN // 2, MARGIN // 2 : -MARGIN // 2]
    for _ in progress.track(range(steps), description="Steps"):
        drawn = rng.choice(len(outlines), BATCH, p=lengths / lengths.sum())
        tiles = torch.from_numpy(np.array([outlines[index].tile(rng) for index in drawn])) / 255
        with torch.autocast("cpu", enabled=has_fast_bfloat16()):
            logits = network(tiles[:, :4].contiguous(memory_format=torch.channels_last))
        loss = F.binary_cross_entropy_with_logits(logits.float()[inner], tiles[:, 4:5][inner], tiles[:, 5:][inner])
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()
    return network.eval()


def export_edges(network: EdgeUNet, path: Path) -> None:
    """Write it as ONNX."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            network,
            (torch.zeros(1, 4, TILE, TILE),),
            graph := io.BytesIO(),  # type: ignore[arg-type]
            input_names=["tiles"],
            dynamic_axes={"tiles": {0: "n"}},
            opset_version=20,
            dynamo=False,
        )
    with replacing(path) as file:
        file.write(graph.getvalue())
