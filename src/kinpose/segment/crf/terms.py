"""One candidate's terms of eq. 1, as gains over the background for each of its 11 parts in each cell near it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from kinpose.core.candidate import ExternalMask
from kinpose.core.geometry import OUTWARDS, Floats, Grid, Window, bounds, intersection
from kinpose.core.pose import Pose
from kinpose.core.resampling import resample
from kinpose.core.skeleton import KIND_OF_PART, Part
from kinpose.core.stumps import Stumps
from kinpose.decode.limb_prior import LimbPrior
from kinpose.segment.arms import arm_claim
from kinpose.segment.crf.colour import colour_ratio
from kinpose.segment.crf.field import Field
from kinpose.segment.crf.model import Energy
from kinpose.segment.crf.part_mask import pose_features
from kinpose.segment.parts import joint_mask

WINDOW_MASK_THRESHOLD, WINDOW_CLAIM_THRESHOLD = 0.05, 0.2
MARGIN_CELLS = 3
EXTERNAL_WEIGHT, EXTERNAL_SCALE = 3.0, 3.0  # The largest gain from an external mask, and the logit that nears it.
BEYOND_CELLS, BORDER_MASK_THRESHOLD = 14, 0.2
MAX_LOG_RATIO = 6.0  # The largest log ratio.
KINDS = KIND_OF_PART[1:] - 1
_ARM_KINDS = KIND_OF_PART[[Part.LEFT_UPPER_ARM, Part.LEFT_FOREARM]]


@dataclass(frozen=True)
class Terms:
    """The unweighted terms, on the `cells` of the field that lie in `window`."""

    window: Window
    cells: Grid
    own: Floats
    uncovered: Floats  # That nobody else shows in the cell.
    gains: Mapping[str, Floats]  # Each is (rows, columns) or (11, rows, columns).
    external: Floats  # (rows, columns), already weighted: the gain from another model's mask, or zeros.

    @classmethod
    def of(cls, pose: Pose, field: Field, mask: Stumps, limbs: LimbPrior) -> "Terms | None":
        """Compute them. Returns None for a pose with an empty mask, unless the person was given."""
        maps, planes = _own_maps(pose, limbs)
        own, _, claim = planes
        if not len(foreground := maps.centres()[(own > WINDOW_MASK_THRESHOLD) | (claim > WINDOW_CLAIM_THRESHOLD)]):
            if not pose.given:
                return None
            foreground = maps.box.reshape(2, 2)
        box = bounds([foreground]) + MARGIN_CELLS * maps.step[0] * OUTWARDS
        if not (found := field.grid.within(intersection(box, maps.box))):
            return None
        window, cells = found
        shares = resample(planes, maps, cells)
        own, other = _probabilities(shares[:2])
        gains = {
            "colour": colour_ratio(field.colours[window], own),
            "somebody": field.somebody[window],
            "kind": field.kinds[:, *window][KINDS],
            "superpixel": field.superpixels[:, *window][KINDS],
        }
        terms = cls(window, cells, own, 1 - other, gains, _external_gain(pose.candidate.external_mask, cells))
        return terms._with_joint_terms(pose, maps, shares, mask, limbs)

    def with_pose(self, pose: Pose, mask: Stumps, limbs: LimbPrior) -> "Terms":
        """Return a copy with the terms that depend on the joints computed for this pose of the same candidate."""
        maps, planes = _own_maps(pose, limbs)
        return self._with_joint_terms(pose, maps, resample(planes, maps, self.cells), mask, limbs)

    def _with_joint_terms(self, pose: Pose, maps: Grid, shares: Floats, mask: Stumps, limbs: LimbPrior) -> "Terms":
        """`shares` are the pose's `_own_maps` on these cells, and `maps` is the grid from which they came."""
        _, maps = maps.within(self.cells.box + MARGIN_CELLS * maps.step[0] * OUTWARDS) or (None, maps)
        scores = mask.scores(pose_features(pose, maps.centres().reshape(-1, 2), limbs)).T.reshape(
            -1, maps.rows, maps.columns
        )
        scores = ndimage.gaussian_filter(scores.astype(np.float32), 0.7, axes=(1, 2))  # Stumps make steps.
        best = scores[1:].max(axis=0)
        ratios = [(best - scores[0]).clip(-MAX_LOG_RATIO, MAX_LOG_RATIO), *(scores[1:] - best)]
        planes = resample(np.array(ratios), maps, self.cells)
        own, other = _probabilities(shares[:2])
        gains = {
            "instance": np.log(own / (1 - own)),  # Eq. 5.
            "rivalry": np.log(own / (own + other)),
            "mask": planes[0],
            "mask_part": planes[1:],
            "arm": shares[2],
        }
        return replace(self, gains={**self.gains, **gains})

    def thinned(self, step: float) -> "Terms":
        """Return a copy on every few cells, about `step` pixels apart. Its `window` still names the whole."""
        every = int(np.clip(round(step / self.cells.step[0]), 1, min(self.cells.size)))
        columns, rows = (side // every for side in self.cells.size)
        some = np.s_[..., every // 2 : rows * every : every, every // 2 : columns * every : every]
        cells = Grid(self.cells.box_of(np.s_[0 : rows * every, 0 : columns * every]), columns, rows)
        gains = {name: gain[some] for name, gain in self.gains.items()}
        return Terms(self.window, cells, self.own[some], self.uncovered[some], gains, self.external[some])

    def costs(self, energy: Energy) -> Floats:
        """Return the (11, rows, columns) weighted costs of the parts, against the background's 0."""
        weighted = [np.float32(weight) * self.gains[name] for name, weight in energy.weights.items() if weight]
        common = sum((gain for gain in weighted if gain.ndim == 2), self.external)
        costs = -energy.biases[KINDS, None, None].astype(np.float32) - common.astype(np.float32)
        for gain in weighted:
            if gain.ndim == 3:
                costs -= gain
        return np.asarray(costs)

    def balance(self, energy: Energy) -> float:
        """Return C(m) of eq. 7 and 8: the most that mask and colour can gain, as both only repeat the candidate's maps.

        Cells that other people cover are left out. As published, they would delete the back row.
        """
        most = sum(energy.weights[name] * self.gains[name].clip(0) for name in ("mask", "colour"))
        return float((most * self.uncovered + self.external.clip(0)).sum())


def _own_maps(pose: Pose, limbs: LimbPrior) -> tuple[Grid, Floats]:
    """Return a grid, and three maps on it: that a cell is the person's, somebody else's, and on an arm of this pose.

    Where the mask runs into the edge of its crop, the maps go on beyond it and fade. The cut then follows the photo.
    """
    candidate, grid = pose.candidate, pose.candidate.grid
    own = np.maximum(candidate.mask, joint_mask(pose))
    arms = arm_claim(pose, grid, limbs.torso_of(pose)) * candidate.parts[_ARM_KINDS].sum(axis=0)
    planes = np.array([own, (1 - candidate.parts[0] - own).clip(0), arms])
    borders = own[:, 0], own[0], own[:, -1], own[-1]
    left, top, right, bottom = pads = [BEYOND_CELLS * int(border.max() > BORDER_MASK_THRESHOLD) for border in borders]
    if not any(pads):
        return grid, planes
    wider = Grid(
        grid.box + pads * OUTWARDS * np.tile(grid.step, 2), grid.columns + left + right, grid.rows + top + bottom
    )
    return wider, np.pad(planes, [(0, 0), (top, bottom), (left, right)], "linear_ramp")


def _external_gain(mask: ExternalMask | None, cells: Grid) -> Floats:
    gain = np.zeros((cells.rows, cells.columns), np.float32)
    if mask and (found := cells.within(mask.grid.box)):
        gain[:] = -1
        gain[found[0]] = np.tanh(resample(mask.logits[None], mask.grid, found[1])[0] / EXTERNAL_SCALE)
    return np.asarray(EXTERNAL_WEIGHT * gain)


def _probabilities(shares: Floats) -> Floats:
    """Keep probabilities clear of 0 and 1, so that their logs are finite."""
    return np.asarray(shares.clip(2e-3, 0.998))
