"""Hands on a neighbour's far shoulder. The whole arm is behind that neighbour, so no heatmap leads to them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy import ndimage

from kinpose.core.constraints import FixedJoints
from kinpose.core.geometry import OUTWARDS, Floats
from kinpose.core.pose import Pose, Segmentation
from kinpose.core.skeleton import ARMS, ELBOWS, MIN_JOINT_SCORE, SHOULDERS, WRISTS, Flag, Part
from kinpose.decode.limb_prior import LimbPrior

# In torso lengths.
MAX_SHOULDER_GAP = 0.6  # Between the near shoulders of two who stand side by side.
ON_SHOULDER, AT_JOINT = 0.6, 0.35  # From a hand's middle: to the shoulder that it is on, and to its own joints.
ARM_LENGTH = 1.3
MIN_HAND_AREA, MAX_HAND_AREA = 0.01, 0.1

MIN_TORSO = 40  # In pixels. A smaller person's hand is only a few of them.
MIN_SCORE = 0.5
MAX_SIZE_RATIO = 1.6
CONFIDENCE = 0.5  # In the wrist and the elbow that a hand implies.
_FOREARMS = np.array([Part.LEFT_FOREARM, Part.RIGHT_FOREARM], np.uint8)


def return_hands(segmentation: Segmentation, limbs: LimbPrior) -> Segmentation:
    """Give each hand on a far shoulder that is not its holder's to whoever has a wrist there.

    Failing that, it goes to a neighbour with an arm to spare, which is laid behind the holder.
    The label images are changed in place.
    """
    poses = list(segmentation.poses)
    torsos = np.array([limbs.torso_of(pose) for pose in poses])
    for holder, neighbour, side in _side_by_side(segmentation.poses, torsos):
        around = np.tile(poses[holder].xy[SHOULDERS[side]], 2) + 2 * ON_SHOULDER * torsos[holder] * OUTWARDS
        if not (found := segmentation.pixels.within(around)):
            continue
        window, cells = found
        owners, parts = segmentation.owners[window], segmentation.parts[window]
        pieces, _ = ndimage.label((owners == holder + 1) & ((parts == _FOREARMS[0]) | (parts == _FOREARMS[1])))
        for piece in ndimage.value_indices(pieces, ignore_value=0).values():
            hand = cells.to_photo(np.transpose(piece[::-1]) * 1.0)
            if not _is_stray_hand(hand, poses[holder], side, torsos[holder]):
                continue
            if wrist := _wrist_at(hand, poses, holder, torsos[holder]):
                owners[piece], parts[piece] = wrist[0] + 1, _FOREARMS[wrist[1]]
            elif reaching := _reaching(poses[neighbour], side, hand, torsos[neighbour]):
                poses[neighbour], owners[piece], parts[piece] = reaching, neighbour + 1, _FOREARMS[side]
    return replace(segmentation, poses=poses)


def _side_by_side(poses: Sequence[Pose], torsos: Floats) -> Iterator[tuple[int, int, int]]:
    """Yield a person, their neighbour, and a side: that of the person's far shoulder and the neighbour's near one."""
    shoulders = _placed(poses, SHOULDERS)
    sure = (torsos >= MIN_TORSO) & (np.array([pose.score for pose in poses]) >= MIN_SCORE)
    for person, side in product(np.flatnonzero(sure).tolist(), range(2)):
        far, near = shoulders[person, [side, 1 - side]]
        gaps = np.linalg.norm(shoulders[:, side] - near, axis=1) / torsos[person]
        beside = ((shoulders.mean(axis=1) - near) @ (far - near) < 0) & (gaps < MAX_SHOULDER_GAP)
        alike = np.abs(np.log(torsos / torsos[person])) < np.log(MAX_SIZE_RATIO)
        if len(others := np.flatnonzero(sure & beside & alike)):
            yield person, int(others[gaps[others].argmin()]), side


def _is_stray_hand(hand: Floats, holder: Pose, side: int, torso: float) -> bool:
    """Return whether (n, 2) forearm pixels are a hand on one of the holder's shoulders, away from their known arms."""
    gaps = np.linalg.norm(holder.xy - hand.mean(axis=0), axis=1) / torso
    on_shoulder = gaps[SHOULDERS[side]] < min(ON_SHOULDER, gaps[SHOULDERS[1 - side]] / 2)
    own = ((holder.seen | (holder.confidence >= CONFIDENCE)) & (gaps < AT_JOINT))[ARMS].any()
    return bool(on_shoulder and not own and MIN_HAND_AREA < len(hand) / torso**2 < MAX_HAND_AREA)


def _wrist_at(hand: Floats, poses: Sequence[Pose], holder: int, torso: float) -> tuple[int, int] | None:
    """Return the person and the side of the surest wrist, not the holder's, that is at a hand already."""
    near = np.linalg.norm(_placed(poses, WRISTS) - hand.mean(axis=0), axis=2) < AT_JOINT * torso
    near[holder] = False
    scores = near * np.array([pose.confidence[WRISTS] for pose in poses])
    return divmod(int(scores.argmax()), 2) if scores.max() >= MIN_JOINT_SCORE else None


def _placed(poses: Sequence[Pose], pair: list[int]) -> Floats:
    """Return everybody's (people, 2, 2) left and right joint, or NaN for one that has no position."""
    return np.reshape([np.where(pose.placed[pair, None], pose.xy[pair], np.nan) for pose in poses], (-1, 2, 2))


def _reaching(pose: Pose, side: int, hand: Floats, torso: float) -> Pose | None:
    """Return the pose with one arm stretched to a hand, or None if that arm is too short or known to be elsewhere."""
    shoulder, arm = pose.xy[SHOULDERS[side]], [ELBOWS[side], WRISTS[side]]
    fixed = FixedJoints.of(pose.given, pose.candidate.external) or FixedJoints.none()
    gaps, known = np.linalg.norm(hand - shoulder, axis=1), fixed.has_position | (fixed.flags > Flag.UNLABELLED)
    if gaps.mean() > ARM_LENGTH * torso or (pose.seen | known)[arm].any():
        return None
    xy, confidence, placed, wrist = pose.xy.copy(), pose.confidence.copy(), pose.placed.copy(), hand[gaps.argmin()]
    xy[arm], confidence[arm], placed[arm] = [(shoulder + wrist) / 2, wrist], CONFIDENCE, True
    return replace(pose, xy=xy, confidence=confidence, placed=placed)
