"""Inference (section 4.5): add candidates while the energy falls, then expand all their labels until nothing moves."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from kinpose.core.geometry import Floats, Window
from kinpose.core.logistic import Cues, Logistic
from kinpose.segment.crf.expansion import PARTS, Labelling
from kinpose.segment.crf.model import Energy
from kinpose.segment.crf.terms import Terms

CONVERGED = 0.01  # A fall in energy, for each of a person's cells, below which they have converged.
HOPELESS = 1.0  # Log odds against a pose, borders aside, from which no cut is tried. Borders nearly always cost.


@dataclass(frozen=True)
class Unaries:
    """One proposed pose's costs for each of its parts, in a window of the field."""

    window: Window
    costs: Floats  # (11, rows, columns)
    area: float  # In cells.
    balance: float
    external: Floats  # The share of the gains that is another model's.
    cues: Cues  # What is known of the candidate before any pixel is given out.
    required: bool = False  # Then they have no label cost.

    @classmethod
    def of(cls, terms: Terms, energy: Energy, cues: Cues, required: bool = False) -> Self:
        """Weigh a pose's terms."""
        return cls(
            terms.window,
            terms.costs(energy),
            float(terms.own.sum()),
            terms.balance(energy),
            terms.external,
            cues,
            required,
        )

    def cues_after(self, decrease: float, first: bool) -> Cues:
        """Return the cues, with what this pose alone explains, given the `decrease` in energy from adding it.

        The `first` person's label cost may be lower, as the solver has found that the photo has somebody.
        """
        return {
            **self.cues,
            "explains": np.asarray((decrease - self.balance) / self.area),
            "first": np.asarray(first * 1.0),
        }

    def unary_gain(self, labelling: Labelling | None = None) -> float:
        """Return the decrease in energy to expect from adding this pose, borders aside."""
        present = 0 if labelling is None else labelling.costs[self.window]
        return float((present - self.costs.min(axis=0)).clip(0).sum())


Oracle: TypeAlias = Callable[[int, Cues], bool]  # Takes a pose's index, and its `cues_after`.


def add_instances(
    unaries: Sequence[Unaries], labelling: Labelling, keep: Logistic, oracle: Oracle | None = None
) -> dict[int, Cues]:
    """Run the first stage: greedily add each pose that lowers the energy by more than its label cost.

    Pose i becomes person i + 1. Its label cost is the decrease at which `keep` gives even odds, so it grows with the
    area and shrinks with the pose's own scores. In training, `oracle` decides instead. Returns the cues of those added,
    by their index.
    """

    def priority(index: int) -> tuple[float, int]:
        return -float(keep.log_odds(unaries[index].cues_after(unaries[index].unary_gain(labelling), not added))), index

    added: dict[int, Cues] = {}
    queue = sorted(map(priority, range(len(unaries))))
    while queue:
        # Lazy greedy: a priority can only have worsened since it was queued, so most are never recomputed.
        if (fresh := priority(heapq.heappop(queue)[1])) > (queue[0] if queue else fresh):
            heapq.heappush(queue, fresh)
            continue
        index, window = fresh[1], unaries[fresh[1]].window
        if fresh[0] > HOPELESS and not (oracle or unaries[index].required):
            continue
        before = labelling.labels[window].copy(), labelling.costs[window].copy()
        decrease = _expand_all(index, unaries[index], labelling)
        cues = unaries[index].cues_after(decrease, not added)
        if unaries[index].required or (decrease > 0 and (oracle(index, cues) if oracle else keep.log_odds(cues) > 0)):
            added[index] = cues
        else:
            labelling.labels[window], labelling.costs[window] = before
    return added


def expand_until_converged(unaries: Sequence[Unaries], labelling: Labelling, added: Sequence[int]) -> None:
    """Run the second stage: expand everybody's labels, and then again for whoever's window meets a change."""
    edges = np.reshape([[(side.start, side.stop) for side in unaries[i].window] for i in added], (-1, 2, 2))
    pending = np.ones(len(added), bool)
    while pending.any():
        due, pending = np.flatnonzero(pending).tolist(), np.zeros_like(pending)
        for place in due:
            index, person = added[place], unaries[added[place]]
            present = (labelling.labels[person.window] // PARTS == index + 1).any()
            if (present or person.required) and _expand_all(index, person, labelling) > CONVERGED * person.area:
                pending |= ((edges[:, :, 0] < edges[place, :, 1]) & (edges[:, :, 1] > edges[place, :, 0])).all(axis=1)


def _expand_all(index: int, person: Unaries, labelling: Labelling) -> float:
    window, first = person.window, PARTS * (index + 1) + 1
    decrease = sum(labelling.expand(first + part, costs, window) for part, costs in enumerate(person.costs))
    return decrease + labelling.expand(0, np.zeros_like(person.costs[0]), window)
