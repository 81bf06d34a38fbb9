"""The three steps of section 6: occlusion priors, puppets for each person, and one puppet each by TRW-S."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Self

import numpy as np

from kinpose._utils.graphs import Pair
from kinpose.core.geometry import Floats, Grid, area, intersection
from kinpose.core.pose import Pose
from kinpose.core.window import BodyWindow
from kinpose.decode.calibration import Calibration
from kinpose.decode.limb_prior import LimbPrior
from kinpose.pose.group.model import GroupModel
from kinpose.pose.group.modes import Modes
from kinpose.pose.group.pairwise import NEGLIGIBLE_COST, pairwise_costs
from kinpose.pose.group.puppets import Puppets, sample_puppets
from kinpose.pose.group.trws import minimise


@dataclass(frozen=True)
class Graph:
    """The interaction graph of section 4.1. People are indices into `members`."""

    members: Sequence[Pose]
    windows: list[BodyWindow]
    edges: list[Pair]
    neighbours: list[list[int]]

    @classmethod
    def of(cls, members: Sequence[Pose], limbs: LimbPrior, reach: Floats) -> Self:
        """Fit each member's window, and link those who interact."""
        windows = list(map(limbs.window_of, members))
        edges = interactions(windows, reach, [member.candidate.box for member in members])
        neighbours: list[list[int]] = [[] for _ in members]
        for first, second in edges:
            neighbours[first].append(second)
            neighbours[second].append(first)
        return cls(members, windows, edges, neighbours)


def person_puppets(person: int, graph: Graph, pixels: Grid, calibration: Calibration, model: GroupModel) -> Puppets:
    """Compute one person's occlusion prior (eq. 9) and heatmap modes, and sample their puppets."""
    member, window, others = graph.members[person], graph.windows[person], graph.neighbours[person]
    occlusion = np.maximum(
        model.body.border_prior.probabilities(window, pixels.box),
        model.body.people_prior.over_orders(window, [graph.windows[other] for other in others]),
    )
    neighbours = [graph.members[other].candidate for other in others]
    modes = Modes.of(member, neighbours, pixels, with_arm_peaks=bool(others) and model.reads("reward"))
    return sample_puppets(member, modes, occlusion, calibration, model)


def conditional_energies(puppets: Puppets, neighbours: Sequence[Puppets], model: GroupModel) -> Floats:
    """Return each puppet's share of eq. 8, given one puppet for each neighbour."""
    return puppets.energies(model.weights) + sum(pairwise_costs(puppets, other, model)[:, 0] for other in neighbours)


def choose_puppets(graph: Graph, puppets: Sequence[Puppets], model: GroupModel, pool: Executor) -> list[Puppets]:
    """Return one puppet for each person, by minimising eq. 8 with TRW-S."""

    def contenders(person: int) -> Puppets:
        """Pairwise terms only ever add, so a puppet is out if the best one beats it even at that one's worst."""
        energies, best = top[person].energies(model.weights), top[person][np.array([0])]
        worst = sum(pairwise_costs(best, top[other], model).max() for other in graph.neighbours[person])
        return top[person][np.flatnonzero(energies <= energies[0] + worst)]

    top = [own.top(model.weights) for own in puppets]
    left = list(pool.map(contenders, range(len(puppets))))
    costs = pool.map(lambda edge: pairwise_costs(left[edge[0]], left[edge[1]], model), graph.edges)
    tables = {edge: table for edge, table in zip(graph.edges, costs, strict=True) if np.ptp(table) > NEGLIGIBLE_COST}
    solution = minimise([own.energies(model.weights) for own in left], tables)
    return [own[np.array([label])] for own, label in zip(left, solution.labels, strict=True)]


def interactions(windows: list[BodyWindow], reach: Floats, boxes: list[Floats]) -> list[Pair]:
    """Return the pairs whose enlarged windows overlap, or whose boxes do, as legs are past an arm's reach."""
    shapes = np.reshape([(w.enlarged(reach), box) for w, box in zip(windows, boxes, strict=True)], (-1, 2, 4))
    return [
        (person, person + 1 + later)
        for person, shape in enumerate(shapes)
        for later in np.flatnonzero(area(intersection(shape, shapes[person + 1 :])).any(axis=1)).tolist()
    ]
