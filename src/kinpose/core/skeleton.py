"""The skeleton: its keypoints, sticks, parts and kinematic tree. Other tools' are in `layouts`."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

SIDES = ("left", "right")
_PAIRED = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")

COCO_JOINTS = ("nose", *(f"{side}_{name}" for name in _PAIRED for side in SIDES))
JOINTS = (*COCO_JOINTS, "head_top", "neck")


def joints(*names: str) -> list[int]:
    """Return the indices of these joints in `JOINTS`."""
    return [JOINTS.index(name) for name in names]


def both(name: str) -> list[int]:
    """Return the indices of the left and the right joint of one kind, such as `wrist`."""
    return joints(*(f"{side}_{name}" for side in SIDES))


def without_side(name: str) -> str:
    """Return the name of a joint, stick or part without its `left_` or `right_`."""
    return name.removeprefix("left_").removeprefix("right_")


def _opposite(name: str) -> str:
    return name.replace("left", "right") if "left" in name else name.replace("right", "left")


MIRROR = joints(*map(_opposite, JOINTS))
NOSE, HEAD_TOP, NECK = joints("nose", "head_top", "neck")
FACE = [NOSE, *both("eye"), *both("ear")]
SHOULDERS, HIPS = both("shoulder"), both("hip")
ELBOWS, WRISTS = both("elbow"), both("wrist")
ARMS, LEGS = ELBOWS + WRISTS, both("knee") + both("ankle")  # The joints that move freely.

# COCO's annotator spread for each joint. It has no head top or neck, which get a middling one.
OKS_SIGMAS = np.array([26, 25, 25, 35, 35, 79, 79, 72, 72, 62, 62, 107, 107, 87, 87, 89, 89, 60, 60]) / 1000
BODY_SHARE_OF_BOX = 0.53  # The mean in COCO.
MIN_JOINT_SCORE = 0.2  # A joint that another tool or model trusts less is estimated anew.


def keypoint_oks(xy: NDArray[np.floating], other: NDArray[np.floating], body_area: float) -> NDArray[np.floating]:
    """Return each keypoint's term of COCO's object keypoint similarity (OKS), for two (..., 17 or 19, 2) poses."""
    return np.asarray(np.exp(-((xy - other) ** 2).sum(axis=-1) / (8 * body_area * OKS_SIGMAS[: xy.shape[-2]] ** 2)))


@dataclass(frozen=True)
class Keypoint:
    """A point of a hand, the face or a foot. It came from another tool or model, and so did its `score`."""

    x: float
    y: float
    score: float


class Flag(IntEnum):
    """What a label says of a joint: COCO's three values, and one for sets that lack the joint."""

    UNLABELLED = -1
    ABSENT = 0
    HIDDEN = 1
    VISIBLE = 2


class Part(IntEnum):
    """The values of a part image. A forearm has its hand, and a lower leg its foot."""

    BACKGROUND = 0
    HEAD = 1
    LEFT_TORSO = 2
    RIGHT_TORSO = 3
    LEFT_UPPER_ARM = 4
    RIGHT_UPPER_ARM = 5
    LEFT_FOREARM = 6
    RIGHT_FOREARM = 7
    LEFT_THIGH = 8
    RIGHT_THIGH = 9
    LEFT_LOWER_LEG = 10
    RIGHT_LOWER_LEG = 11


# Parts without their sides, in PASCAL-Person-Part's order.
PART_KINDS = ("background", "head", "torso", "upper_arm", "forearm", "thigh", "lower_leg")
KIND_OF_PART = np.array([PART_KINDS.index(without_side(p.name.lower())) for p in Part])

_BONE_ENDS = {
    "torso": ("shoulder", "hip"),
    "upper_arm": ("shoulder", "elbow"),
    "forearm": ("elbow", "wrist"),
    "thigh": ("hip", "knee"),
    "lower_leg": ("knee", "ankle"),
}

# The two joints between which each part runs.
BONES = {Part.HEAD: (HEAD_TOP, NECK)} | {
    Part[f"{side}_{kind}".upper()]: (JOINTS.index(f"{side}_{near}"), JOINTS.index(f"{side}_{far}"))
    for kind, (near, far) in _BONE_ENDS.items()
    for side in SIDES
}
LIMBS = {part: ends for part, ends in BONES.items() if part >= Part.LEFT_UPPER_ARM}

# Each end of a stick is the mean of some joints.
STICKS = {"head": ([HEAD_TOP], [NECK]), "torso": (SHOULDERS, HIPS)} | {
    part.name.lower(): ([near], [far]) for part, (near, far) in LIMBS.items()
}

# The kinematic tree, rooted at the neck. A parent is listed before its children.
PARENT = (
    dict.fromkeys([NOSE, HEAD_TOP, *SHOULDERS], NECK)
    | dict.fromkeys(both("eye"), NOSE)
    | dict(zip(both("ear"), both("eye"), strict=True))
    | {far: near for part, (near, far) in BONES.items() if part != Part.HEAD}
)
