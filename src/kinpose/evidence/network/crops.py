"""One crop for each person. A crop also shows the anchors round its person, at a finer scale than the search did."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.special import expit, softmax

from kinpose.core.candidate import Candidate, max_mask
from kinpose.core.geometry import OUTWARDS, Floats, Grid, area, inside, intersection
from kinpose.core.prompt import Prompt
from kinpose.evidence.network.contract import reach_in_cells, touching
from kinpose.evidence.network.crowd import MIN_BOX, Crowd
from kinpose.evidence.network.search import CONFIDENT_PEAK, Detection, find_anchors, nms

MIN_CUT_CELLS = 2
MIN_FAINT_SIZE = 32  # The root of a box's area in pixels. A fainter and smaller peak gives no usable pose.
TAKEN_THRESHOLD = 0.7  # On a mask, above which a faint peak is a second one of that person.
ABSENT_THRESHOLD = 0.12  # On a crop's anchor map, below which a faint peak of the search was nothing.
DISCOVERY_THRESHOLD = 0.3  # On the same, for an anchor that the search missed.


@dataclass(frozen=True)
class Crop:
    """The network's answer to one prompt."""

    candidate: Candidate  # Its box is the one that the network regressed.
    maps: dict[str, Floats] = field(repr=False)  # The logits of `anchor` and `box`.

    @classmethod
    def of(cls, prompt: Prompt, score: float, pixels: Grid, outputs: tuple[Grid, dict[str, Floats], Floats]) -> "Crop":
        """Read the outputs of `Network.run`. `score` is that of the detection."""
        grid, maps, whole = outputs
        mask = softmax(maps["owner"], axis=0)[1]
        box = intersection(_vote_box(grid, mask, maps["box"]), pixels.box)
        candidate = Candidate(
            box=box if (box[2:] - box[:2]).min() >= MIN_BOX else prompt.box,
            anchor=None if np.isnan(prompt.anchor[0]) else prompt.anchor,
            detection_score=score,
            quality=float(expit(whole[-1])),
            grid=grid,
            heatmaps=softmax(maps["joints"], axis=(1, 2)),
            visibility=expit(maps["shown"]),
            presence=expit(whole[:-1]),
            mask=mask,
            in_front=expit(maps["front"][0]),
            arm_joints=expit(maps["arm_joints"]) if "arm_joints" in maps else None,
            parts=softmax(maps["parts"], axis=0),
            colours=maps["colours"].transpose(1, 2, 0).round().astype(np.uint8),
        )
        return cls(candidate, {name: maps[name].copy() for name in ("anchor", "box") if name in maps})

    @property
    def detection(self) -> Detection:
        """Its person, who must have an anchor."""
        assert self.candidate.anchor is not None
        return Detection(self.candidate.anchor, self.candidate.box, self.candidate.detection_score, uncut=True)

    def anchored(self) -> "Crop":
        """Return a copy with the anchor and the score that it shows itself, for a prompt that no search gave."""
        if "anchor" not in self.maps:
            return self
        heat = expit(self.maps["anchor"][0]) * (ndimage.maximum_filter(self.candidate.mask, 3) > 0.5)
        anchor = self.candidate.grid.centres().reshape(-1, 2)[heat.argmax()] if heat.any() else self.candidate.anchor
        return replace(self, candidate=replace(self.candidate, anchor=anchor, detection_score=float(heat.max())))

    def is_cut(self, pixels: Grid) -> bool:
        """Return whether the person runs into an edge of the crop that is not the photo's."""
        mask, grid = self.candidate.mask, self.candidate.grid
        inner = (pixels.box - grid.box) * OUTWARDS > np.tile(grid.step, 2)
        return any(
            (edge > 0.5).sum() >= MIN_CUT_CELLS
            for edge in compress((mask[:, 0], mask[0], mask[:, -1], mask[-1]), inner)
        )

    def refutes(self, anchors: Floats) -> NDArray[np.bool_]:
        """Return which of (n, 2) faint anchors are no new person: they lie on this one, or show no peak here."""
        candidate = self.candidate
        refuted = candidate.mask_at(anchors) > TAKEN_THRESHOLD
        if "anchor" in self.maps and (shown := inside(anchors, candidate.grid.box)).any():
            heat = candidate.grid.read(ndimage.maximum_filter(self.maps["anchor"][0], 5), anchors)
            refuted |= shown & (expit(heat) < ABSENT_THRESHOLD)
        return refuted

    def neighbours(self, pixels: Grid) -> list[Detection]:
        """Return the people who touch this one and have an anchor here, such as a child in their arms."""
        if "anchor" not in self.maps:
            return []
        grid, box = self.candidate.grid, self.candidate.box
        found = find_anchors(grid.box, grid, self.maps, self.candidate.parts, pixels, DISCOVERY_THRESHOLD)
        return [d for d in found if touching(box, d.box[None])[0]]


def crop_everybody(
    detections: Sequence[Detection],
    crop: Callable[[Crowd, Detection], Crop],
    pixels: Grid,
    pool: Executor,
    known: Sequence[Crop] = (),
) -> list[Candidate]:
    """Crop the confident detections, and then those faint ones and newly seen ones that no crop so far refutes.

    The `known` crops come first in the result. No anchor on their people is cropped: told of each other as neighbours,
    the two crops would share one body.
    """
    found = [one.detection for one in known if one.candidate.anchor is not None]

    def unknown(some: Sequence[Detection]) -> list[Detection]:
        taken = max_mask([one.candidate for one in known], np.reshape([d.anchor for d in some], (-1, 2)))
        return list(compress(some, taken <= TAKEN_THRESHOLD))

    detections = nms(unknown(detections), found) if known else detections
    fresh = [d for d in detections if d.score > CONFIDENT_PEAK]
    crops = [*known, *pool.map(partial(crop, Crowd([*found, *fresh])), fresh)]
    faint = [d for d in detections if d.score <= CONFIDENT_PEAK and area(d.box) > MIN_FAINT_SIZE**2]
    confident = [*found, *fresh]
    discovered = nms(unknown([d for one in crops for d in one.neighbours(pixels)]), confident)
    crowd = Crowd([*confident, *discovered])
    pending, newest = sorted([*discovered, *nms(faint, discovered)], key=lambda d: -d.score), crops
    while pending := _unrefuted(pending, newest):
        waits = _near_a_better_one(pending)
        crops += (newest := list(pool.map(partial(crop, crowd), compress(pending, ~waits))))
        pending = list(compress(pending, waits))
    return [one.candidate for one in crops]


def _unrefuted(detections: list[Detection], crops: Sequence[Crop]) -> list[Detection]:
    anchors, refuted = np.reshape([d.anchor for d in detections], (-1, 2)), np.zeros(len(detections), bool)
    for crop in crops:
        refuted |= crop.refutes(anchors)
    return [d for d, no in zip(detections, refuted, strict=True) if d.score > CONFIDENT_PEAK or not no]


def _near_a_better_one(ranked: Sequence[Detection]) -> NDArray[np.bool_]:
    anchors, near = np.array([d.anchor for d in ranked]), np.zeros(len(ranked), bool)
    for place, detection in enumerate(ranked, 1):
        near[place:] |= inside(anchors[place:], detection.box)
    return near


def _vote_box(grid: Grid, mask: Floats, log_reach: Floats) -> Floats:
    """Return the box that the mask's cells vote for. The cells nearest to an edge count most."""
    reach = reach_in_cells(log_reach)
    edges = np.tile(grid.centres(), 2) + reach * np.tile(grid.step, 2) * OUTWARDS
    return np.asarray(np.average(edges, (0, 1), (mask[..., None] ** 2 + 1e-9) / (reach + 3) ** 2))
