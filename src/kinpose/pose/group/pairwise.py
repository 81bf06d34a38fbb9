"""What two people's puppets pay together: for sticks that overlap (Ω, section 7), and for joints that both take."""

from collections.abc import Callable, Sequence

import numpy as np

from kinpose.core.geometry import Floats, area, intersection
from kinpose.core.skeleton import ARMS, JOINTS, LEGS
from kinpose.pose.group.model import Body, GroupModel
from kinpose.pose.group.puppets import Puppets
from kinpose.pose.group.sticks import exclusion, summed_costs

SHARED_SIGMA = 0.15  # In torso lengths. The wrists of two who hold hands are further apart.
NEGLIGIBLE_COST = 0.02  # An edge whose costs differ by less decides nothing, and is left out.
_LIMB_JOINTS = np.array(ARMS + LEGS)  # In pairs of a left and a right one.


def _stick_exclusion(first: Puppets, second: Puppets, body: Body) -> Floats:
    return exclusion(first.sticks, second.sticks, body.exclusion)


def _shared_joints(first: Puppets, second: Puppets, _: Body) -> Floats:
    """Count the seen elbows, wrists, knees and ankles that two puppets have in common, of either side.

    If both have the same forearm, it does not help that one takes its elbow and the other its wrist.
    """
    (xy, seen, kinds, rows), (other_xy, other_seen, other_kinds, columns) = first.limbs, second.limbs
    near, seen = _closeness(xy[:, None], other_xy, first, second), seen[:, None]
    split = (seen ^ other_seen).all(axis=2) & seen.any(axis=2) & other_seen.any(axis=1)
    costs = (near * (seen & other_seen)).sum(axis=2) + near.prod(axis=2) * split
    return summed_costs(costs * np.equal.outer(kinds, other_kinds), rows, columns)


def _closeness(xy: Floats, other_xy: Floats, first: Puppets, second: Puppets) -> Floats:
    sigma = SHARED_SIGMA * (first.torso + second.torso) / 2
    return np.asarray(np.exp(((xy - other_xy) ** 2).sum(axis=-1) / (-2 * sigma**2)))


# Each returns a cost that is never negative, for each puppet of one person against each of another.
PAIRWISE_TERMS: dict[str, Callable[[Puppets, Puppets, Body], Floats]] = {
    "exclusion": _stick_exclusion,
    "shared_joints": _shared_joints,
}


def pairwise_costs(first: Puppets, second: Puppets, model: GroupModel) -> Floats:
    """Return the weighted sum of `PAIRWISE_TERMS`."""
    costs = np.zeros((len(first.states), len(second.states)))
    if not area(intersection(first.extent, second.extent)):
        return costs
    terms = (
        model.weights[name] * term(first, second, model.body)
        for name, term in PAIRWISE_TERMS.items()
        if model.reads(name)
    )
    return sum(terms, costs)


def taken_by(neighbours: Sequence[Puppets], puppet: Puppets) -> Floats:
    """Return (19,): how nearly each limb joint of one puppet lies on a seen one of a neighbour's one puppet."""
    taken, own = np.zeros(len(JOINTS)), puppet.xy[0, _LIMB_JOINTS].reshape(-1, 2, 1, 2)
    for other in neighbours:
        near = _closeness(own, other.xy[0, _LIMB_JOINTS].reshape(-1, 1, 2, 2), puppet, other)
        seen = (near * other.seen[0, _LIMB_JOINTS].reshape(-1, 1, 2)).max(axis=2).ravel()
        taken[_LIMB_JOINTS] = np.maximum(taken[_LIMB_JOINTS], seen)
    return taken
