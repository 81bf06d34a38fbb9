"""The likeliest position of each joint in a candidate's maps, and the cues that say how far to trust it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from kinpose.body import COCO_JOINTS, FACE
from kinpose.evidence.base import Candidate
from kinpose.grid import Floats, Grid, inside
from kinpose.logistic import Cues, logit

PEAK_SIGMA = 1.6  # In cells: about the width of a sure joint's map.
MEAN_SHIFTS = 6


@dataclass(frozen=True)
class Reading:
    candidate: Candidate
    xy: Floats
    joint_cues: Cues
    person_cues: Cues


def read(candidate: Candidate, pixels: Grid) -> Reading:
    cells, near_peak = modes(candidate.joints)
    mass = near_peak.sum(axis=(1, 2))

    def at_joints(maps: Floats) -> Floats:
        return np.asarray((near_peak * maps).sum(axis=(1, 2)) / mass)

    xy, own, placed = candidate.grid.to_photo(cells), at_joints(candidate.own), candidate.placed
    joint_cues = {
        "placed": logit(placed),
        "shown": logit(at_joints(candidate.shown)),
        "sharp": np.log(mass),
        "own": own,
        "other": at_joints(1 - candidate.parts[0]) - own,
        "beyond": 1.0 - inside(xy, pixels.box),
    }
    body, in_box = slice(len(COCO_JOINTS)), inside(candidate.grid.centres(), candidate.box)
    person_cues = {
        "detection": logit(candidate.detection),
        "quality": logit(candidate.quality),
        "sharp": np.average(joint_cues["sharp"][body], weights=placed[body] + 1e-6),
        "joints": np.log1p(placed[body].sum()),
        "face": placed[FACE].max(),
        "own": np.average(own[body], weights=placed[body] + 1e-6),
        "fill": np.log(candidate.own[in_box].sum() / max(in_box.sum(), 1) + 0.01),
    }
    return Reading(candidate, xy, joint_cues, {name: np.asarray(cue) for name, cue in person_cues.items()})


def modes(maps: Floats) -> tuple[Floats, Floats]:
    """Each map's heaviest mode to a fraction of a cell, by mean shift, and the map weighted by nearness to it."""
    smooth = ndimage.gaussian_filter(maps, 1, mode="constant", axes=(1, 2))
    row, column = np.unravel_index(smooth.reshape(len(maps), -1).argmax(axis=1), maps.shape[1:])
    at = np.c_[column, row].astype(np.float32)
    ys, xs = (np.arange(side, dtype=np.float32) for side in maps.shape[1:])
    for _ in range(MEAN_SHIFTS):
        across, down = (np.exp(-0.5 * (gap / PEAK_SIGMA) ** 2) for gap in (xs - at[:, :1], ys - at[:, 1:]))
        near = maps * down[:, :, None] * across[:, None, :]
        by_column, by_row = near.sum(axis=1), near.sum(axis=2)
        at = np.c_[(by_column * xs).sum(axis=1), (by_row * ys).sum(axis=1)] / by_row.sum(axis=1, keepdims=True)
    return at.astype(float), near
