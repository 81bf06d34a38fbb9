"""The pixels that a seen arm claims, whoever's body lies beneath it."""

from collections.abc import Iterator

import numpy as np

from kinpose.core.geometry import Floats, Grid, segment_distance
from kinpose.core.pose import Pose
from kinpose.core.skeleton import ELBOWS, SHOULDERS, WRISTS

# In torso lengths.
ARM_SIGMA, HAND_LENGTH = 0.13, 0.25
CUFF_SHARE = 0.25  # Of a forearm, that shows beside its hand if the elbow is hidden.


def seen_arms(pose: Pose, torso: float) -> Iterator[tuple[Floats, Floats, float]]:
    """Yield the two ends of each seen bone of the arms, and the trust in it. A forearm runs on to its fingertips."""
    xy, trust = pose.xy, pose.confidence * pose.visibility
    for shoulder, elbow, wrist in zip(SHOULDERS, ELBOWS, WRISTS, strict=True):
        if pose.seen[shoulder] and pose.seen[elbow]:
            yield xy[shoulder], xy[elbow], trust[[shoulder, elbow]].min()
        if pose.seen[wrist]:
            bone = xy[wrist] - xy[elbow]
            hand = HAND_LENGTH * torso * bone / max(np.hypot(*bone), torso / 2)  # Foreshortened with the forearm.
            yield xy[wrist] - bone * (1 if pose.seen[elbow] else CUFF_SHARE), xy[wrist] + hand, trust[wrist]


def arm_claim(pose: Pose, cells: Grid, torso: float) -> Floats:
    """Return (rows, columns) from 0 to 1: how near each cell is to a seen arm, by the root of the trust in that arm."""
    claim, sigma = np.zeros((cells.rows, cells.columns), np.float32), ARM_SIGMA * torso
    centres = cells.centres()
    for start, end, trust in seen_arms(pose, torso):
        distance = segment_distance(centres[0, :, 0], centres[:, :1, 1], start, end)
        np.maximum(claim, np.sqrt(trust) * np.exp(-0.5 * (distance / sigma) ** 2), out=claim)
    return claim
