"""The three steps of section 6: occlusion priors, puppets for each person, and one puppet each by TRW-S."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from kinpose.assembly.order import Pair
from kinpose.grid import Floats, Grid
from kinpose.group.members import Member
from kinpose.group.model import GroupModel
from kinpose.group.modes import Modes
from kinpose.group.puppets import Puppets, propose
from kinpose.group.sticks import exclusion
from kinpose.group.trws import minimise
from kinpose.group.windows import interactions
from kinpose.independent.calibration import Calibration


@dataclass(frozen=True)
class Graph:
    members: Sequence[Member]
    edges: list[Pair]
    neighbours: list[list[int]]

    @classmethod
    def of(cls, members: Sequence[Member], reach: Floats) -> "Graph":
        edges = interactions([m.window for m in members], reach, [m.pose.candidate.box for m in members])
        neighbours: list[list[int]] = [[] for _ in members]
        for first, second in edges:
            neighbours[first].append(second)
            neighbours[second].append(first)
        return cls(members, edges, neighbours)


def puppets_of(person: int, graph: Graph, pixels: Grid, calibration: Calibration, model: GroupModel) -> Puppets:
    member, others = graph.members[person], [graph.members[other] for other in graph.neighbours[person]]
    occlusion = np.maximum(
        model.body.border_prior.chances(member.window, pixels.box),
        model.body.people_prior.over_orders(member.window, [other.window for other in others]),
    )
    modes = Modes.of(member.pose, [other.pose.candidate for other in others], pixels)
    return propose(member, modes, occlusion, calibration, model.body, model.weights)


def energies_beside(puppets: Puppets, neighbours: Sequence[Puppets], model: GroupModel) -> Floats:
    """One person's share of eq. 8, once each neighbour has one puppet."""
    return puppets.energies(model.weights) + sum(_clash(puppets, other, model)[:, 0] for other in neighbours)


def choose_together(graph: Graph, puppets: Sequence[Puppets], model: GroupModel, pool: Executor) -> list[Puppets]:
    """One puppet for each person, by the least energy of eq. 8."""

    def contenders(person: int) -> Puppets:
        """Exclusion only ever adds, so a puppet is out if the best one beats it even at that one's worst."""
        energies, best = leading[person].energies(model.weights), leading[person][np.array([0])]
        worst = sum(_clash(best, leading[other], model).max() for other in graph.neighbours[person])
        return leading[person][np.flatnonzero(energies <= energies[0] + worst)]

    leading = [own.leading(model.weights) for own in puppets]
    left = list(pool.map(contenders, range(len(puppets))))
    clashes = pool.map(lambda edge: _clash(left[edge[0]], left[edge[1]], model), graph.edges)
    tables = {edge: table for edge, table in zip(graph.edges, clashes, strict=True) if table.any()}
    solution = minimise([own.energies(model.weights) for own in left], tables)
    return [own[np.array([label])] for own, label in zip(left, solution.labels, strict=True)]


def _clash(first: Puppets, second: Puppets, model: GroupModel) -> Floats:
    if not (weight := model.weights["exclusion"]):
        return np.zeros((len(first.states), len(second.states)))
    return weight * exclusion(first.sticks, second.sticks, model.body.exclusion)
