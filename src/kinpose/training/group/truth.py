"""What the labels say of the people whom the network found."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinpose.body import COCO_JOINTS, Flag
from kinpose.evaluation.occlusion import known_order, pair_up
from kinpose.evidence.base import Evidence
from kinpose.grid import Floats, inside
from kinpose.group.members import Member
from kinpose.labels.coco import CocoPhoto, LabelledPerson

_COCO = len(COCO_JOINTS)


@dataclass(frozen=True)
class Truth:
    """All 19 joints. COCO has no head top or neck, nor a place for an absent joint, so those are model-labelled."""

    person: LabelledPerson
    member: Member
    xy: Floats
    placed: NDArray[np.bool_]
    seen: NDArray[np.bool_]
    in_photo: NDArray[np.bool_]

    def in_front_of(self, other: "Truth") -> bool:
        """By the labels where they tell. Otherwise whoever reaches lower in the photo is taken to be nearer."""
        mine, theirs = self.person, other.person
        if mine.depth is not None and theirs.depth is not None:
            return mine.depth < theirs.depth
        known = known_order((mine, theirs), (mine.mask(), theirs.mask())) if mine.masked and theirs.masked else None
        return bool(mine.box[3] > theirs.box[3]) if known is None else known


@dataclass(frozen=True)
class Example:
    photo: CocoPhoto
    evidence: Evidence
    members: Sequence[Member]
    truths: dict[int, Truth]  # By the member's index, for those who match a labelled person.

    @classmethod
    def of(cls, photo: CocoPhoto, evidence: Evidence, members: Sequence[Member]) -> "Example":
        truths = {}
        for person, index in pair_up(photo.people, [member.pose.xy for member in members]):
            pose, flags = members[index].pose, person.joints[:, 2]
            placed, xy = np.r_[flags > Flag.ABSENT, pose.placed[_COCO:]], pose.xy.copy()
            xy[:_COCO][flags > Flag.ABSENT] = person.joints[flags > Flag.ABSENT, :2]
            seen = np.r_[flags == Flag.VISIBLE, pose.seen[_COCO:]]
            truths[index] = Truth(person, members[index], xy, placed, seen, placed | inside(xy, evidence.pixels.box))
        return cls(photo, evidence, members, truths)
