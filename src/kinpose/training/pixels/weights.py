"""The λ of eq. 1: those under which the labels of sampled cells are likeliest.

COCO tells a cell's person but not its part, and part images the kind of part but not the person. So a cell's
likelihood is the sum over all the labels that agree with what is known.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from kinpose.core.geometry import Floats, inside
from kinpose.core.skeleton import ELBOWS, WRISTS, Flag
from kinpose.core.stumps import Stumps
from kinpose.datasets.coco import CocoPhoto, LabelledPerson
from kinpose.datasets.parts import VOID
from kinpose.decode.limb_prior import LimbPrior
from kinpose.errors import LabelError
from kinpose.evaluation.occlusion import match_people
from kinpose.segment.crf.field import Field
from kinpose.segment.crf.terms import KINDS, Terms
from kinpose.training.pixels.examples import Example

TERMS = ("instance", "rivalry", "mask", "mask_part", "colour", "somebody", "kind", "superpixel", "arm")
PERSON_TERMS = ("instance", "rivalry", "mask", "colour", "somebody", "arm")  # Those that are the same for every part.
CELLS = 240  # From each photo.
FOREARM_SHARES = np.linspace(0.3, 1.2, 10)  # From the elbow to the wrist, and past it.
COMPETITORS = 2  # The people with the highest masks in a cell, who compete with the background for it.


@dataclass(frozen=True)
class Cells:
    """A sample of one photo's cells, with their terms and labels."""

    gains: Floats  # (cells, competitors, 11, terms)
    possible: NDArray[np.bool_]  # (cells, competitors): the competitor is somebody.
    right: NDArray[np.bool_]  # (cells, competitors, 11). Where none is, the background is.

    @classmethod
    def of(
        cls, labels: CocoPhoto | NDArray[np.uint8], example: Example, mask: Stumps, limbs: LimbPrior
    ) -> "Cells | None":
        """Sample cells near people, as many for a small person as for a large one. None if the labels do not serve."""
        evidence, rng = example.refined, np.random.default_rng(0)
        masked = not isinstance(labels, CocoPhoto) or all(person.masked for person in labels.people)
        arms = _on_forearms(labels) if isinstance(labels, CocoPhoto) else {}
        if not example.members or not (masked or arms):
            return None
        field = Field.of(evidence, [pose.candidate for pose in example.members])
        found = [(pose, terms) for pose in example.members if (terms := Terms.of(pose, field, mask, limbs))]
        if not found:
            return None
        spread = [rng.uniform(*found[n % len(found)][1].cells.box.reshape(2, 2)) for n in range(CELLS * masked)]
        xy = np.vstack([*spread, *arms.values()])
        masks = np.array(
            [np.where(inside(xy, t.cells.box), t.cells.read(t.own, xy), -1) for _, t in found] + [[-1] * len(xy)]
        )
        best = np.argsort(-masks, axis=0, kind="stable")[:COMPETITORS].T
        gains = np.zeros((len(xy), COMPETITORS, len(KINDS), len(TERMS)), np.float32)
        for index, (_, terms) in enumerate(found):
            cell, place = np.nonzero(best == index)
            for term, name in enumerate(TERMS):
                planes = np.moveaxis(np.broadcast_to(terms.gains[name], (len(KINDS), *terms.own.shape)), 0, -1)
                gains[cell, place, :, term] = terms.cells.read(planes, xy[cell])
        possible = np.take_along_axis(masks.T, best, axis=1) >= 0

        if isinstance(labels, CocoPhoto):
            whose = np.array([None] * len(spread) + [person for person in arms for _ in arms[person]])
            on = {person: whose == person for person in labels.people}
            for person in labels.people if masked else ():
                on[person][: len(spread)] = evidence.pixels.read(person.mask(), xy[: len(spread)])
            owner = np.full(len(xy), -1)
            for person, index in match_people(labels.people, [pose.xy for pose, _ in found]):
                owner[on[person]] = index
            right = (possible & (best == owner[:, None]))[..., None].repeat(len(KINDS), axis=2)
            known = right.any(axis=(1, 2)) | ~np.any([np.zeros(len(xy), bool), *on.values()], axis=0)
        else:
            kinds = evidence.pixels.read(labels, xy)
            right, known = possible[..., None] & (kinds[:, None, None] == KINDS + 1), kinds != VOID
        return cls(gains[known], possible[known], right[known])

    def without_parts(self) -> "Cells":
        """Return them with one label for each person, for `PERSON_TERMS`."""
        return Cells(self.gains[:, :, :1], self.possible, self.right.max(axis=2, keepdims=True))


def _on_forearms(photo: CocoPhoto) -> dict[LabelledPerson, Floats]:
    """Return (n, 2) points on each person's seen forearms and hands that lie in somebody else's box. They need no mask.

    An even sample would hold too few of them to teach whose they are.
    """
    points = {}
    for person in photo.people:
        elbows, wrists = person.joints[ELBOWS], person.joints[WRISTS]
        along = FOREARM_SHARES[:, None]
        shown = (wrists[:, 2] == Flag.VISIBLE) & (elbows[:, 2] >= np.where(along < 1, Flag.VISIBLE, Flag.HIDDEN))
        xy = (elbows + along[..., None] * (wrists - elbows))[shown][:, :2]
        others = [inside(xy, other.box) for other in photo.people if other is not person]
        if others and (contested := np.any(others, axis=0)).any():
            points[person] = xy[contested]
    return points


def fit_weights(samples: Sequence[Cells], terms: Sequence[str] = TERMS) -> tuple[dict[str, float], Floats]:
    """Return a non-negative weight for each term, and a bias for each kind of part. Unnamed terms get 0."""
    if not samples:
        raise LabelError("the photos hold no labelled pixels near people to learn from")
    gains, possible, right = (
        np.concatenate([getattr(s, name) for s in samples]) for name in ("gains", "possible", "right")
    )
    background, of_kind = ~right.any(axis=(1, 2)), np.eye(KINDS.max() + 1)[KINDS[: gains.shape[2]]]

    def loss_and_gradient(numbers: Floats) -> tuple[float, Floats]:
        scores = gains @ numbers[: len(TERMS)].astype(np.float32) + of_kind @ numbers[len(TERMS) :]
        odds = np.exp(scores.clip(-200, 200)) * possible[..., None]
        total, agreeing = 1 + odds.sum(axis=(1, 2)), background + (odds * right).sum(axis=(1, 2))
        pull = odds * (1 / total[:, None, None] - right / agreeing[:, None, None])
        slopes = np.r_[pull.astype(np.float32).ravel() @ gains.reshape(-1, len(TERMS)), pull.sum(axis=(0, 1)) @ of_kind]
        return (np.log(total / agreeing).sum() + numbers @ numbers) / len(gains), (slopes + 2 * numbers) / len(gains)

    bounds = [(0, None if name in terms else 0) for name in TERMS] + [(None, None)] * of_kind.shape[1]
    start = np.r_[np.isin(TERMS, terms) * 0.3, np.zeros(of_kind.shape[1])]
    numbers = minimize(loss_and_gradient, start, jac=True, bounds=bounds, options={"ftol": 1e-6}).x.round(4)
    weights, biases = np.split(numbers, [len(TERMS)])
    return dict(zip(TERMS, weights.tolist(), strict=True)), np.resize(biases[of_kind.any(axis=0)], len(biases))
