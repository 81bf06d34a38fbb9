"""`Candidate`: the maps that a source of evidence gives for one possible person."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinpose.core.geometry import Floats, Grid, inside
from kinpose.core.skeleton import Keypoint

VISIBILITY_PRIOR = 0.9  # That a located joint is seen, where the source has no visibility maps.


@dataclass(frozen=True)
class Puppet:
    """A whole pose that the source itself inferred, as a mixture of parts does."""

    xy: Floats  # (19, 2), NaN for a joint that it does not place.
    energy_gap: float  # The log-likelihood by which it trails the candidate's best puppet.
    mask: Floats  # The candidate's mask if this is its pose.


@dataclass(frozen=True)
class ExternalPose:
    """What another model, which knows only keypoints, finds in a candidate's box."""

    xy: Floats  # (19, 2)
    scores: Floats  # (19,), NaN for a joint that its skeleton lacks.
    extras: Mapping[str, Keypoint]  # Hands, face and feet.


@dataclass(frozen=True)
class ExternalMask:
    """What another model, which knows only outlines, makes of a candidate."""

    grid: Grid
    logits: Floats  # (rows, columns)


@dataclass(frozen=True)
class Candidate:
    """A detection with its maps. Every map lies on `grid`, and all but `colours` hold probabilities.

    A source leaves out the optional maps that it cannot predict.
    """

    box: Floats  # x0, y0, x1, y1 in the photo.
    anchor: Floats | None  # The point on the face that the source was prompted with.
    detection_score: float
    quality: float  # The expected OKS of the best pose.
    grid: Grid
    heatmaps: Floats  # (19, rows, columns): each keypoint of `JOINTS`, hidden ones too. Each map sums to 1.
    presence: Floats  # (19,): that the keypoint has a position. 0 if the source's skeleton lacks it.
    mask: Floats  # (rows, columns): that the cell shows this person.
    parts: Floats  # (7, rows, columns): the kind of part in the cell, whoever's it is.
    colours: NDArray[np.uint8]  # (rows, columns, 3): the photo itself.
    visibility: Floats | None = None  # (19, rows, columns): that the keypoint is seen, if it is in the cell.
    in_front: Floats | None = None  # (rows, columns): that another person in the cell is in front of this one.
    arm_joints: Floats | None = None  # (2, rows, columns): peaks on anybody's seen elbows, and on their wrists.
    puppets: Sequence[Puppet] = ()
    external: ExternalPose | None = None  # Its confident joints outrank the heatmaps.
    external_mask: ExternalMask | None = None

    def mask_at(self, xy: Floats) -> Floats:
        """Sample the mask at (..., 2) photo positions. It is 0 beyond the grid."""
        return np.asarray(self.grid.read(self.mask, xy) * inside(xy, self.grid.box))


def max_mask(candidates: Sequence[Candidate], xy: Floats) -> Floats:
    """Return the highest mask probability of any candidate at (..., 2) photo positions."""
    return np.asarray(np.max([np.zeros(xy.shape[:-1]), *(c.mask_at(xy) for c in candidates)], axis=0))
