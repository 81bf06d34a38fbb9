"""The numbers that `kinpose train group` fits to one network."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from kinpose.core.geometry import Floats
from kinpose.core.logistic import Logistic
from kinpose.models.fitted import Fitted
from kinpose.pose.group.kinematics import Kinematics
from kinpose.pose.group.priors import BorderPrior, PeoplePrior


@dataclass(frozen=True)
class Body:
    """What is learned from labelled people, with no inference."""

    reach: Floats  # Of the arms, for `BodyWindow.enlarged`.
    people_prior: PeoplePrior
    border_prior: BorderPrior
    kinematics: Kinematics
    exclusion: Floats  # (10, 10): a_ij of section 7, for two people's sticks,
    double_counting: Floats  # and for one person's.
    middle_fill: Floats  # (10,): what a hidden stick counts for in section 8.
    middle_asymmetry: Floats  # (4,): for each pair of limbs.


class GroupModel(Fitted, frozen=True):
    """The group solver's classifiers and weights."""

    step = "group"

    member: Logistic  # That a candidate in company is somebody new.
    member_threshold: float = msgspec.field(name="least_member")
    weights: Mapping[str, float]  # Of the terms of eq. 8.
    visibility: Logistic
    visibility_threshold: float = msgspec.field(name="least_visibility")
    score: Logistic
    in_front: Logistic
    body: Body

    def reads(self, term: str) -> bool:
        """Return whether a term has any weight, in eq. 8 or in a pose's score. The others are not computed."""
        return bool(self.weights.get(term) or self.score.weights.get(f"puppet_{term}"))
