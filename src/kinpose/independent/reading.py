"""The likeliest position of each joint in a candidate's maps, and the cues that say how far to trust it."""

from dataclasses import dataclass

import numpy as np

from kinpose.body import BODY_SHARE_OF_BOX, COCO_JOINTS, FACE, JOINTS, OKS_SIGMAS
from kinpose.evidence.base import Candidate
from kinpose.grid import Floats, Grid, Ints, area, inside
from kinpose.independent.hills import modes, weighed
from kinpose.logistic import Cues, logit

PEAK_SIGMA = 1.6  # In cells: about the width of a sure joint's map.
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


def cues_at(candidate: Candidate, joints: Ints, cells: Floats, pixels: Grid) -> dict[str, Floats]:
    """What the maps say if each of these joints is in that cell."""
    maps, narrow = candidate.joints, np.full(len(joints), PEAK_SIGMA)
    mass, own, somebody = weighed(maps, joints, cells, narrow, np.array([[candidate.own, 1 - candidate.parts[0]]])).T
    return {
        "placed": logit(candidate.placed[joints]),
        "shown": logit(weighed(maps, joints, cells, narrow, candidate.shown[:, None])[:, 1]),
        "sharp": np.log(mass),
        "near": np.log(weighed(maps, joints, cells, tolerances(candidate)[joints], np.empty((1, 0, 0, 0)))[:, 0]),
        "own": own,
        "other": somebody - own,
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
