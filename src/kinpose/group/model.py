"""The numbers that `kinpose train group` fits to one network."""

from collections.abc import Mapping
from dataclasses import dataclass

from kinpose.fitted import Fitted
from kinpose.grid import Floats
from kinpose.group.kinematics import Kinematics
from kinpose.group.priors import BorderPrior, PeoplePrior
from kinpose.logistic import Logistic


@dataclass(frozen=True)
class Body:
    """What is learned from labelled people, with no inference."""

    reach: Floats  # Of the arms, for `Window.enlarged`.
    people_prior: PeoplePrior
    border_prior: BorderPrior
    kinematics: Kinematics
    exclusion: Floats  # (10, 10): a_ij of section 7, for two people's sticks,
    double_counting: Floats  # and for one person's.
    middle_fill: Floats  # (10,): what a hidden stick counts for in section 8.
    middle_asymmetry: Floats  # (4,): for each pair of limbs.


@dataclass(frozen=True)
class GroupModel(Fitted):
    method = "group"

    member: Logistic  # That a candidate in company is somebody new.
    least_member: float
    weights: Mapping[str, float]  # Of the terms of eq. 8.
    visibility: Logistic
    least_visibility: float
    score: Logistic
    in_front: Logistic
    body: Body
