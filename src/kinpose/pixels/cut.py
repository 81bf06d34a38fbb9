"""Proposed people -> those who are real, and every pixel's owner and part."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinpose.assembly.limbs import LimbPrior
from kinpose.assembly.pose import Pose
from kinpose.evidence.base import Evidence
from kinpose.logistic import Cues, Logistic
from kinpose.pixels.expansion import PARTS, Labelling
from kinpose.pixels.field import Field
from kinpose.pixels.islands import drop_specks
from kinpose.pixels.model import Energy
from kinpose.pixels.selection import Hypothesis, Verdict, refine, select
from kinpose.pixels.snap import snap
from kinpose.pixels.terms import Terms

PART_SHARE = 0.5  # Of the Potts cost, between two parts of one person.
REGRET = 0.25  # What a unit of a puppet's own energy costs in each of its cells.


@dataclass(frozen=True)
class Proposal:
    """A candidate, with one or more puppets."""

    poses: Sequence[Pose]
    regrets: Sequence[float]  # Each one's energy above the first's, in the model that proposed it.
    cues: Cues


@dataclass(frozen=True)
class Kept:
    proposal: int
    puppet: int
    cues: Cues  # The proposal's, and what its pixels add.


@dataclass(frozen=True)
class Cut:
    kept: list[Kept]
    owners: NDArray[np.uint16]  # An index into `kept`, plus 1.
    parts: NDArray[np.uint8]


@dataclass(frozen=True)
class Problem:
    """Eq. 1 for one photo."""

    evidence: Evidence
    field: Field
    choices: list[tuple[int, int, Pose]]  # Each hypothesis's proposal and puppet.
    hypotheses: list[Hypothesis]

    @classmethod
    def of(
        cls, evidence: Evidence, proposals: Sequence[Proposal], energy: Energy, limbs: LimbPrior, pool: Executor
    ) -> "Problem":
        field = Field.of(evidence, [proposal.poses[0].candidate for proposal in proposals])
        found = list(pool.map(lambda proposal: _best_puppet(proposal, field, energy, limbs), proposals))
        choices = [(index, best[0], proposals[index].poses[best[0]]) for index, best in enumerate(found) if best]
        return cls(evidence, field, choices, [best[1] for best in found if best])

    def add(self, potts: float, keep: Logistic, verdict: Verdict | None = None) -> tuple[Labelling, dict[int, Cues]]:
        labelling = Labelling.empty(np.float32(potts) * self.field.borders, PART_SHARE)
        return labelling, select(self.hypotheses, labelling, keep, verdict)

    def solve(self, potts: float, keep: Logistic) -> Cut:
        labelling, added = self.add(potts, keep)
        refine(self.hypotheses, labelling, list(added))
        for index in added:
            pose = self.choices[index][2]
            joints = np.rint(self.field.grid.to_cells(pose.xy[pose.seen])).astype(int)
            drop_specks(labelling.labels, index + 1, self.hypotheses[index].window, joints)

        cells = np.bincount(labelling.owners.ravel(), minlength=len(self.hypotheses) + 1)
        kept, numbers = [], np.zeros(len(cells), np.int64)
        for index in sorted(index for index in added if cells[index + 1] or self.hypotheses[index].given):
            hypothesis = self.hypotheses[index]
            mine = labelling.labels[hypothesis.window] // PARTS == index + 1
            won = {
                "won": np.log(max(cells[index + 1], 1) / hypothesis.area),
                "margin": -labelling.costs[hypothesis.window][mine].sum() / max(cells[index + 1], 1),
            }
            kept.append(Kept(*self.choices[index][:2], {**added[index], **won}))
            numbers[index + 1] = len(kept)
        labels = PARTS * numbers[labelling.owners] + labelling.labels % PARTS
        return Cut(kept, *snap(labels, self.field, self.evidence.photo))


def cut(
    evidence: Evidence, proposals: Sequence[Proposal], energy: Energy, keep: Logistic, limbs: LimbPrior, pool: Executor
) -> Cut:
    if not proposals:
        shape = evidence.pixels.rows, evidence.pixels.columns
        return Cut([], np.zeros(shape, np.uint16), np.zeros(shape, np.uint8))
    return Problem.of(evidence, proposals, energy, limbs, pool).solve(energy.potts, keep)


def _best_puppet(proposal: Proposal, field: Field, energy: Energy, limbs: LimbPrior) -> tuple[int, Hypothesis] | None:
    """A candidate's puppets are one person, and at most one can stay, so they compete among themselves."""
    if not (terms := Terms.of(proposal.poses[0], field, energy.mask, limbs)):
        return None
    variants = [terms, *(terms.posed(pose, energy.mask, limbs) for pose in proposal.poses[1:])]
    hypotheses = [
        Hypothesis.of(variant, energy, proposal.cues, bool(proposal.poses[0].candidate.id)) for variant in variants
    ]
    worth = [
        (h.promise() - h.balance) / h.area - REGRET * regret
        for h, regret in zip(hypotheses, proposal.regrets, strict=True)
    ]
    return (best := int(np.argmax(worth))), hypotheses[best]
