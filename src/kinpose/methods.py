"""The four methods, each with the numbers that were fitted for it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kinpose.assembly.people import Assembled
from kinpose.evidence.base import Evidence
from kinpose.fitted import Fitted
from kinpose.group import method as group
from kinpose.group.model import GroupModel
from kinpose.independent import method as independent
from kinpose.independent.calibration import Calibration
from kinpose.joint import method as joint
from kinpose.pixels import method as pixels
from kinpose.pixels.model import PixelModel
from kinpose.settings import Method


@dataclass(frozen=True)
class Solver:
    """Only the files that its method needs are read, so a model that is fitted halfway still serves."""

    method: Method
    model: Path
    sha256: str
    threads: int

    @cached_property
    def calibration(self) -> Calibration:
        return Calibration.of(self.model, self.sha256)

    @cached_property
    def group(self) -> GroupModel:
        return GroupModel.of(self.model, self.sha256)

    @cached_property
    def pixels(self) -> PixelModel:
        return PixelModel.of(self.model, self.sha256)

    def fitted(self) -> list[Fitted]:
        by_group, by_pixels = self.method in ("group", "joint"), self.method in ("pixels", "joint")
        return [self.calibration, *([self.group] if by_group else []), *([self.pixels] if by_pixels else [])]

    def reconsider(self, evidence: Evidence) -> Evidence:
        """The evidence that `solve` would end up with, which it then takes as it is."""
        with ThreadPoolExecutor(self.threads) as pool:
            return (
                joint.reconsider(evidence, self.calibration, self.group, pool) if self.method == "joint" else evidence
            )

    def solve(self, evidence: Evidence) -> Assembled:
        match self.method:
            case "independent":
                return independent.solve(evidence, self.calibration)
            case "group":
                return group.solve(evidence, self.calibration, self.group, self.threads)
            case "pixels":
                return pixels.solve(evidence, self.calibration, self.pixels, self.threads)
            case "joint":
                return joint.solve(evidence, self.calibration, self.group, self.pixels, self.threads)
