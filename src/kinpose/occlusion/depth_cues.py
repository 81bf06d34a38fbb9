"""Who touches whom, and the cues for which of two is in front. Their names are keys in the fitted files."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from kinpose._utils.graphs import Pair
from kinpose.core.geometry import Floats, area
from kinpose.core.logistic import Cues, logit
from kinpose.core.pose import Segmentation
from kinpose.core.skeleton import FACE
from kinpose.core.window import forced_order

CONTACT_GRID = 512  # Along the photo's longer side.
CONTACT_CELLS = 2
STATURE_RATIO = 1.6  # Of two people's heads and shoulders.


def depth_cues(segmentation: Segmentation, pair: Pair) -> Cues:
    """Return the cues that the pair's first pose is in front. Swapping the pair negates each."""
    forward, backward = (_one_way_cues(segmentation, *way) for way in (pair, pair[::-1]))
    cues: dict[str, float | Floats] = {name: forward[name] - backward[name] for name in forward}
    first, second = (segmentation.poses[index] for index in pair)
    if first.window and second.window:
        # The first paper's rules (section 4.2) are cues and not law, as a child may sit behind a lap.
        cues["forced"] = forced_order(first.window, second.window)
        ratio = np.log(first.window.side / second.window.side)
        cues["much_nearer"] = excess = beyond_stature(ratio)
        cues["nearer"] = ratio - excess
        cues["whole"] = first.visibility.mean() - second.visibility.mean()
    return {name: np.asarray(cue) for name, cue in cues.items()}


def beyond_stature(log_ratio: Floats) -> Floats:
    """Return the part of a log ratio of sizes that is too large for a child and an adult, and so shows distance."""
    return np.asarray(log_ratio - np.clip(log_ratio, -np.log(STATURE_RATIO), np.log(STATURE_RATIO)))


def _one_way_cues(segmentation: Segmentation, front: int, back: int) -> dict[str, float]:
    pose, other = segmentation.poses[front], segmentation.poses[back]
    pixels, owners, in_front = segmentation.pixels, segmentation.owners, other.candidate.in_front
    under_other = pixels.read(owners, other.candidate.grid.centres())
    contact = (under_other == front + 1) & ndimage.maximum_filter(under_other == back + 1, 9)
    covered = (pixels.read(owners, other.xy) == front + 1) & other.placed
    size = np.sqrt(area(pose.candidate.box) + area(other.candidate.box))
    return {
        "front": float(logit(in_front[contact].mean())) if in_front is not None and contact.any() else 0.0,
        "covers": float(np.log1p((covered * (1 - other.visibility)).sum())),
        "lower": float(np.tanh(4 * (pose.candidate.box[3] - other.candidate.box[3]) / size) / 2),
        "lower_face": float(np.tanh(4 * (pose.xy[FACE, 1].mean() - other.xy[FACE, 1].mean()) / size) / 2),
        "larger": float(np.log(area(pose.candidate.box)) / 2),
    }


def touching_pairs(owners: NDArray[np.uint16]) -> list[Pair]:
    """Return the pairs of pose indices, lower first, whose pixels in `owners` meet or nearly do."""
    stride = max(max(owners.shape) // CONTACT_GRID, 1)
    coarse, pairs = owners[::stride, ::stride], set()
    for index, window in enumerate(ndimage.find_objects(coarse)):
        if window:
            around = coarse[tuple(slice(max(s.start - CONTACT_CELLS, 0), s.stop + CONTACT_CELLS) for s in window)]
            beside = around[ndimage.maximum_filter(around == index + 1, 2 * CONTACT_CELLS + 1)]
            pairs |= {(index, other - 1) for other in np.unique(beside).tolist() if other > index + 1}
    return sorted(pairs)
