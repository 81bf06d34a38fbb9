"""Evidence -> people and their pixels. No pose is suppressed: a duplicate explains too little to pay its label cost."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from kinpose.assembly.order import front_to_back, leads_by
from kinpose.assembly.people import Assembled, assemble
from kinpose.assembly.pose import Pose
from kinpose.evidence.base import Evidence
from kinpose.independent.calibration import Calibration
from kinpose.independent.choose import plausible, pose_of
from kinpose.independent.reading import read
from kinpose.pixels.cut import Proposal, cut
from kinpose.pixels.model import PixelModel

LEAST_REAL = 0.3
ELSEWHERE = 2  # In cells of the maps.


def solve(evidence: Evidence, calibration: Calibration, model: PixelModel, threads: int) -> Assembled:
    proposals = propose(evidence, calibration)
    with ThreadPoolExecutor(threads) as pool:
        result = cut(evidence, proposals, model.energy, model.pixels.keep, calibration.limbs, pool)
    poses = [
        replace(proposals[kept.proposal].poses[kept.puppet], score=float(model.pixels.score.chance(kept.cues)))
        for kept in result.kept
    ]
    lead = leads_by(calibration.in_front, poses, result.owners)
    return assemble(poses, result.owners, result.parts, lead, front_to_back, evidence)


def propose(evidence: Evidence, calibration: Calibration) -> list[Proposal]:
    readings = plausible((read(c, evidence.pixels) for c in evidence.candidates), calibration, LEAST_REAL)
    return [
        Proposal(
            *_with_puppets(pose_of(r, evidence.pixels, calibration), calibration),
            {**r.person_cues, "merit": calibration.score.log_odds(r.person_cues)},
        )
        for r in readings
    ]


def _with_puppets(decoded: Pose, calibration: Calibration) -> tuple[list[Pose], list[float]]:
    """The pose from the maps, then those of the source's own that lie elsewhere, and their regrets."""
    candidate, poses, regrets = decoded.candidate, [decoded], [0.0]
    for puppet in candidate.puppets:
        placed = ~np.isnan(puppet.xy[:, 0])
        if all((np.abs(puppet.xy - pose.xy)[placed] > ELSEWHERE * candidate.grid.step).any() for pose in poses):
            xy = calibration.limbs.complete(np.nan_to_num(puppet.xy), placed, candidate.box)
            known = decoded.trust * placed, decoded.visibility * placed, decoded.placed & placed, decoded.seen & placed
            poses.append(Pose(replace(candidate, own=puppet.own), decoded.score, xy, *known))
            regrets.append(puppet.regret)
    return poses, regrets
