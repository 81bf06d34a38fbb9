"""Puppets as rectangles, and the penalties for rectangles that overlap (sections 7 and 8)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kinpose._utils.kernels import kernel
from kinpose.core.geometry import Floats, Ints
from kinpose.core.skeleton import STICKS, without_side
from kinpose.pose.group.rectangles import iou_table, rectangles

# In torso lengths. The paper's fixed aspect would make a foreshortened arm thin.
_WIDTHS = {"head": 0.33, "torso": 0.6, "upper_arm": 0.2, "forearm": 0.16, "thigh": 0.28, "lower_leg": 0.2}
_KIND_NAMES = list(map(without_side, STICKS))
WIDTHS = np.array([_WIDTHS[kind] for kind in _KIND_NAMES])
SAME_KIND = np.equal.outer(_KIND_NAMES, _KIND_NAMES)
LEFT, RIGHT = np.nonzero(np.triu(SAME_KIND, 1))
# (10, 2, 2): the two joints at each end of each stick, which are the same but for the torso.
_ENDS = np.array([[(end[0], end[-1]) for end in ends] for ends in STICKS.values()])
MAX_IOU = 0.95  # Equal rectangles would cost without end.


@dataclass(frozen=True)
class Sticks:
    """The rectangles of some puppets. A stick that has no position has no area."""

    corners: Floats  # (puppets, 10, 4, 2)
    seen: NDArray[np.bool_]  # (puppets, 10)

    @classmethod
    def of(cls, xy: Floats, seen: NDArray[np.bool_], located: NDArray[np.bool_], torso: float) -> "Sticks":
        """Build them from (puppets, 19, 2) joints. A stick is seen if most of its joints are."""
        whole = located[_ENDS].all(axis=(1, 2))
        ends = xy[:, _ENDS].mean(axis=3).reshape(-1, 2, 2)
        corners = rectangles(ends, np.tile(torso * WIDTHS * whole, len(xy)))
        return cls(corners.reshape(len(xy), -1, 4, 2), whole & (seen[:, _ENDS].mean(axis=(2, 3)) > 0.5))

    @cached_property
    def distinct(self) -> tuple[Floats, Ints, NDArray[np.bool_], Ints]:
        """The sticks without repeats: each one's corners, kind and flag, and each puppet's ten indices."""
        kinds = np.broadcast_to(np.arange(len(STICKS)), self.seen.shape).ravel()
        corners, seen = self.corners.reshape(-1, 4, 2), self.seen.ravel()
        rows = np.c_[corners[:, ::2].reshape(-1, 4), kinds, seen]
        _, first, which = np.unique(rows.view(f"V{rows[0].nbytes}"), return_index=True, return_inverse=True)
        return corners[first], kinds[first], seen[first], which.reshape(self.seen.shape)


def exclusion(first: Sticks, second: Sticks, weights: Floats) -> Floats:
    """Return -Ω for each puppet of one person against each of another.

    A hidden stick pays only where it meets one of its own kind. If it went free, a stolen arm would just flip its flag.
    """
    (corners, kinds, seen, which), (others, other_kinds, other_seen, other_which) = first.distinct, second.distinct
    pairs = np.ix_(kinds, other_kinds)
    costs = weights[pairs] * (np.outer(seen, other_seen) | SAME_KIND[pairs]) * _penalty(iou_table(corners, others))
    return summed_costs(costs, which, other_which)


def double_counting(sticks: Sticks, weights: Floats) -> Floats:
    """Return -Γ for each puppet: the same penalty, between its own seen sticks."""
    both_seen = sticks.seen[:, :, None] & sticks.seen[:, None]
    return np.asarray((np.triu(weights, 1) * both_seen * _penalty(own_overlaps(sticks.corners))).sum(axis=(1, 2)))


def _penalty(iou: Floats) -> Floats:
    return np.asarray(-np.log1p(-np.minimum(iou, MAX_IOU)))


@kernel
def own_overlaps(corners: Floats) -> Floats:
    """Return the (puppets, 10, 10) IoUs of each puppet's sticks, above the diagonal."""
    count = corners.shape[1]
    overlaps = np.zeros((len(corners), count, count))
    for puppet in range(len(corners)):
        for i in range(count - 1):
            later = iou_table(corners[puppet, i : i + 1], corners[puppet, i + 1 :])
            for j in range(i + 1, count):
                overlaps[puppet, i, j] = later[0, j - i - 1]
    return overlaps


@kernel
def summed_costs(costs: Floats, rows: Ints, columns: Ints) -> Floats:
    """Return, for each list of `rows` and each list of `columns`, the sum of the costs where they cross."""
    table, against = np.zeros((len(rows), len(columns)), np.float32), np.empty(costs.shape[1])
    for first in range(len(rows)):
        for other in range(len(against)):
            against[other] = 0
        for stick in rows[first]:
            for other in range(len(against)):
                against[other] += costs[stick, other]
        for second in range(len(columns)):
            for other in columns[second]:
                table[first, second] += against[other]
    return table
