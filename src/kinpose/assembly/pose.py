"""A pose that a method chose for a candidate."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from kinpose.body import Flag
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

    def pinned(self) -> "Pose":
        """With the user's word exactly, which the maps hold only roughly."""
        if (pins := self.candidate.pins) is None:
            return self
        visible, unseen = pins.flags == Flag.VISIBLE, np.isin(pins.flags, (Flag.HIDDEN, Flag.ABSENT))
        return replace(
            self,
            xy=np.where(pins.fixed[:, None], pins.xy, self.xy),
            trust=np.where(pins.fixed, pins.trust, self.trust),
            visibility=np.where(visible | unseen, visible, self.visibility),
            placed=(self.placed | pins.fixed | (pins.flags > Flag.ABSENT)) & (pins.flags != Flag.ABSENT),
            seen=(self.seen | visible) & ~unseen,
        )
