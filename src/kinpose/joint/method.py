"""Evidence -> people and their pixels."""

from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from kinpose.assembly.order import Pair
from kinpose.assembly.people import Assembled, assemble
from kinpose.assembly.pose import Pose
from kinpose.evidence.base import Evidence
from kinpose.grid import Grid
from kinpose.group.inference import choose_together, energies_beside, puppets_of
from kinpose.group.method import gather, order_cues
from kinpose.group.model import GroupModel
from kinpose.group.orders import best_order
from kinpose.group.outcome import Outcome
from kinpose.group.puppets import Puppets
from kinpose.independent.calibration import Calibration
from kinpose.joint.second_look import look_again
from kinpose.logistic import Cues
from kinpose.pixels.cut import Cut, Proposal, cut
from kinpose.pixels.model import PixelModel

LEAST_MEMBER = 0.15  # Lower than the group's own bar: the pixels have the last word.
MOST_PUPPETS = 3
MOST_REGRET = 1.0
_AROUND = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)])


@dataclass(frozen=True)
class Proposed:
    evidence: Evidence  # After the second look.
    outcomes: list[list[Outcome]]  # Each member's puppets.
    proposals: list[Proposal]


@dataclass(frozen=True)
class Read:
    """The people whom the cut kept, with what its pixels say of their joints."""

    cut: Cut
    outcomes: list[Outcome]
    joint_cues: list[Cues]

    @classmethod
    def of(cls, proposed: Proposed, result: Cut) -> "Read":
        outcomes = [proposed.outcomes[kept.proposal][kept.puppet] for kept in result.kept]
        return cls(result, outcomes, [_pixel_cues(o, number, result.owners) for number, o in enumerate(outcomes, 1)])

    def poses(self, calibration: Calibration, model: PixelModel) -> list[Pose]:
        scores = [float(model.joint.score.chance(kept.cues)) for kept in self.cut.kept]
        return [
            outcome.judged(score, model.visibility.chance(cues), model.least_visibility, cues["theirs"], calibration)
            for outcome, score, cues in zip(self.outcomes, scores, self.joint_cues, strict=True)
        ]


def solve(
    evidence: Evidence, calibration: Calibration, group: GroupModel, model: PixelModel, threads: int
) -> Assembled:
    with ThreadPoolExecutor(threads) as pool:
        proposed = propose(evidence, calibration, group, pool)
        result = cut(proposed.evidence, proposed.proposals, model.energy, model.joint.keep, calibration.limbs, pool)
    read, owners = Read.of(proposed, result), result.owners
    poses = read.poses(calibration, model)

    def lead(pair: Pair) -> float:
        return float(model.in_front.log_odds(order_cues(read.outcomes, poses, pair, owners)))

    return assemble(poses, owners, result.parts, lead, best_order, evidence)


def reconsider(evidence: Evidence, calibration: Calibration, group: GroupModel, pool: Executor) -> Evidence:
    if not evidence.second_look:
        return evidence
    return look_again(evidence, [member.pose for member in gather(evidence, calibration, group, pool).members], pool)


def propose(evidence: Evidence, calibration: Calibration, group: GroupModel, pool: Executor) -> Proposed:
    evidence = reconsider(evidence, calibration, group, pool)
    graph = gather(evidence, calibration, replace(group, least_member=LEAST_MEMBER), pool)
    people = range(len(graph.members))
    puppets = list(pool.map(lambda person: puppets_of(person, graph, evidence.pixels, calibration, group), people))
    chosen, outcomes, proposals = choose_together(graph, puppets, group, pool), [], []
    for person, member in enumerate(graph.members):
        neighbours = [chosen[other] for other in graph.neighbours[person]]
        several, regrets = _with_runners_up(chosen[person], puppets[person], neighbours, group)
        outcomes.append([Outcome.of(member, puppet, calibration) for puppet in several])
        cues = outcomes[-1][0].person_cues
        cues = {**cues, "merit": group.score.log_odds(cues)}
        proposals.append(Proposal([outcome.pose(calibration, group) for outcome in outcomes[-1]], regrets, cues))
    return Proposed(evidence, outcomes, proposals)


def _with_runners_up(
    chosen: Puppets, puppets: Puppets, neighbours: Sequence[Puppets], group: GroupModel
) -> tuple[Sequence[Puppets], list[float]]:
    """The group's choice, and the next best that move a seen joint elsewhere."""
    least = energies_beside(chosen, neighbours, group)[0]
    puppets = puppets[np.flatnonzero(puppets.energies(group.weights) < least + MOST_REGRET)]
    regrets = (energies_beside(puppets, neighbours, group) - least).clip(0)
    several, costs = [chosen], [0.0]
    for index in np.argsort(regrets, kind="stable")[: (regrets < MOST_REGRET).sum()]:
        other = puppets[np.array([index])]
        if len(several) < MOST_PUPPETS and all(((other.xy != p.xy).any(axis=2) & chosen.seen).any() for p in several):
            several.append(other)
            costs.append(float(regrets[index]))
    return several, costs


def _pixel_cues(outcome: Outcome, number: int, owners: NDArray[np.uint16]) -> Cues:
    """The joints' cues, and whose pixels lie round each."""
    spots = outcome.puppet.xy[0][:, None] + _AROUND * outcome.member.pose.candidate.grid.step
    near = Grid.of_pixels(*owners.shape[::-1]).read(owners, spots)
    mine = (near == number).mean(axis=1)
    return {**outcome.joint_cues, "mine": mine, "theirs": (near > 0).mean(axis=1) - mine}
