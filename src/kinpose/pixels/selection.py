"""Inference (section 4.5): add candidates while the energy falls, then expand all their labels until nothing moves."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from kinpose.grid import Floats, Window
from kinpose.logistic import Cues, Logistic
from kinpose.pixels.expansion import PARTS, Labelling
from kinpose.pixels.model import Energy
from kinpose.pixels.terms import Terms

SETTLED = 1e-3  # A fall in energy, for each of a person's cells, below which they have converged.


@dataclass(frozen=True)
class Hypothesis:
    window: Window
    costs: Floats  # (11, rows, columns)
    area: float  # In cells.
    balance: float
    cues: Cues  # What is known of the candidate before any pixel is given out.
    given: bool = False  # Then they have no label cost.

    @classmethod
    def of(cls, terms: Terms, energy: Energy, cues: Cues, given: bool = False) -> "Hypothesis":
        return cls(terms.window, terms.costs(energy), float(terms.own.sum()), terms.balance(energy), cues, given)

    def judged(self, fall: float) -> Cues:
        """The cues, and how much the candidate's pixels explain that nothing else does."""
        return {**self.cues, "explains": np.asarray((fall - self.balance) / self.area)}

    def promise(self, labelling: Labelling | None = None) -> float:
        """The fall in energy to expect, borders aside."""
        present = 0 if labelling is None else labelling.costs[self.window]
        return float((present - self.costs.min(axis=0)).clip(0).sum())


Verdict: TypeAlias = Callable[[int, Cues], bool]  # Takes a hypothesis's index, and its `judged` cues.


def select(
    hypotheses: Sequence[Hypothesis], labelling: Labelling, keep: Logistic, verdict: Verdict | None = None
) -> dict[int, Cues]:
    """The first stage. Hypothesis i becomes person i + 1, if its pixels lower the energy by more than its label cost.

    That cost is the fall at which `keep` gives even odds, so it grows with the area and shrinks with the candidate's
    own scores. Training gives the verdicts itself. Returns the cues of those who were added.
    """

    def merit(index: int) -> tuple[float, int]:
        return -float(keep.log_odds(hypotheses[index].judged(hypotheses[index].promise(labelling)))), index

    added, queue = {}, sorted(map(merit, range(len(hypotheses))))
    while queue:
        # A merit can only have fallen since it was queued, so most need no second look.
        if (fresh := merit(heapq.heappop(queue)[1])) > (queue[0] if queue else fresh):
            heapq.heappush(queue, fresh)
            continue
        index, window = fresh[1], hypotheses[fresh[1]].window
        before = labelling.labels[window].copy(), labelling.costs[window].copy()
        fall = _expand_all(index, hypotheses[index], labelling)
        cues = hypotheses[index].judged(fall)
        if hypotheses[index].given or (fall > 0 and (verdict(index, cues) if verdict else keep.log_odds(cues) > 0)):
            added[index] = cues
        else:
            labelling.labels[window], labelling.costs[window] = before
    return added


def refine(hypotheses: Sequence[Hypothesis], labelling: Labelling, added: Sequence[int]) -> None:
    """The second stage. After one round, only people whose windows meet a change are expanded again."""
    edges = np.reshape([[(side.start, side.stop) for side in hypotheses[i].window] for i in added], (-1, 2, 2))
    unsettled = np.ones(len(added), bool)
    while unsettled.any():
        due, unsettled = np.flatnonzero(unsettled).tolist(), np.zeros_like(unsettled)
        for place in due:
            index, hypothesis = added[place], hypotheses[added[place]]
            present = (labelling.labels[hypothesis.window] // PARTS == index + 1).any()
            if (present or hypothesis.given) and _expand_all(index, hypothesis, labelling) > SETTLED * hypothesis.area:
                unsettled |= ((edges[:, :, 0] < edges[place, :, 1]) & (edges[:, :, 1] > edges[place, :, 0])).all(axis=1)


def _expand_all(index: int, hypothesis: Hypothesis, labelling: Labelling) -> float:
    window, first = hypothesis.window, PARTS * (index + 1) + 1
    fall = sum(labelling.expand(first + part, costs, window) for part, costs in enumerate(hypothesis.costs))
    return fall + labelling.expand(0, np.zeros_like(hypothesis.costs[0]), window)
