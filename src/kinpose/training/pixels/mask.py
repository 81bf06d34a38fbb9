"""Labels for the body-part mask. Part images have no people and no sides, so both are model-labelled from the poses."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinpose.assembly.limbs import LimbPrior
from kinpose.assembly.paint import sided
from kinpose.body import MIRROR, Part
from kinpose.errors import LabelError
from kinpose.grid import Floats, inside
from kinpose.labels.parts import VOID
from kinpose.pixels.mask import distances
from kinpose.stumps import Stumps
from kinpose.training.boosting import boost
from kinpose.training.pixels.examples import PartExample

ROUNDS = 300
POINTS = 80  # Of each person, and as many of their mirror image.
LEAST_SCORE = 0.4  # A worse pose would teach the wrong part.
_OPPOSITE_PART = np.array([part ^ 1 if part > Part.HEAD else part for part in Part])


def fit_mask(examples: Sequence[PartExample], limbs: LimbPrior) -> Stumps:
    rng = np.random.default_rng(0)
    features: list[Floats] = []
    labels = []
    for kinds, example in examples:
        pixels = example.evidence.pixels
        for pose in (pose for pose in example.members if pose.score > LEAST_SCORE):
            candidate = pose.candidate
            # Other people's cells say nothing of this one's shape.
            clear = (1 - candidate.parts[0] - candidate.own < 0.3) & inside(candidate.grid.centres(), pixels.box)
            xy = candidate.grid.centres()[clear]
            if not len(xy := xy[pixels.read(kinds, xy) != VOID]):
                continue
            plain, mirrored = rng.choice(xy, (2, POINTS))
            reflection = replace(pose, xy=pose.xy[MIRROR] * (-1, 1), placed=pose.placed[MIRROR], seen=pose.seen[MIRROR])
            features += [distances(pose, plain, limbs), distances(reflection, mirrored * (-1, 1), limbs)]
            labels += [
                sided(pixels.read(kinds, plain), plain, pose),
                _OPPOSITE_PART[sided(pixels.read(kinds, mirrored), mirrored, pose)],
            ]
    if not features:
        raise LabelError("the network found nobody in the photos with part images")
    return boost(np.vstack(features), np.concatenate(labels).astype(np.int64), len(Part), ROUNDS)
