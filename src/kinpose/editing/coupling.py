"""How far one joint's error foretells the others'. Where a knee was misplaced, its ankle often is too."""

import numpy as np

from kinpose.core.geometry import Floats, area
from kinpose.core.skeleton import BODY_SHARE_OF_BOX, JOINTS, OKS_SIGMAS
from kinpose.scene import Person

MIN_SPREAD = 0.25  # Of a sure joint, in units of OKS's tolerance. A joint with a score of 0 has 1 more.
MAX_ERROR = 4.0  # In spreads. A grosser error is of another kind, and says no more about the others.


def coupled_shifts(coupling: Floats, person: Person, joint: int, error: Floats) -> Floats:
    """Return the (19, 2) errors to expect of a person's joints, given the (2,) `error` of one, by linear regression."""
    scores = np.array([person.joints[name].score for name in JOINTS])
    spreads = 2 * OKS_SIGMAS * np.sqrt(BODY_SHARE_OF_BOX * area(np.array(person.box))) * (MIN_SPREAD + 1 - scores)
    standard = error / spreads[joint]
    return np.outer(coupling[joint] * spreads, standard / np.hypot(1, np.hypot(*standard) / MAX_ERROR))
