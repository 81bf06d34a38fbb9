"""Learning all that needs labels alone: priors, kinematics, and how people's sticks overlap and look."""

from collections.abc import Sequence

import numpy as np

from kinpose.core.geometry import Floats
from kinpose.core.skeleton import JOINTS, PARENT
from kinpose.decode.limb_prior import LimbPrior, body_axes
from kinpose.errors import LabelError
from kinpose.pose.group.appearance import appearance
from kinpose.pose.group.inference import Graph
from kinpose.pose.group.kinematics import Kinematics
from kinpose.pose.group.model import Body
from kinpose.pose.group.rectangles import iou_table
from kinpose.pose.group.sticks import LEFT, RIGHT, Sticks
from kinpose.training.group.priors import fit_border_prior, fit_people_prior, fit_reach
from kinpose.training.group.truth import Example, MatchedLabel

MIN_SPREAD, MAX_CONCENTRATION = 0.03, 8.0  # A few alike people must not make a limb rigid.


def fit_body(examples: Sequence[Example], limbs: LimbPrior) -> Body:
    """Fit the group model's statistics of bodies. Raises `LabelError` if no labelled person was found."""
    if not (truths := [truth for example in examples for truth in example.truths.values()]):
        raise LabelError("the network found none of the labelled people")
    reach = fit_reach(truths)
    between, within, colour_terms = [], [], []
    for example in examples:
        sticks = {
            i: Sticks.of(t.xy[None], t.seen[None], t.placed, limbs.torso_of(t.member))
            for i, t in example.truths.items()
        }
        edges = [edge for edge in Graph.of(example.members, limbs, reach).edges if set(edge) <= set(sticks)]
        between += [_overlaps(sticks[a], sticks[b]) for edge in edges for a, b in (edge, edge[::-1])]
        for index, own in sticks.items():
            fill, asymmetry = appearance(example.members[index].candidate, own)
            within.append(_overlaps(own, own))
            colour_terms.append([(fill[0], own.seen[0]), (asymmetry[0], own.seen[0, LEFT] & own.seen[0, RIGHT])])
    fills, asymmetries = zip(*colour_terms, strict=True)
    return Body(
        reach=reach,
        people_prior=fit_people_prior(examples, limbs, reach),
        border_prior=fit_border_prior(truths),
        kinematics=fit_kinematics(truths, limbs),
        exclusion=1 - _mean_where_seen(between),
        double_counting=1 - _mean_where_seen(within),
        middle_fill=_mean_where_seen(fills),
        middle_asymmetry=_mean_where_seen(asymmetries),
    )


def _overlaps(first: Sticks, second: Sticks) -> tuple[Floats, Floats]:
    return iou_table(first.corners[0], second.corners[0]), np.outer(first.seen[0], second.seen[0]) * 1.0


def _mean_where_seen(entries: Sequence[tuple[Floats, Floats]]) -> Floats:
    values, seen = map(np.array, zip(*entries, strict=True))
    return np.asarray((values * seen).sum(axis=0) / seen.sum(axis=0).clip(1))


def fit_kinematics(truths: Sequence[MatchedLabel], limbs: LimbPrior) -> Kinematics:
    """Fit each bone's length, direction and occlusion transitions."""
    upright = np.array([t.xy @ body_axes(t.xy, t.placed).T / limbs.torso_of(t.member) for t in truths])
    placed, hidden = np.array([t.placed for t in truths]), np.array([~t.seen for t in truths]).astype(int)
    lengths = np.ones((len(JOINTS), 2))
    directions = np.zeros((len(JOINTS), 2))
    transitions = np.zeros((len(JOINTS), 2, 2))
    for child, parent in PARENT.items():
        counts = 1 + np.bincount(2 * hidden[:, parent] + hidden[:, child], minlength=4).reshape(2, 2)
        transitions[child] = np.log(counts * counts.sum() / np.outer(counts.sum(axis=1), counts.sum(axis=0)))
        if len(bones := (upright[:, child] - upright[:, parent])[placed[:, child] & placed[:, parent]]):
            length = np.hypot(*bones.T)
            lengths[child] = np.median(length), max(1.48 * np.median(abs(length - np.median(length))), MIN_SPREAD)
            mean = (bones / length.clip(1e-6)[:, None]).mean(axis=0)
            # Banerjee's estimate of a von Mises concentration, over the mean's length.
            directions[child] = mean * min((2 - mean @ mean) / max(1 - mean @ mean, 1e-6), MAX_CONCENTRATION)
    return Kinematics(lengths, directions, transitions)
