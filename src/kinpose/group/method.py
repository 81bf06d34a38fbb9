"""Evidence -> people and their pixels."""

from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from kinpose.assembly.order import Pair, depth_cues
from kinpose.assembly.paint import paint
from kinpose.assembly.people import Assembled, assemble
from kinpose.assembly.pose import Pose
from kinpose.evidence.base import Evidence
from kinpose.group.inference import Graph, choose_together, puppets_of
from kinpose.group.members import admit, judge_by
from kinpose.group.model import GroupModel
from kinpose.group.orders import best_order
from kinpose.group.outcome import Outcome
from kinpose.group.windows import forced_lead
from kinpose.independent.calibration import Calibration
from kinpose.independent.reading import read
from kinpose.logistic import Cues


def solve(evidence: Evidence, calibration: Calibration, model: GroupModel, threads: int) -> Assembled:
    with ThreadPoolExecutor(threads) as pool:
        outcomes = infer(evidence, calibration, model, pool)
    poses = [outcome.pose(calibration, model) for outcome in outcomes]
    owners, parts = paint(poses, evidence, calibration.paint)

    def lead(pair: Pair) -> float:
        return float(model.in_front.log_odds(order_cues(outcomes, poses, pair, owners)))

    return assemble(poses, owners, parts, lead, best_order, evidence)


def infer(evidence: Evidence, calibration: Calibration, model: GroupModel, pool: Executor) -> list[Outcome]:
    graph = gather(evidence, calibration, model, pool)
    people = range(len(graph.members))
    puppets = list(pool.map(lambda person: puppets_of(person, graph, evidence.pixels, calibration, model), people))
    chosen = choose_together(graph, puppets, model, pool)
    return [Outcome.of(*pair, calibration) for pair in zip(graph.members, chosen, strict=True)]


def gather(evidence: Evidence, calibration: Calibration, model: GroupModel, pool: Executor) -> Graph:
    readings = pool.map(lambda candidate: read(candidate, evidence.pixels), evidence.candidates)
    members = admit(readings, evidence.pixels, calibration, judge_by(model.member, model.least_member))
    return Graph.of(members, model.body.reach)


def order_cues(outcomes: Sequence[Outcome], poses: Sequence[Pose], pair: Pair, owners: NDArray[np.uint16]) -> Cues:
    """`depth_cues`, and section 4.2's rules as evidence rather than law: a child may sit behind a lap."""
    first, second = (outcomes[person] for person in pair)
    cues = {
        "forced": forced_lead(first.member.window, second.member.window),
        "nearer": np.log(first.member.window.side / second.member.window.side),
        "whole": poses[pair[0]].visibility.mean() - poses[pair[1]].visibility.mean(),
    }
    return {**depth_cues(poses, pair, owners), **{name: np.asarray(cue) for name, cue in cues.items()}}
