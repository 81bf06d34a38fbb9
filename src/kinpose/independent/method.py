"""Evidence -> people and their pixels."""

import numpy as np
from numpy.typing import NDArray

from kinpose.assembly.paint import paint
from kinpose.assembly.people import assemble
from kinpose.evidence.base import Evidence
from kinpose.independent.calibration import Calibration
from kinpose.independent.choose import choose
from kinpose.independent.reading import read
from kinpose.scene import Person


def solve(
    evidence: Evidence, calibration: Calibration
) -> tuple[tuple[Person, ...], NDArray[np.uint16], NDArray[np.uint8]]:
    """The people from front to back, the person image and the part image."""
    readings = (read(candidate, evidence.pixels) for candidate in evidence.candidates)
    poses = choose(readings, evidence.pixels, calibration)
    owners, parts = paint(poses, evidence, calibration.paint)
    return assemble(poses, owners, calibration.in_front), owners, parts
