"""What the evidence network takes and gives. Training and inference both follow this module.

Positions here are continuous: pixel j spans j to j + 1, and map cell i spans i to i + 1 strides.
"""

from itertools import accumulate
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from kinpose.core.geometry import OUTWARDS, Floats, area, bounds, intersection
from kinpose.core.skeleton import JOINTS, MIRROR, PART_KINDS

VERSION = 2
VERSION_KEY = "kinpose_contract"  # In an ONNX file's metadata. A file without it follows version 1.
PATCH = 14
STRIDE = 3.5
CROP_MARGIN = 1.25
CROP_PATCHES = 216
ASPECT_RANGE = (0.5, 1.5)
ARM_REACH = 0.5  # How far a crop extends over a neighbour, in square roots of the box's area.
TOUCHING_GAP = 0.1  # In the same unit.
MIN_NEIGHBOUR_SIZE = 0.4  # Likewise. Somebody smaller is far behind.
REACH_UNIT = 32  # A `box` map holds the log of a distance in these units.

_DEPTHS = {
    "joints": len(JOINTS),
    "shown": len(JOINTS),
    "owner": 3,
    "front": 1,
    "parts": len(PART_KINDS),
    "anchor": 1,
    "box": 4,
    "arm_joints": 2,
}
MAPS = {
    name: slice(end - depth, end)
    for (name, depth), end in zip(_DEPTHS.items(), accumulate(_DEPTHS.values()), strict=True)
}
MAP_COUNTS = {1: MAPS["arm_joints"].start, 2: MAPS["arm_joints"].stop}  # For each version of the contract.
WHOLE_COUNT = len(JOINTS) + 1  # Whether each joint has a position, then the pose's expected OKS.

# Which output of a mirrored canvas stands for each of the plain one.
_SWAPS = {"joints": MIRROR, "shown": MIRROR, "box": [2, 1, 0, 3]}
MIRRORED_MAPS = [
    MAPS[name].start + plane for name, depth in _DEPTHS.items() for plane in _SWAPS.get(name, range(depth))
]
MIRRORED_WHOLE = [*MIRROR, len(JOINTS)]


def canvas_size(aspect: float, patches: float) -> tuple[int, int]:
    """Return the width and height, in whole patches, of a canvas with about this aspect ratio and area."""
    columns = max(round(sqrt(patches * aspect)), 1)
    return columns * PATCH, max(round(patches / columns), 1) * PATCH


def crop_size(aspect: float, patches: float = CROP_PATCHES) -> tuple[int, int]:
    """Return the canvas size for a crop window. It takes the window's shape, so few patches go to the background."""
    return canvas_size(float(np.clip(aspect, *ASPECT_RANGE)), patches)


def touching(box: Floats, others: Floats) -> NDArray[np.bool_]:
    """Return which of the (n, 4) other boxes touch `box`, and are large enough to stand beside its person."""
    size = np.sqrt(area(box))
    near = area(intersection(box + TOUCHING_GAP * size * OUTWARDS, others)) > 0
    return np.asarray(near & (np.sqrt(area(others)) > MIN_NEIGHBOUR_SIZE * size))


def crop_window(box: Floats, others: Floats) -> Floats:
    """Return the region that a person's crop must show: their box with a margin, and an arm's reach of neighbours.

    A detected box often leaves out a hand that lies on somebody else, beside the person or below them.
    """
    reach = box + ARM_REACH * np.sqrt(area(box)) * np.array([-1, 0, 1, 1])
    margin = (CROP_MARGIN - 1) / 2 * np.tile(box[2:] - box[:2], 2) * OUTWARDS
    return bounds([box + margin, intersection(reach, others[touching(box, others)])])


def crop_step(window: Floats, size: tuple[int, int]) -> float:
    """Return the photo pixels to a canvas pixel at which a canvas of this size holds the window."""
    return float(((window[2:] - window[:2]) / size).max())


def reach_in_cells(box_maps: Floats) -> Floats:
    """Convert the four `box` maps to (rows, columns, 4) distances to the left, top, right and bottom edge."""
    return np.asarray(REACH_UNIT / STRIDE * np.exp(np.moveaxis(box_maps, 0, -1).clip(-4, 4)))
