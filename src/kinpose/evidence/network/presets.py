"""How much work each preset asks of the network. Areas are in patches of 14 x 14 pixels."""

import sys
from dataclasses import dataclass, replace

from kinpose.core.options import Preset
from kinpose.evidence.network.contract import CROP_PATCHES

PEAK_THRESHOLD = 0.18  # On the anchor heatmap. A preset may ask for more.


@dataclass(frozen=True)
class PresetConfig:
    """The settings of the search and the crops."""

    first_patches: int  # Of the first pass over the whole photo.
    small_person: float  # The root of a box's area on a canvas, below which the search zooms in.
    finest_step: float  # Photo pixels to a canvas pixel, below which it does not.
    peak_threshold: float  # Of an anchor that gets a crop.
    crop_patches: int
    recrop_iou: float  # Between the box of a prompt and that of its answer, below which it is taken again. 0: never.
    refine_budget: int  # The most crops that refinement may ask for, in one photo.
    edges: bool = True  # Whether the edge network redraws the outlines.


_BALANCED = PresetConfig(480, 60, 1.5, PEAK_THRESHOLD, CROP_PATCHES, 0.5, refine_budget=3)
PRESETS: dict[Preset, PresetConfig] = {
    "fast": PresetConfig(340, 45, 2, 0.33, 180, 0, refine_budget=0, edges=False),
    "balanced": _BALANCED,
    "accurate": replace(_BALANCED, recrop_iou=0.78, refine_budget=sys.maxsize),
}
