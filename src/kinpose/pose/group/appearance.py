"""The colour terms of section 8, for which the paper gives no formulas."""

import numpy as np

from kinpose.core.candidate import Candidate
from kinpose.core.geometry import Floats
from kinpose.pose.group.sticks import LEFT, RIGHT, Sticks

LEVELS = 4  # Of each channel, in a histogram.
_ALONG, _ACROSS = (axis.reshape(-1, 1) for axis in np.meshgrid(np.linspace(0.1, 0.9, 7), (0.25, 0.5, 0.75)))


def appearance(candidate: Candidate, sticks: Sticks) -> tuple[Floats, Floats]:
    """Return the colour terms of some puppets, whether or not a stick is hidden.

    Foreground fill is (puppets, 10): the mean log ratio of the person's colours to the rest, under each stick.
    Asymmetry is (puppets, 4): the χ² distance between the colours of each left limb and its right one.
    """
    bins = np.ravel_multi_index(tuple((candidate.colours // (256 // LEVELS)).transpose(2, 0, 1)), [LEVELS] * 3)
    own, rest = (
        np.bincount(bins.ravel(), share.ravel(), LEVELS**3) + 1 for share in (candidate.mask, 1 - candidate.mask)
    )
    ratios = np.log(own / own.sum() * rest.sum() / rest)

    corners, _, _, which = sticks.distinct
    start, along, across = corners[:, :1], corners[:, 1:2] - corners[:, :1], corners[:, 3:] - corners[:, :1]
    under = candidate.grid.read(bins, start + _ALONG * along + _ACROSS * across)
    slots = under + LEVELS**3 * np.arange(len(under))[:, None]
    histograms = np.bincount(slots.ravel(), minlength=len(under) * LEVELS**3).reshape(len(under), -1) / len(_ALONG)
    left, right = histograms[which[:, LEFT]], histograms[which[:, RIGHT]]
    return ratios[under].mean(axis=1)[which], ((left - right) ** 2 / (left + right + 1e-9)).sum(axis=2) / 2
