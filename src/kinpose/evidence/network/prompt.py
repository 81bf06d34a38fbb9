"""Drawing a prompt as the planes that the network takes."""

import numpy as np
from numpy.typing import NDArray

from kinpose.core.geometry import Floats, segment_distance
from kinpose.core.prompt import Prompt
from kinpose.core.skeleton import BONES, JOINTS, LIMBS, MIRROR, SHOULDERS, Part, both
from kinpose.evidence.network.contract import STRIDE

BOX, ANCHOR, NEIGHBOUR_ANCHORS, NEIGHBOUR_BODIES, NEIGHBOUR_ARMS, FIRST_JOINT = range(6)
PROMPT_PLANES = FIRST_JOINT + len(JOINTS)
MIRRORED_PROMPT = [*range(FIRST_JOINT), *(FIRST_JOINT + joint for joint in MIRROR)]
ANCHOR_SIGMA, JOINT_SIGMA, BONE_SIGMA = 10, 6, 5  # In canvas pixels.

_ARMS = [LIMBS[part] for part in LIMBS if part <= Part.RIGHT_FOREARM]
# A wrist is also a bone of no length, because it often shows without its elbow.
_NEIGHBOUR_BONES = {
    NEIGHBOUR_BODIES: [tuple(SHOULDERS), *(ends for ends in BONES.values() if ends not in _ARMS)],
    NEIGHBOUR_ARMS: [*_ARMS, *((wrist, wrist) for wrist in both("wrist"))],
}


def render(prompt: Prompt, size: tuple[int, int], stride: float = STRIDE) -> NDArray[np.float32]:
    """Draw a prompt in canvas coordinates as (`PROMPT_PLANES`, rows, columns) planes, with cells of `stride`."""
    xs, ys = (np.arange(stride / 2, side, stride) for side in size)

    def gaussians(points: Floats, sigma: float) -> Floats:
        points = points[np.isfinite(points[:, 0])]
        across, down = (np.exp(-0.5 * (gap / sigma) ** 2) for gap in (xs - points[:, :1], ys - points[:, 1:]))
        return np.asarray(down[:, :, None] * across[:, None])

    x0, y0, x1, y1 = prompt.box
    planes = np.zeros((PROMPT_PLANES, len(ys), len(xs)), np.float32)
    planes[BOX] = np.outer((ys >= y0) & (ys <= y1), (xs >= x0) & (xs <= x1))
    planes[ANCHOR] = gaussians(prompt.anchor[None], ANCHOR_SIGMA).max(axis=0, initial=0)
    planes[NEIGHBOUR_ANCHORS] = gaussians(prompt.neighbour_anchors, ANCHOR_SIGMA).max(axis=0, initial=0)
    given = np.flatnonzero(np.isfinite(prompt.joints[:, 0]))
    strengths = np.broadcast_to(prompt.strength, len(JOINTS))[given, None, None]
    planes[FIRST_JOINT + given] = strengths * gaussians(prompt.joints[given], JOINT_SIGMA)
    for plane, bones in _NEIGHBOUR_BONES.items():
        segments = prompt.neighbour_joints[:, np.array(bones)].reshape(-1, 2, 2)
        for start, end in segments[np.isfinite(segments).all(axis=(1, 2))]:
            distance = segment_distance(xs, ys[:, None], start, end)
            np.maximum(planes[plane], np.exp(-0.5 * (distance / BONE_SIGMA) ** 2), out=planes[plane])
    return planes
