"""Evidence -> people and their pixels."""

from kinpose.assembly.order import depth_cues, front_to_back, touching
from kinpose.assembly.paint import paint
from kinpose.assembly.people import Assembled, assemble
from kinpose.evidence.base import Evidence
from kinpose.independent.calibration import Calibration
from kinpose.independent.choose import choose
from kinpose.independent.reading import read


def solve(evidence: Evidence, calibration: Calibration) -> Assembled:
    readings = (read(candidate, evidence.pixels) for candidate in evidence.candidates)
    poses = choose(readings, evidence.pixels, calibration)
    owners, parts = paint(poses, evidence, calibration.paint)
    leads = {pair: float(calibration.in_front.log_odds(depth_cues(poses, pair, owners))) for pair in touching(owners)}
    return assemble(poses, owners, leads, front_to_back), owners, parts
