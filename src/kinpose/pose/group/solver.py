"""The group solver: select the members, choose their puppets together, and score the result."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kinpose.core.geometry import Grid
from kinpose.core.pose import Pose
from kinpose.decode.calibration import Calibration
from kinpose.pose.group.inference import Graph, choose_puppets, conditional_energies, person_puppets
from kinpose.pose.group.membership import classify_by, select_members
from kinpose.pose.group.model import GroupModel
from kinpose.pose.group.puppets import Puppets
from kinpose.pose.group.scoring import apply_puppet, score_pose

PROPOSAL_MEMBER_THRESHOLD = 0.15  # On membership. Below the model's own, as the segmenter has the last word.
MAX_ALTERNATIVES = 2
MAX_ENERGY_GAP = 1.0


@dataclass(frozen=True)
class GroupSolver:
    """A `PoseSolver` that minimises eq. 8 over everybody's puppets."""

    calibration: Calibration
    model: GroupModel

    def select(self, poses: Sequence[Pose], threshold: float | None = None) -> list[Pose]:
        """Return the members of the group, best first. `threshold` replaces the model's own on membership."""
        threshold = self.model.member_threshold if threshold is None else threshold
        return select_members(poses, self.calibration, classify_by(self.model.member, threshold))

    def solve(self, poses: Sequence[Pose], pixels: Grid, pool: Executor) -> list[Pose]:
        """Return each member's pose, best first."""
        graph = self.graph(self.select(poses))
        chosen = choose_puppets(graph, self.puppets(graph, pixels, pool), self.model, pool)
        return [self.pose(graph, person, chosen) for person in range(len(chosen))]

    def propose(self, poses: Sequence[Pose], pixels: Grid, pool: Executor) -> list[Pose]:
        """Like `solve`, with doubtful members too, and each one's next best puppets as alternatives."""
        graph = self.graph(self.select(poses, PROPOSAL_MEMBER_THRESHOLD))
        puppets = self.puppets(graph, pixels, pool)
        chosen, proposals = choose_puppets(graph, puppets, self.model, pool), []
        for person, neighbours in enumerate(graph.neighbours):
            others = self._runners_up(chosen[person], puppets[person], [chosen[other] for other in neighbours])
            alternatives = [replace(self.pose(graph, person, chosen, other), energy_gap=gap) for other, gap in others]
            proposals.append(replace(self.pose(graph, person, chosen), alternatives=alternatives))
        return proposals

    def graph(self, members: Sequence[Pose]) -> Graph:
        """Build the members' interaction graph."""
        return Graph.of(members, self.calibration.limbs, self.model.body.reach)

    def puppets(self, graph: Graph, pixels: Grid, pool: Executor) -> list[Puppets]:
        """Sample puppets for each member."""
        sample = partial(person_puppets, graph=graph, pixels=pixels, calibration=self.calibration, model=self.model)
        return list(pool.map(sample, range(len(graph.members))))

    def pose(self, graph: Graph, person: int, chosen: Sequence[Puppets], instead: Puppets | None = None) -> Pose:
        """Return the scored pose of one member, given everybody's `chosen` puppet, or with another `instead`."""
        member = replace(graph.members[person], window=graph.windows[person])
        neighbours = [chosen[other] for other in graph.neighbours[person]]
        posed = apply_puppet(member, instead or chosen[person], neighbours, self.calibration)
        return score_pose(posed, self.calibration, self.model)

    def _runners_up(
        self, chosen: Puppets, puppets: Puppets, neighbours: Sequence[Puppets]
    ) -> list[tuple[Puppets, float]]:
        """Return the next best puppets that move a seen joint, each with its energy above that of `chosen`."""
        energy = conditional_energies(chosen, neighbours, self.model)[0]
        puppets = puppets[np.flatnonzero(puppets.energies(self.model.weights) < energy + MAX_ENERGY_GAP)]
        gaps = (conditional_energies(puppets, neighbours, self.model) - energy).clip(0)
        kept = [(chosen, 0.0)]
        for index in np.argsort(gaps, kind="stable")[: (gaps < MAX_ENERGY_GAP).sum()]:
            other = puppets[np.array([index])]
            if len(kept) <= MAX_ALTERNATIVES and all(
                ((other.xy != p.xy).any(axis=2) & chosen.seen).any() for p, _ in kept
            ):
                kept.append((other, float(gaps[index])))
        return kept[1:]
