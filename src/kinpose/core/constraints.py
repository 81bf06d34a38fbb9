"""`Constraints`: what is known about a photo from elsewhere, such as given poses and a user's corrections."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kinpose.core.candidate import ExternalPose
from kinpose.core.geometry import Floats
from kinpose.core.skeleton import FACE, JOINTS, MIN_JOINT_SCORE, SHOULDERS, Flag, Keypoint


@dataclass(frozen=True)
class FixedJoints:
    """What is given of a person's 19 joints."""

    xy: Floats  # (19, 2), NaN where the position is to be estimated.
    flags: Floats  # (19,) `Flag` values. UNLABELLED leaves the state to be estimated, and ABSENT makes it unknown.
    confidence: Floats  # (19,): the score that each given position gets.

    @classmethod
    def none(cls) -> Self:
        """Return new arrays that fix nothing."""
        count = len(JOINTS)
        return cls(np.full((count, 2), np.nan), np.full(count, float(Flag.UNLABELLED)), np.ones(count))

    @classmethod
    def of(cls, person: "GivenPerson | None", external: ExternalPose | None) -> "FixedJoints | None":
        """Return a person's given joints, and an external model's confident ones where no position is given."""
        given = person.joints if person else None
        if external is None:
            return given
        given = given or cls.none()
        taken = ~given.has_position & (external.scores >= MIN_JOINT_SCORE)
        xy = np.where(taken[:, None], external.xy, given.xy)
        confidence = np.where(taken, external.scores, given.confidence)
        return cls(xy, given.flags, confidence)

    @property
    def has_position(self) -> NDArray[np.bool_]:
        """(19,): which joints have a given position."""
        return np.asarray(~np.isnan(self.xy[:, 0]))


@dataclass(frozen=True)
class GivenPerson:
    """Somebody who is known to be there. No stage drops them, and they keep their `id`."""

    id: int
    box: Floats
    joints: FixedJoints | None = None
    extra_keypoints: Mapping[str, Keypoint] = field(default_factory=dict)  # They pass through unchanged.

    @property
    def anchor(self) -> Floats | None:
        """The middle of the given face or else shoulders, which tells the source whom the box is about."""
        for joints in (FACE, SHOULDERS):
            if self.joints and self.joints.has_position[joints].any():
                return np.asarray(np.nanmean(self.joints.xy[joints], axis=0))
        return None


@dataclass(frozen=True)
class Constraints:
    """What a scene must obey. It travels beside the evidence, and each stage applies its own share."""

    people: Sequence[GivenPerson] | None = None  # Exactly these: one for each candidate, in the same order.
