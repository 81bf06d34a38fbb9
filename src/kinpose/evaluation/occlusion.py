"""Measures of poses under occlusion, against COCO's flags and masks."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter
from scipy.optimize import linear_sum_assignment

from kinpose.core.geometry import Floats, Grid
from kinpose.core.skeleton import ARMS, COCO_JOINTS, LEGS, LIMBS, MIRROR, Flag, keypoint_oks
from kinpose.datasets.coco import LabelledPerson

MATCHING_OKS = 0.5
PCP_THRESHOLD = 0.5
LIMB_ENDS = np.array(list(LIMBS.values()))


def oks(person: LabelledPerson, xy: Floats) -> float:
    """Return the OKS of (17 or 19, 2) keypoints with a labelled person."""
    alike = keypoint_oks(xy[: len(COCO_JOINTS)], person.joints[:, :2], person.area)
    return float(alike[person.joints[:, 2] > Flag.ABSENT].mean())


def match_people(
    people: Sequence[LabelledPerson], poses: Sequence[Floats], threshold: float = MATCHING_OKS
) -> list[tuple[LabelledPerson, int]]:
    """Match poses to labels by OKS, one to one. Returns each person found, with the index of their pose."""
    posed = [person for person in people if person.posed]
    table = np.reshape([oks(person, xy) for person in posed for xy in poses], (len(posed), len(poses)))
    best = zip(*linear_sum_assignment(table, maximize=True), strict=True)
    return [(posed[row], int(column)) for row, column in best if table[row, column] >= threshold]


def limb_errors(person: LabelledPerson, xy: Floats, seen: NDArray[np.bool_]) -> Floats:
    """Return each of 8 limbs' error over its length, for the occlusion-aware PCP of Eichner and Ferrari (section 10).

    A limb is seen when both its joints are. One rightly called unseen has no error, and a wrong call an infinite one.
    """
    wanted = person.joints[LIMB_ENDS]
    is_seen, called_seen = (wanted[..., 2] == Flag.VISIBLE).all(axis=1), seen[LIMB_ENDS].all(axis=1)
    length = np.linalg.norm(wanted[:, 0, :2] - wanted[:, 1, :2], axis=1)
    error = np.linalg.norm(xy[LIMB_ENDS] - wanted[..., :2], axis=2).mean(axis=1) / np.maximum(length, 1e-9)
    return np.where(is_seen == called_seen, error * is_seen, np.inf)


def on_neighbours(person: LabelledPerson, everybody: Sequence[LabelledPerson], xy: Floats) -> NDArray[np.bool_]:
    """Return which arm and leg joints of (..., 19, 2) poses are stolen: on somebody else's, and not the person's.

    The result is (..., 8), in the order of `ARMS + LEGS`. Left and right count alike.
    """

    def on(owner: LabelledPerson) -> NDArray[np.bool_]:
        sides = owner.joints, owner.joints[MIRROR[: len(COCO_JOINTS)]]
        near = [(keypoint_oks(xy[..., : len(own), :], own[:, :2], owner.area) > 0.5) & (own[:, 2] > 0) for own in sides]
        return np.asarray((near[0] | near[1])[..., ARMS + LEGS])

    others = [on(other) for other in everybody if other is not person and other.posed]
    return np.asarray(np.any(others, axis=0) & ~on(person))


def hidden_under(person: LabelledPerson, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return which of a person's 17 keypoints are hidden and lie on `mask`."""
    on_mask = Grid.of_pixels(*mask.shape[::-1]).read(mask, np.floor(person.joints[:, :2]))
    return np.asarray(on_mask & (person.joints[:, 2] == Flag.HIDDEN))


def known_order(pair: Sequence[LabelledPerson], masks: Sequence[NDArray[np.bool_]]) -> bool | None:
    """Return whether the first of two people who meet is in front, or None if the labels do not tell.

    Without depths, somebody is in front if their mask covers a hidden joint of the other, and not the reverse.
    """
    first, second = pair
    if first.depth is not None and second.depth is not None:
        return first.depth < second.depth if (maximum_filter(masks[0], 3) & masks[1]).any() else None
    covers, covered = bool(hidden_under(second, masks[0]).any()), bool(hidden_under(first, masks[1]).any())
    return covers if covers != covered else None


def roc(hidden_scores: Floats, hidden: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """Return the false and the true positive rates of calling a joint hidden, as the threshold on its score falls."""
    order = np.argsort(-hidden_scores)
    last_of_ties = np.append(np.diff(hidden_scores[order]) != 0, True)
    false, true = (np.r_[0, calls.cumsum()[last_of_ties]] / calls.sum() for calls in (~hidden[order], hidden[order]))
    return false, true
