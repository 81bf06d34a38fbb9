"""The places that each of a person's joints may take: the modes of its map, and what is known at each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinpose.assembly.pose import Pose
from kinpose.body import JOINTS, MIRROR
from kinpose.evidence.base import Candidate, claims
from kinpose.grid import Floats, Grid, inside
from kinpose.independent.reading import cues_at, shifted, smoothed, tolerances
from kinpose.logistic import Cues

MOST_MODES = 24  # The best puppets through 19 joints' modes, seen and hidden, stay under the paper's 1,000.
FAINTEST_MODE = 0.02  # Against a joint's heaviest.
SPACING = 2  # Between modes, in the joint's tolerances.


@dataclass(frozen=True)
class Modes:
    """Arrays of (19, modes). A joint's first mode is its heaviest, and one with few is padded."""

    xy: Floats
    real: NDArray[np.bool_]  # Not padding.
    cues: Cues
    located: NDArray[np.bool_]  # (19,). Any other joint's map means nothing: its one place is the limb prior's.

    @classmethod
    def of(cls, alone: Pose, neighbours: Sequence[Candidate], pixels: Grid) -> "Modes":
        candidate, located = alone.candidate, alone.trust > 0
        cells, real = _spread(candidate, located)
        joints = np.nonzero(real)[0]
        found = cues_at(candidate, joints, cells[real], pixels)
        xy = np.where(located[:, None, None], candidate.grid.to_photo(cells), alone.xy[:, None])
        found["rival"] = claims(neighbours, xy[real])
        found["twin"] = _twins(neighbours, xy[real], joints)
        cues = {name: np.zeros(real.shape) for name in found}
        for name, cue in cues.items():
            cue[real] = found[name]
        return cls(xy, real, cues, located)


def _spread(candidate: Candidate, located: NDArray[np.bool_]) -> tuple[Floats, NDArray[np.bool_]]:
    """The heaviest place of each map, then the heaviest that is not near an earlier one, and so on."""
    widths = tolerances(candidate)
    left = smoothed(candidate.joints, widths)
    # Smoothing spreads even a sure joint over its tolerance, where the map itself says that it is not.
    empty = ~located[:, None, None] | (
        candidate.joints < FAINTEST_MODE * candidate.joints.max(axis=(1, 2), keepdims=True)
    )
    ys, xs = map(np.arange, left.shape[1:])
    flat, floor = left.reshape(len(JOINTS), -1), FAINTEST_MODE * left.max(axis=(1, 2))
    cells: list[Floats] = []
    real = []
    while len(cells) < MOST_MODES and (worthy := flat.max(axis=1) > floor).any():
        row, column = np.unravel_index(flat.argmax(axis=1), left.shape[1:])
        cells.append(np.c_[column, row].astype(float))
        real.append(worthy)
        gaps = (ys - row[:, None])[:, :, None] ** 2 + (xs - column[:, None])[:, None, :] ** 2
        left[gaps < (SPACING * widths[:, None, None]) ** 2] = left[empty] = 0
    spots, kept = np.stack(cells, axis=1), np.stack(real, axis=1)
    # Tops of hills are refined to a fraction of a cell. A place on a slope would slide off, and stays.
    joints = np.nonzero(kept)[0]
    tops = shifted(candidate.joints[joints], spots[kept], widths[joints])
    on_top = (np.abs(tops - spots[kept]).max(axis=1) <= 1) | (np.nonzero(kept)[1] == 0)
    spots[kept] = np.where(on_top[:, None], tops, spots[kept])
    return spots, kept


def _twins(neighbours: Sequence[Candidate], xy: Floats, joints: NDArray[np.intp]) -> Floats:
    """How surely a neighbour sees their own joint of the same kind, left or right, at each point."""
    sure = np.zeros(len(xy))
    for other in neighbours:
        column, row = np.rint(other.grid.to_cells(xy)).clip(0, np.subtract(other.grid.size, 1)).astype(int).T
        peaks = other.joints.max(axis=(1, 2))
        for side in (joints, np.array(MIRROR)[joints]):
            height = np.sqrt(other.joints[side, row, column] / peaks[side]) * inside(xy, other.grid.box)
            sure = np.maximum(sure, height * other.placed[side] * other.shown[side, row, column])
    return sure
