"""Training targets for a view, on the grid of the network's maps."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from kinpose.core.geometry import Floats, area
from kinpose.core.skeleton import (
    ELBOWS,
    FACE,
    HEAD_TOP,
    HIPS,
    JOINTS,
    KIND_OF_PART,
    LIMBS,
    NECK,
    SHOULDERS,
    WRISTS,
    Flag,
    Part,
)
from kinpose.datasets.coco import CROWDED
from kinpose.evidence.network.contract import STRIDE
from kinpose.training.network.packs import UNKNOWN, Kind
from kinpose.training.network.view import SOME_PART, Mask, View

Targets = dict[str, NDArray[Any]]

# The anchor is the mean of the labelled face joints, else of head top and neck, else of the shoulders, else of all.
_ANCHOR_WEIGHTS = np.ones(len(JOINTS))
_ANCHOR_WEIGHTS[FACE], _ANCHOR_WEIGHTS[[HEAD_TOP, NECK]], _ANCHOR_WEIGHTS[SHOULDERS] = 1e6, 1e4, 1e2

# A line between two visible joints lies on that person, and nearly always on this part. Limbs are drawn last.
_STROKES = [
    *((Part.LEFT_TORSO, ends) for ends in zip(SHOULDERS, HIPS[::-1], strict=True)),
    *((Part.HEAD, ends) for ends in [*pairwise(FACE), (HEAD_TOP, NECK)]),
    *reversed(LIMBS.items()),
]
_FOREARM = int(KIND_OF_PART[Part.LEFT_FOREARM])


def anchor_of(joints: Floats) -> Floats:
    """Return the (..., 2) anchors of (..., 19, 3) joints, or NaN for a person with none."""
    weights = _ANCHOR_WEIGHTS * (joints[..., 2] > Flag.ABSENT)
    total = weights.sum(axis=-1, keepdims=True)
    return np.asarray(np.einsum("...j,...jk->...k", weights, joints[..., :2]) / np.where(total > 0, total, np.nan))


def photo_targets(view: View, kind: Kind) -> Targets:
    """Return the targets that hold whoever is prompted.

    Returns:
        heat: (3, rows, columns) Gaussians on everybody's anchors, visible elbows and visible wrists.
        counted: (3, rows, columns) where the labels vouch for `heat`.
        reach: (4, rows, columns) distances to the box of the nearest anchor's person.
        parts, stroke_parts: Part kinds from the plane, and along visible bones.
        stroke_owners: Person numbers along visible bones.
    """
    xs, ys = _cell_centres(view)
    parts, in_boxes, (stroke_owners, stroke_parts) = _on_cells(view.parts), _in_boxes(view), _strokes(view)
    stroke_parts = np.where(parts >= SOME_PART, stroke_parts, 0)
    if len(view.boxes) >= CROWDED:
        parts[parts == 0] = UNKNOWN
    heat, reach = np.zeros((3, *parts.shape), np.float32), np.ones((4, *parts.shape), np.float32)
    vague = _on_cells(view.owners) == UNKNOWN if len(view.boxes) < CROWDED else parts == UNKNOWN
    posed, unposed, unposed_heads = np.zeros((3, *parts.shape), bool)

    def gaussian(point: Floats, sigma: float) -> Floats:
        return np.outer(np.exp(-0.5 * ((ys - point[1]) / sigma) ** 2), np.exp(-0.5 * ((xs - point[0]) / sigma) ** 2))

    for box, joints, anchor, in_box in zip(view.boxes, view.joints, anchor_of(view.joints), in_boxes, strict=True):
        if np.isnan(anchor[0]):
            unposed |= in_box
            unposed_heads |= in_box & (ys[:, None] < box[1::2].mean())
            continue
        posed |= in_box
        sigma = float(np.clip(0.045 * np.sqrt(area(box)), 1.2 * STRIDE, 4 * STRIDE))
        spot = gaussian(anchor, sigma)
        reach = np.where(spot > heat[0], box_distances(view, box), reach)
        heat[0] = np.maximum(heat[0], spot)
        for plane, pair in zip(heat[1:], (ELBOWS, WRISTS), strict=True):
            for point in joints[pair][joints[pair, 2] == Flag.VISIBLE]:
                np.maximum(plane, gaussian(point, min(sigma, 2 * STRIDE)), out=plane)
    # Within a posed person's box, only the head end of an unposed one can hold an anchor that nobody labelled.
    anchors_known = ~(vague | unposed) | (posed & ~unposed_heads)
    arms_known = ~unposed & (posed | ~vague)
    known = np.array([anchors_known, arms_known, arms_known]) & (kind != "lsp")  # LSP leaves bystanders out.
    counted = known | (heat > 0.05)
    counted[0] &= kind != "lsp"  # It has no face joints either, so its anchors lie elsewhere.
    return {
        "heat": heat,
        "counted": counted,
        "reach": reach.astype(np.float32),
        "parts": parts,
        "stroke_parts": stroke_parts,
        "stroke_owners": stroke_owners,
    }


def person_targets(view: View, kind: Kind, person: int | None, stroke_owners: NDArray[np.uint8]) -> Targets:
    """Return the targets for the prompted person.

    Returns:
        own: 1 on their cells, -1 on other people's, and 0 where the labels do not tell.
        front: 1 on people in front of them, -1 on people behind, else 0.
        hands: The weight of each cell on anybody's hand or forearm. It is largest inside another person's box.
    """
    owners = _on_cells(view.owners)
    own, front, hands = np.zeros((3, *owners.shape), np.float32)
    if kind != "pascal" and person is not None:
        in_boxes = _in_boxes(view)
        alone = in_boxes[person] & (in_boxes.sum(axis=0) == 1) & (kind == "coco")
        own[alone], own[~in_boxes[person] | view.masked[person]] = 1, -1
        known_owners = np.where(owners == UNKNOWN, stroke_owners, owners)
        own[known_owners > 0] = np.where(known_owners == person + 1, 1, -1)[known_owners > 0]
        hiders = np.where(view.joints[..., 2] == Flag.HIDDEN, view.under_joints(view.owners), 0)
        for other in range(len(view.boxes)):
            front[owners == other + 1] = int(other + 1 in hiders[person]) - int(person + 1 in hiders[other])
        on_hand = (_hand_regions(view) == known_owners) & (known_owners > 0)
        hands[on_hand] = np.where(in_boxes.sum(axis=0) > 1, 1, 0.15)[on_hand]
    return {"own": own, "front": front, "hands": hands}


def box_distances(view: View, box: Floats) -> NDArray[np.float32]:
    """Return the (4, rows, columns) distances from each cell to the left, top, right and bottom edge of a box."""
    xs, ys = _cell_centres(view)
    gaps = np.broadcast_arrays(xs - box[0], ys[:, None] - box[1], box[2] - xs, box[3] - ys[:, None])
    return np.array(gaps, np.float32).clip(1)


def _strokes(view: View) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Return the owner and the part kind along every visible bone and at every visible wrist, and 0 elsewhere."""
    canvas = Image.new("RGB", [round(side / STRIDE) for side in view.size])
    pen = ImageDraw.Draw(canvas)
    for number, joints in enumerate(view.joints, 1):
        for part, (near, far) in _STROKES:
            if joints[near, 2] == joints[far, 2] == Flag.VISIBLE:
                start, end = joints[[near, far], :2] / STRIDE
                kind = int(KIND_OF_PART[part])
                line = [*(start + 0.25 * (end - start)), *(start + (1.1 if kind == _FOREARM else 0.8) * (end - start))]
                pen.line(line, (number, kind, 0), max(round(0.1 * float(np.linalg.norm(end - start))), 1))
        for x, y, flag in joints[WRISTS]:
            if flag == Flag.VISIBLE:
                pen.point((x / STRIDE, y / STRIDE), (number, _FOREARM, 0))
    drawn = np.array(canvas)
    return drawn[..., 0], drawn[..., 1]


def _hand_regions(view: View) -> NDArray[np.uint8]:
    """Return the number of the person round whose visible wrist each cell lies, or 0."""
    canvas = Image.new("L", [round(side / STRIDE) for side in view.size])
    pen = ImageDraw.Draw(canvas)
    for number, (box, joints) in enumerate(zip(view.boxes, view.joints, strict=True), 1):
        radius = max(0.07 * np.sqrt(area(box)) / STRIDE, 1.5)
        for elbow, wrist in zip(*(joints[pair] for pair in (ELBOWS, WRISTS)), strict=True):
            if wrist[2] == Flag.VISIBLE:
                bone = (wrist - elbow)[:2] * (elbow[2] > Flag.ABSENT)
                for share in (-0.4, -0.15, 0.1, 0.3):
                    pen.circle(((wrist[:2] + share * bone) / STRIDE).tolist(), radius, number)
    return np.array(canvas)


def _cell_centres(view: View) -> tuple[Floats, Floats]:
    xs, ys = (np.arange(STRIDE / 2, side, STRIDE) for side in view.size)
    return xs, ys


def _on_cells(plane: NDArray[np.uint8]) -> NDArray[np.uint8]:
    rows, columns = (np.arange(STRIDE / 2, side, STRIDE).astype(int) for side in plane.shape)
    return plane.take(rows, axis=0).take(columns, axis=1)


def _in_boxes(view: View) -> Mask:
    (xs, ys), (x0, y0, x1, y1) = _cell_centres(view), view.boxes.T[..., None, None]
    return np.asarray(((xs >= x0) & (xs <= x1)) & ((ys[:, None] >= y0) & (ys[:, None] <= y1)))
