"""Learning the terms' weights (section 9): constraint generation at each point of a grid of the two occlusion terms."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from kinpose._utils.graphs import Pair, connected_groups
from kinpose.core.geometry import Floats
from kinpose.pose.group.pairwise import PAIRWISE_TERMS
from kinpose.pose.group.trws import minimise

# Training starts here. `position` sets the scale, and the grid sets the next two.
START = {"position": 1.0, "occlusion_prior": 0.0, "transitions": 0.0, "shown": 1.0} | dict.fromkeys(
    ("limbs", "own_pixels", "own_joints", "reward", "double_counting", "fill", "symmetry", *PAIRWISE_TERMS), 0.0
)
TERMS = list(START)
FIXED, UNARY = 3, len(TERMS) - len(PAIRWISE_TERMS)
GRID = (0.0, 0.1, 0.3)
ROUNDS = 6
MARGIN = 12.0  # The energy that a wholly wrong person should cost.
PULL = 1.0  # Towards `START`, for each unit of a weight.
MIN_HELP = 1e-4  # Of the mean loss: a term that saves less is dropped.


@dataclass(frozen=True)
class Problem:
    """The people of all training photos, as one graph."""

    terms: Sequence[Floats]  # For each person, (puppets, the first `UNARY` of `TERMS`).
    losses: Sequence[Floats]  # For each person, (puppets,).
    pairwise: Mapping[Pair, Floats]  # For each edge, (the rest of `TERMS`, puppets, puppets) costs.

    def labels(self, weights: Floats, loss_weight: float = 0.0) -> list[int]:
        """Return each person's best puppet under these weights, with the loss added at `loss_weight`."""
        energies = [
            loss_weight * loss - terms @ weights[:UNARY] for terms, loss in zip(self.terms, self.losses, strict=True)
        ]
        pairs = weights[UNARY:].astype(np.float32)
        tables = {edge: np.tensordot(pairs, costs, 1) for edge, costs in self.pairwise.items()} if pairs.any() else {}
        return minimise(energies, tables).labels

    def tally(self, labels: list[int]) -> Floats:
        """Return a row for each person: every term, and then the loss. An edge counts for its first person."""
        rows = np.zeros((len(labels), len(TERMS) + 1))
        for row, terms, loss, label in zip(rows, self.terms, self.losses, labels, strict=True):
            row[:UNARY], row[-1] = terms[label], loss[label]
        for (first, second), costs in self.pairwise.items():
            rows[first, UNARY:-1] -= costs[:, labels[first], labels[second]]
        return rows

    def loss(self, weights: Floats) -> float:
        """Return the mean loss of the puppets that these weights choose."""
        return float(self.tally(self.labels(weights))[:, -1].mean())


def grid_points() -> list[Floats]:
    """Return the starting weights at each point of the grid."""
    return [np.array([1, *point, *list(START.values())[FIXED:]]) for point in product(GRID, GRID)]


def generate_constraints(problem: Problem, start: Floats) -> Floats:
    """Learn the free weights by cutting planes, and return the round's with the lowest loss.

    Each round finds each group's most violating labels, and asks that better ones beat them. The better ones are also
    found under the present weights, as the very best puppet is often a fluke.
    """
    parts = connected_groups(len(problem.terms), problem.pairwise)
    weights, trials, owners, gaps = start, [start], [], []
    for _ in range(ROUNDS):
        gap = problem.tally(problem.labels(weights, MARGIN)) - problem.tally(problem.labels(weights, -MARGIN))
        for number, part in enumerate(parts):
            if (row := gap[part].sum(axis=0))[-1] < 0:
                owners.append(number)
                gaps.append(row)
        if gaps:
            trials.append(weights := _satisfying(np.array(gaps), np.array(owners), len(parts), start))
    return min(trials, key=problem.loss)


def _satisfying(gaps: Floats, owners: Floats, count: int, start: Floats) -> Floats:
    """Solve a linear programme over the free weights, their distances from the start, and a slack for each group."""
    free = len(TERMS) - FIXED
    slacks = sparse.coo_array((-np.ones(len(gaps)), (np.arange(len(gaps)), owners)), (len(gaps), count))
    same = sparse.eye_array(free)
    rows = sparse.block_array(
        [[sparse.coo_array(-gaps[:, FIXED:-1]), None, slacks], [same, -same, None], [-same, -same, None]]
    )
    limits = np.r_[MARGIN * gaps[:, -1] + gaps[:, :FIXED] @ start[:FIXED], start[FIXED:], -start[FIXED:]]
    solved = linprog(np.r_[np.zeros(free), np.full(free, PULL), np.ones(count)], rows, limits, bounds=(0, None))
    return np.asarray(np.r_[start[:FIXED], solved.x[:free]])


def best_of(problem: Problem, trials: Iterable[Floats]) -> dict[str, float]:
    """Return the best of these weights by name, with 0 for each term that does not help."""
    weights = min(trials, key=problem.loss)
    for term in range(1, len(TERMS)):
        without = np.where(np.arange(len(TERMS)) == term, 0, weights)
        if weights[term] and problem.loss(without) < problem.loss(weights) + MIN_HELP:
            weights = without
    return dict(zip(TERMS, weights.round(4).tolist(), strict=True))
