"""Boosted stumps that all classes share (Torralba et al.), for the body-part mask and for texture."""

from dataclasses import dataclass

import numpy as np

from kinpose.grid import Floats
from kinpose.kernels import kernel


@dataclass(frozen=True)
class Stumps:
    """Each tests one feature. A test that holds adds its votes to the classes' scores."""

    tests: Floats  # (stumps, 3): a feature's column, 1 for "at least" or -1 for "at most", and the threshold.
    votes: Floats  # (stumps, classes)
    prior: Floats  # (classes,)

    def scores(self, features: Floats) -> Floats:
        """(points, classes): log chances, but for a constant."""
        return _vote(features, self.tests, self.votes) + self.prior


@kernel
def _vote(features: Floats, tests: Floats, votes: Floats) -> Floats:
    scores = np.zeros((len(features), votes.shape[1]))
    for point in range(len(features)):
        for stump in range(len(tests)):
            if tests[stump, 1] * (features[point, int(tests[stump, 0])] - tests[stump, 2]) >= 0:
                for kind in range(votes.shape[1]):
                    scores[point, kind] += votes[stump, kind]
    return scores
