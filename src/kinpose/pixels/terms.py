"""One candidate's terms of eq. 1, as gains over the background for each of its 11 parts in each cell near it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from kinpose.assembly.limbs import LimbPrior
from kinpose.assembly.paint import joint_spots
from kinpose.assembly.pose import Pose
from kinpose.body import KIND_OF_PART
from kinpose.grid import OUTWARDS, Floats, Grid, Window, intersection
from kinpose.pixels.colour import colour_ratio
from kinpose.pixels.field import Field
from kinpose.pixels.mask import distances
from kinpose.pixels.model import Energy
from kinpose.stumps import Stumps

FAINTEST_OWN = 0.05
MARGIN_CELLS = 3
SUREST = 6.0  # The largest log ratio.
KINDS = KIND_OF_PART[1:] - 1


@dataclass(frozen=True)
class Terms:
    window: Window
    cells: Grid
    own: Floats
    uncovered: Floats  # That nobody else shows in the cell.
    gains: Mapping[str, Floats]  # Each is (rows, columns) or (11, rows, columns).

    @classmethod
    def of(cls, pose: Pose, field: Field, mask: Stumps, limbs: LimbPrior) -> "Terms | None":
        """None for a candidate who claims no cell, unless the user vouches for them."""
        candidate, maps = pose.candidate, pose.candidate.grid
        own = np.maximum(candidate.own, joint_spots(pose))
        if not len(claimed := maps.centres()[own > FAINTEST_OWN]):
            if not candidate.id:
                return None
            claimed = maps.box.reshape(2, 2)
        bounds = np.r_[claimed.min(axis=0), claimed.max(axis=0)] + MARGIN_CELLS * maps.step[0] * OUTWARDS
        if not (found := field.grid.within(intersection(bounds, maps.box))):
            return None
        window, cells = found
        own, other = _claims(pose, cells)
        gains = {
            "colour": colour_ratio(field.colours[window], own),
            "somebody": field.somebody[window],
            "kind": field.kinds[:, *window][KINDS],
            "superpixel": field.superpixels[:, *window][KINDS],
        }
        return cls(window, cells, own, 1 - other, gains).posed(pose, mask, limbs)

    def posed(self, pose: Pose, mask: Stumps, limbs: LimbPrior) -> "Terms":
        """With the terms that depend on which of the candidate's puppets it is."""
        maps = pose.candidate.grid
        _, maps = maps.within(self.cells.box + MARGIN_CELLS * maps.step[0] * OUTWARDS) or (None, maps)
        scores = mask.scores(distances(pose, maps.centres().reshape(-1, 2), limbs)).T.reshape(
            -1, maps.rows, maps.columns
        )
        scores = ndimage.gaussian_filter(scores.astype(np.float32), 0.7, axes=(1, 2))  # Stumps make steps.
        best = scores[1:].max(axis=0)
        planes = maps.resample(np.array([(best - scores[0]).clip(-SUREST, SUREST), *(scores[1:] - best)]), self.cells)
        own, other = _claims(pose, self.cells)
        gains = {
            "instance": np.log(own / (1 - own)),  # Eq. 5.
            "rivalry": np.log(own / (own + other)),
            "mask": planes[0],
            "mask_part": planes[1:],
        }
        return replace(self, gains={**self.gains, **gains})

    def costs(self, energy: Energy) -> Floats:
        """(11, rows, columns)."""
        costs = np.empty((len(KINDS), *self.own.shape), np.float32)
        costs[:] = -energy.biases[KINDS, None, None]
        for name, weight in energy.weights.items():
            costs -= np.float32(weight) * self.gains[name]
        return costs

    def balance(self, energy: Energy) -> float:
        """C(m) of eq. 7 and 8: the most that mask and colour can gain, as both only repeat the candidate's own word.

        Cells that other people cover are left out. As published, they would delete the back row.
        """
        most = sum(energy.weights[name] * self.gains[name].clip(0) for name in ("mask", "colour"))
        return float((most * self.uncovered).sum())


def _claims(pose: Pose, cells: Grid) -> Floats:
    """That each cell is this person's, and that it is somebody else's."""
    candidate = pose.candidate
    own = np.maximum(candidate.own, joint_spots(pose))
    return candidate.grid.resample(np.array([own, (1 - candidate.parts[0] - own).clip(0)]), cells).clip(2e-3, 0.998)
