"""Training photos, as the pixel model is handed them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinpose.assembly.pose import Pose
from kinpose.evidence.base import Evidence
from kinpose.joint.method import Proposed
from kinpose.labels.coco import CocoPhoto
from kinpose.pixels.cut import Proposal


@dataclass(frozen=True)
class Example:
    evidence: Evidence
    alone: Sequence[Proposal]  # For `pixels`.
    together: Proposed  # For `joint`.
    members: Sequence[Pose]  # Those of `together` whom the group model takes for real.


PeopleExample = tuple[CocoPhoto, Example]
PartExample = tuple[NDArray[np.uint8], Example]  # With each pixel's kind of part.
