"""Writing what the user says into the maps, so that every later stage reasons from it."""

from dataclasses import replace

import numpy as np

from kinpose.body import Flag
from kinpose.evidence.base import Candidate
from kinpose.given import Pins
from kinpose.grid import inside

SIGMA = 1.2  # In cells: the width of a sure joint's map.
SURE = 0.999


def pinned(candidate: Candidate, pins: Pins | None) -> Candidate:
    if pins is None:
        return candidate
    grid, joints, shown = candidate.grid, candidate.joints.copy(), candidate.shown.copy()
    for joint in np.flatnonzero(inside(pins.xy, grid.box)):
        spot = np.exp(-(((grid.centres() - pins.xy[joint]) / grid.step) ** 2).sum(axis=2) / (2 * SIGMA**2)) + 1e-12
        joints[joint] = spot / spot.sum()
    shown[pins.flags == Flag.VISIBLE], shown[pins.flags == Flag.HIDDEN] = SURE, 1 - SURE
    placed = np.where(pins.flags == Flag.ABSENT, 1 - SURE, np.where(pins.fixed, SURE, candidate.placed))
    return replace(candidate, joints=joints, shown=shown, placed=placed, pins=pins)
