"""How much work each preset asks of the network. Areas are in patches of 14 x 14 pixels."""

import sys
from dataclasses import dataclass, replace

from kinpose.evidence.contract import CROP_PATCHES
from kinpose.settings import Preset


@dataclass(frozen=True)
class Effort:
    first_patches: int  # Of the first look at the whole photo.
    small_person: float  # The root of a box's area on a canvas, below which the search looks closer.
    finest_step: float  # Photo pixels to a canvas pixel, below which it does not.
    faintest_peak: float  # Of an anchor that gets a crop.
    crop_patches: int
    most_crops: int  # Of one anchor, while its box is off.
    second_looks: int  # The most crops that `joint` may ask for again, in one photo.


_BALANCED = Effort(480, 60, 1.5, 0.18, CROP_PATCHES, 3, second_looks=3)
EFFORTS: dict[Preset, Effort] = {
    "fast": Effort(340, 45, 2, 0.25, 96, 1, second_looks=0),
    "balanced": _BALANCED,
    "accurate": replace(_BALANCED, second_looks=sys.maxsize),
}
