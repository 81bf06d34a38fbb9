"""A pose that a method chose for a candidate."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinpose.evidence.base import Candidate
from kinpose.grid import Floats


@dataclass(frozen=True)
class Pose:
    candidate: Candidate
    score: float
    xy: Floats  # (19, 2) in the photo. The others are (19,).
    trust: Floats
    visibility: Floats
    placed: NDArray[np.bool_]  # The evidence gives the position, where otherwise it is a guess.
    seen: NDArray[np.bool_]
