"""The likeliest position of each joint in a candidate's maps, and the cues that say how far to trust it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from kinpose.body import BODY_SHARE_OF_BOX, COCO_JOINTS, FACE, JOINTS, OKS_SIGMAS
from kinpose.evidence.base import Candidate
from kinpose.grid import Floats, Grid, Ints, area, inside
from kinpose.logistic import Cues, logit

PEAK_SIGMA = 1.6  # In cells: about the width of a sure joint's map.
MEAN_SHIFTS = 6
AMPLE_SIZE = 100  # In pixels. A smaller person is blurred in their crop.


@dataclass(frozen=True)
class Reading:
    candidate: Candidate
    xy: Floats
    joint_cues: Cues
    person_cues: Cues


def read(candidate: Candidate, pixels: Grid) -> Reading:
    cells = modes(candidate.joints, tolerances(candidate))
    cues = cues_at(candidate, np.arange(len(JOINTS)), cells, pixels)
    return Reading(candidate, candidate.grid.to_photo(cells), cues, person_cues(candidate, cues))


def tolerances(candidate: Candidate) -> Floats:
    """For each joint, how many cells off is still about right: a hip allows more than an eye."""
    body_size = np.sqrt(BODY_SHARE_OF_BOX * area(candidate.box)) / candidate.grid.step[0]
    return np.asarray(np.maximum(1.5 * OKS_SIGMAS * body_size, PEAK_SIGMA))


def modes(maps: Floats, widths: Floats) -> Floats:
    """The place in each map with most mass within its width, to a fraction of a cell."""
    smooth = smoothed(maps, widths)
    row, column = np.unravel_index(smooth.reshape(len(maps), -1).argmax(axis=1), maps.shape[1:])
    return shifted(maps, np.c_[column, row].astype(float), widths)


def smoothed(maps: Floats, widths: Floats) -> Floats:
    return np.array([ndimage.gaussian_filter(m, width, mode="constant") for m, width in zip(maps, widths, strict=True)])


def shifted(maps: Floats, cells: Floats, widths: Floats) -> Floats:
    """Mean shift: each place climbs to the top of its hill."""
    ys, xs = map(np.arange, maps.shape[1:])
    for _ in range(MEAN_SHIFTS):
        near = _near(maps, cells, widths)
        by_column, by_row = near.sum(axis=1), near.sum(axis=2)
        cells = np.c_[(by_column * xs).sum(axis=1), (by_row * ys).sum(axis=1)] / by_row.sum(axis=1, keepdims=True)
    return cells


def _near(maps: Floats, cells: Floats, widths: Floats) -> Floats:
    """Each map, faded with the distance from its place. Nothing fades to nought."""
    across, down = (
        np.exp(-0.5 * ((np.arange(side) - at[:, None]) / widths[:, None]) ** 2).astype(np.float32) + 1e-8
        for side, at in zip(maps.shape[:0:-1], cells.T, strict=True)
    )
    return np.asarray(maps * down[:, :, None] * across[:, None, :])


def cues_at(candidate: Candidate, joints: Ints, cells: Floats, pixels: Grid) -> dict[str, Floats]:
    """What the maps say if each of these joints is in that cell."""
    maps = candidate.joints[joints]
    near = _near(maps, cells, np.full(len(joints), PEAK_SIGMA))
    mass = near.sum(axis=(1, 2))

    def mean_of(values: Floats) -> Floats:
        return np.asarray((near * values).sum(axis=(1, 2)) / mass)

    own = mean_of(candidate.own)
    return {
        "placed": logit(candidate.placed[joints]),
        "shown": logit(mean_of(candidate.shown[joints])),
        "sharp": np.log(mass),
        "near": np.log(_near(maps, cells, tolerances(candidate)[joints]).sum(axis=(1, 2))),
        "own": own,
        "other": mean_of(1 - candidate.parts[0]) - own,
        "beyond": 1.0 - inside(candidate.grid.to_photo(cells), pixels.box),
    }


def person_cues(candidate: Candidate, joint_cues: Cues) -> Cues:
    body, in_box = slice(len(COCO_JOINTS)), inside(candidate.grid.centres(), candidate.box)
    weights = candidate.placed[body] + 1e-6
    cues = {
        "detection": logit(candidate.detection),
        "quality": logit(candidate.quality),
        **{name: np.average(joint_cues[name][body], weights=weights) for name in ("sharp", "near", "own")},
        "joints": np.log1p(weights.sum()),
        "solid": logit((candidate.own**2).sum() / (candidate.own.sum() + 1e-6)),
        "tiny": np.log(min(float(area(candidate.box)) / AMPLE_SIZE**2, 1)) / -2,
        "face": candidate.placed[FACE].max(),
        "fill": np.log(candidate.own[in_box].sum() / max(in_box.sum(), 1) + 0.01),
    }
    return {name: np.asarray(cue) for name, cue in cues.items()}
