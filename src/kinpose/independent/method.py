"""Evidence -> people and their pixels."""

from kinpose.assembly.order import front_to_back, leads_by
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
    return assemble(poses, owners, parts, leads_by(calibration.in_front, poses, owners), front_to_back, evidence)
