"""Prompts made from labels, with the gaps and errors that real prompts have."""

import numpy as np

from kinpose.core.geometry import Floats, area
from kinpose.core.prompt import APPROXIMATE, EXACT, Prompt
from kinpose.core.skeleton import ARMS, JOINTS, MIRROR, OKS_SIGMAS, WRISTS, Flag
from kinpose.training.network.targets import anchor_of
from kinpose.training.network.view import View

ANCHOR_SHARE, NEIGHBOUR_ANCHORS_SHARE, NEIGHBOUR_POSES_SHARE = 0.9, 0.75, 0.3
CORRECTION_SHARE, ESTIMATE_SHARE = 0.08, 0.08
MISSED_NEIGHBOUR_SHARE, GROSS_ERROR_SHARE, STOLEN_WRIST_SHARE = 0.15, 0.12, 0.3
_BODY = [joint for joint in range(len(JOINTS)) if joint not in ARMS]


def noisy_box(box: Floats, joints: Floats, armless_share: float, rng: np.random.Generator) -> Floats:
    """Return a box such as the search gives: jittered, and in `armless_share` of the cases without the arms."""
    box, body = box.copy(), joints[_BODY][joints[_BODY, 2] > Flag.ABSENT, :2]
    if len(body) >= 4 and rng.random() < armless_share:
        margin = np.sqrt(area(box)) * rng.uniform(0.05, 0.18)
        box[0], box[2] = max(box[0], body[:, 0].min() - margin), min(box[2], body[:, 0].max() + margin)
        if (joints[WRISTS, 1] > body[:, 1].max()).any():  # Hands on the shoulders of somebody in front.
            box[3] = min(box[3], body[:, 1].max() + 3 * margin)
    box[2:] = np.maximum(box[2:], box[:2] + 4)
    return np.asarray(box + 0.045 * rng.standard_t(5, size=4).clip(-4, 4) * np.tile(box[2:] - box[:2], 2))


def noisy_prompt(view: View, person: int, box: Floats, rng: np.random.Generator) -> Prompt:
    """Return a prompt for a person of a view, in which each optional part is often left out."""
    anchors = anchor_of(view.joints) + 3 * rng.normal(size=(len(view.joints), 2))
    neighbours = (np.arange(len(anchors)) != person) & (rng.random(len(anchors)) > MISSED_NEIGHBOUR_SHARE)
    own = _points(view.joints[person], Flag.HIDDEN)

    joints, strength, draw = np.full_like(own, np.nan), EXACT, rng.random()
    if draw < CORRECTION_SHARE:
        chosen = rng.random(len(JOINTS)) < np.where(np.isin(range(len(JOINTS)), ARMS), 0.3, 0.06)
        joints[chosen] = (own + 1.5 * rng.normal(size=own.shape))[chosen]
    elif draw < CORRECTION_SHARE + ESTIMATE_SHARE:
        joints, strength = _estimated(own, box, rng), APPROXIMATE

    poses = np.empty((0, *own.shape))
    if neighbours.any() and rng.random() < NEIGHBOUR_POSES_SHARE:
        visible = _points(view.joints[neighbours], Flag.VISIBLE)
        poses = np.array([_estimated(*pair, rng) for pair in zip(visible, view.boxes[neighbours], strict=True)])
        if rng.random() < STOLEN_WRIST_SHARE:  # The very error that a second run is meant to mend.
            poses[rng.integers(len(poses)), rng.choice(WRISTS)] = own[rng.choice(WRISTS)]

    return Prompt(
        box,
        anchors[person] if rng.random() < ANCHOR_SHARE else np.full(2, np.nan),
        joints,
        strength,
        neighbour_anchors=anchors[neighbours & (rng.random() < NEIGHBOUR_ANCHORS_SHARE)],
        neighbour_joints=poses,
    )


def _points(joints: Floats, least: Flag) -> Floats:
    return np.where(joints[..., 2:] >= least, joints[..., :2], np.nan)


def _estimated(xy: Floats, box: Floats, rng: np.random.Generator) -> Floats:
    """Add a pose estimator's errors: jitter, swapped sides, joints far off, and joints left out."""
    size = np.sqrt(area(box))
    xy = np.where(rng.random((len(xy), 1)) < GROSS_ERROR_SHARE / 2, xy[MIRROR], xy)
    spread = np.where(rng.random(len(xy)) < GROSS_ERROR_SHARE, 3, rng.uniform(0.3, 1.2)) * OKS_SIGMAS * size
    xy = xy + spread[:, None] * rng.normal(size=xy.shape)
    return np.where(rng.random((len(xy), 1)) < 0.15, np.nan, xy)
