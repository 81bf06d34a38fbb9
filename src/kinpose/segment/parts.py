"""What a pose says about pixels: the side of each part, and the cells under its joints."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from kinpose.core.geometry import Floats, segment_distance
from kinpose.core.pose import Pose
from kinpose.core.skeleton import BONES, KIND_OF_PART, Part

JOINT_MASK_VALUE = 0.75


def joint_mask(pose: Pose) -> Floats:
    """Return a mask of the cells round the seen joints, as the source's can lose a thin wrist that the pose has."""
    cells, spots = pose.candidate.grid, np.zeros_like(pose.candidate.mask)
    at = np.rint(cells.to_cells(pose.xy[pose.seen])).astype(int).clip(0, np.subtract(cells.size, 1))
    spots[at[:, 1], at[:, 0]] = JOINT_MASK_VALUE * pose.visibility[pose.seen]
    return np.asarray(ndimage.maximum_filter(spots, footprint=ndimage.generate_binary_structure(2, 1)))


def assign_sides(kind: NDArray[np.integer], xy: Floats, pose: Pose) -> NDArray[np.uint8]:
    """Convert (n,) kinds of part at (n, 2) points to `Part` values, on the side whose bone is nearer."""
    parts = kind.astype(np.uint8)  # The background and the head keep their numbers.
    for left in range(Part.LEFT_TORSO, len(Part), 2):
        here = kind == KIND_OF_PART[left]
        to_left, to_right = (_distance_to_bone(xy[here], pose, Part(side)) for side in (left, left + 1))
        parts[here] = left + (to_right < to_left)
    return parts


def nearest_parts(xy: Floats, pose: Pose) -> NDArray[np.intp]:
    """Return the `Part` whose bone is nearest to each of (n, 2) points."""
    return np.asarray(1 + np.argmin([_distance_to_bone(xy, pose, part) for part in BONES], axis=0))


def _distance_to_bone(xy: Floats, pose: Pose, part: Part) -> Floats:
    """Return each point's distance. A limb that is probably hidden counts as further, so its twin gets the pixel."""
    ends = list(BONES[part])
    distance = segment_distance(*xy.T, *pose.xy[ends])
    if part in (Part.LEFT_TORSO, Part.RIGHT_TORSO):
        return np.asarray(distance)
    return np.asarray(distance + 3 * pose.candidate.grid.step[0] * (1 - pose.visibility[ends].mean()))
