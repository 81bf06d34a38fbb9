"""Taking the jitter out of joints and outlines, without making them lag."""

from dataclasses import replace
from itertools import product

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from kinpose.core.geometry import Floats
from kinpose.core.pose import Pose, Segmentation
from kinpose.core.skeleton import OKS_SIGMAS
from kinpose.scene import Scene

JITTER = 1.5  # In OKS sigmas of a window's side. A joint that strays further from its prediction has really moved.
MIN_GAIN = 0.3  # The least share of that stray which is followed at once.
SCORE_GAIN = 0.6
MAX_GAP = 0.25  # In seconds. Frames further apart say too little about each other.
STILL_LEVELS = 4  # The most that a pixel's brightness changes where nothing moves.
SHIMMER = 2  # In pixels: how far an outline wanders where nothing moves.


def steadied(pose: Pose, predicted: Floats, earlier_scores: Floats, side: float) -> Pose:
    """Return a pose that is drawn towards its (19, 2) `predicted` joints where it is near them.

    As in the one-euro filter, the gain rises with the speed, so a joint that really moves is followed at once.
    """
    stray = np.linalg.norm(pose.xy - predicted, axis=1) / (JITTER * OKS_SIGMAS * side)
    hold = (1 - MIN_GAIN) * np.exp(-(stray**2) / 2)
    scores = (earlier_scores + SCORE_GAIN * (pose.confidence - earlier_scores)) * (pose.confidence > 0)
    return replace(pose, xy=pose.xy + hold[:, None] * (predicted - pose.xy), confidence=scores)


def hold_outlines(segmentation: Segmentation, ids: list[int], photo: Image.Image, earlier: Scene) -> None:
    """Where the picture is still, give pixels their labels of the last frame, in place, if those still show nearby."""
    numbers = np.zeros(max([0, *ids, *earlier.front_to_back]) + 1, np.uint16)
    numbers[ids] = np.arange(1, len(ids) + 1)
    owners, parts, before = segmentation.owners, segmentation.parts, numbers[earlier.person_image]
    change = ImageChops.difference(photo.convert("L"), earlier.open_photo().convert("L")).filter(ImageFilter.BoxBlur(2))
    differs = (owners != before) | (parts != earlier.part_image)
    ys, xs = np.nonzero(differs & (np.asarray(change) <= STILL_LEVELS) & ((before > 0) == (earlier.person_image > 0)))
    # Without that support, a pixel that somebody has left would be theirs for as long as nothing moves there.
    supported, old_owners, old_parts = np.zeros(len(ys), bool), before[ys, xs], earlier.part_image[ys, xs]
    for down, across in product((-SHIMMER, 0, SHIMMER), repeat=2):
        near = (ys + down).clip(0, photo.height - 1), (xs + across).clip(0, photo.width - 1)
        supported |= (owners[near] == old_owners) & (parts[near] == old_parts)
    held = ys[supported], xs[supported]
    owners[held], parts[held] = old_owners[supported], old_parts[supported]
