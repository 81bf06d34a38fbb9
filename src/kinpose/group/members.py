"""Who is in the group. A candidate who is too doubtful alone is often real beside sure people."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from kinpose.assembly.pose import Pose
from kinpose.grid import OUTWARDS, Grid, area, intersection
from kinpose.group.windows import Window
from kinpose.independent.calibration import Calibration
from kinpose.independent.choose import likeness, own_face, plausible, pose_of, taken_share
from kinpose.independent.reading import Reading
from kinpose.logistic import Cues, Logistic, logit

LEAST_REAL = 0.1


@dataclass(frozen=True)
class Member:
    pose: Pose  # Decoded alone.
    window: Window
    cues: Cues  # The reading's, and how this person stands to better ones.


Judge: TypeAlias = Callable[[Member, Sequence[Member]], bool]  # Takes a candidate, and the members so far.


def judge_by(member: Logistic, least: float) -> Judge:
    return lambda candidate, _: bool(member.chance(candidate.cues) >= least)


def admit(readings: Iterable[Reading], pixels: Grid, calibration: Calibration, is_new: Judge) -> list[Member]:
    """Best first. `is_new` judges whoever is near an earlier member, and anybody else must be sure by themselves."""
    decoded = sorted(
        ((pose_of(r, pixels, calibration), r) for r in plausible(readings, calibration, LEAST_REAL)),
        key=lambda pair: -pair[0].score,
    )
    members: list[Member] = []
    boxes = np.empty((len(decoded), 4))
    for pose, reading in decoded:
        box, real = pose.candidate.box, calibration.real.chance(reading.person_cues)
        window = Window.of(pose.xy, pose.placed, box, calibration.limbs)
        around = intersection(boxes[: len(members)], box + window.side * OUTWARDS)
        better = [members[index].pose for index in np.flatnonzero(area(around))]
        alike, taken = max((likeness(pose, other) for other in better), default=0.0), taken_share(pose, better)
        standing = {
            "real": logit(real),
            "alike": alike,
            "very_alike": alike**2,
            "taken": taken,
            "all_taken": taken**3,
            "own_face": own_face(pose, better),
        }
        member = Member(pose, window, {**reading.person_cues, **{k: np.asarray(v) for k, v in standing.items()}})
        sure = real >= (
            calibration.thresholds.further
            if members
            else min(calibration.thresholds.first, calibration.thresholds.further)
        )
        if pose.candidate.id or (is_new(member, members) if better else sure):
            boxes[len(members)] = box
            members.append(member)
    return members
