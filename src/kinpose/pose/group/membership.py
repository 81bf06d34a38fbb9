"""Learned NMS: who is in the group. A candidate who is too doubtful alone is often real beside confident people."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from kinpose.core.geometry import OUTWARDS, area, intersection
from kinpose.core.logistic import Logistic, logit
from kinpose.core.pose import Pose
from kinpose.decode.calibration import Calibration
from kinpose.decode.nms import covered_share, distinct_face_score, filter_people, pose_oks

PERSON_THRESHOLD = 0.1
DUPLICATE_OKS, DUPLICATE_SHARE = 0.5, 0.7  # The share is of the mask.

IsNew: TypeAlias = Callable[[Pose, Sequence[Pose]], bool]


def classify_by(member: Logistic, threshold: float) -> IsNew:
    """Return the test that `member` gives a pose at least this probability."""
    return lambda pose, _: bool(member.probability(pose.cues) >= threshold)


def select_members(poses: Sequence[Pose], calibration: Calibration, is_new: IsNew) -> list[Pose]:
    """Return the members, best first, each with cues for how they overlap better ones.

    `is_new` takes a pose that is near a member, and the members so far. Any other pose must be likely by itself. One
    with a member's joints and pixels, and no face of its own, is never new: a classifier keeps the most confident.
    """
    members: list[Pose] = []
    boxes, thresholds = np.empty((len(poses), 4)), calibration.thresholds
    for pose in sorted(filter_people(poses, calibration, PERSON_THRESHOLD), key=lambda pose: -pose.score):
        box, probability = pose.candidate.box, calibration.person.probability(pose.cues)
        around = intersection(boxes[: len(members)], box + calibration.limbs.window_of(pose).side * OUTWARDS)
        better = [members[index] for index in np.flatnonzero(area(around))]
        oks, covered = max((pose_oks(pose, other) for other in better), default=0.0), covered_share(pose, better)
        face = distinct_face_score(pose, better)
        if not pose.given and oks >= DUPLICATE_OKS and covered >= DUPLICATE_SHARE and face < thresholds.face:
            continue
        member = pose.with_cues(
            {
                "real": logit(probability),
                "alike": oks,
                "very_alike": oks**2,
                "taken": covered,
                "all_taken": covered**3,
                "own_face": face,
            }
        )
        threshold = thresholds.further if members else min(thresholds.first, thresholds.further)
        if pose.given or (is_new(member, members) if better else probability >= threshold):
            boxes[len(members)] = box
            members.append(member)
    return members
