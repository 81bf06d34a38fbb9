"""Redrawing each person's outline at the photo's own resolution, tile by tile, with an edge model.

A large person's outline is first corrected on coarser tiles, as one pass moves it by only a few of its pixels.
"""

from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, product
from operator import itemgetter
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from kinpose.core.candidate import Candidate
from kinpose.core.evidence import EdgeModel
from kinpose.core.geometry import Floats, Window
from kinpose.core.pose import Segmentation
from kinpose.segment.parts import nearest_parts

CORE, MARGIN = 48, 8  # Of a tile, in its own pixels. Only the core is redrawn.
TILE = CORE + 2 * MARGIN
STEP_RATIO = 3  # Between one pass's pixels and the next's.
MIN_CELL = 3.0  # Of a person's maps, in tile pixels. Finer ones leave a pass little to correct.
SAMPLING = 4  # Every so many tile pixels are read to find the outlines.
SMOOTHING = 0.8  # The sigma for the logits, in tile pixels.
KEEP_BIAS = 0.7  # On the logit of being somebody. The model was trained on masks that are fatter than ours.
HOLD_LOGIT, HOLD_SHARE = 6.0, 0.08  # What holds a pixel, as the share of the other side round it falls below this.
BATCH = 8
_RAMP = (np.minimum(np.arange(TILE), np.arange(TILE)[::-1]) + 0.5).clip(max=2 * MARGIN).astype(np.float32)
_FADE = np.outer(_RAMP, _RAMP)
# On a tile, a filter is quicker as a product with its matrix, and that is small enough for BLAS to use one thread.
_SMOOTH = ndimage.gaussian_filter1d(np.eye(TILE, dtype=np.float32), SMOOTHING, axis=0, radius=2)
_MEAN = ndimage.uniform_filter1d(np.eye(TILE, dtype=np.float32), 2 * MARGIN + 1, axis=0, mode="nearest")
# For the tile before, this one and the next: where it overlaps this one, and the same place in its own pixels.
_OVERLAPS = {-1: (np.s_[:-CORE], np.s_[CORE:]), 0: (np.s_[:], np.s_[:]), 1: (np.s_[CORE:], np.s_[:-CORE])}

Logits: TypeAlias = dict[int, Floats]  # Of one tile: for each of its people, and under 0 for them all.


@dataclass(frozen=True)
class Tile:
    """A square of the photo, and the people whose outline crosses its core."""

    left: int
    top: int
    step: int  # Photo pixels to one of its own.
    people: list[int]  # By their number in the person image.

    def core(self) -> Window:
        """Return the pixels that it redraws. They may run past the photo's far edges."""
        return np.s_[self.top : self.top + CORE * self.step, self.left : self.left + CORE * self.step]

    def inputs(self, photo: Image.Image, owners: NDArray[np.uint16]) -> Floats:
        """Return (masks, 4, `TILE`, `TILE`): the colours from 0 to 1, and a mask. The photo's edge is repeated.

        The first mask is of all its people. If they are several, each one's follows.
        """
        xs, ys = (
            (start + self.step * (np.arange(TILE) - MARGIN) + self.step // 2).clip(0, side - 1)
            for start, side in zip((self.left, self.top), photo.size, strict=True)
        )
        left, top = (first // self.step * self.step for first in (xs[0], ys[0]))
        right, bottom = np.minimum((np.array([xs[-1], ys[-1]]) // self.step + 1) * self.step, photo.size)
        colours = np.asarray(photo.reduce(self.step, (int(left), int(top), int(right), int(bottom))))
        sampled = owners[top:bottom, left:right].take(ys - top, 0).take(xs - left, 1)
        masks = sampled == np.reshape(self.people, (-1, 1, 1))
        masks = masks if len(masks) == 1 else np.concatenate([masks.any(axis=0)[None], masks])
        planes = np.empty((len(masks), 4, TILE, TILE), np.float32)
        colours = colours.take((ys - top) // self.step, 0).take((xs - left) // self.step, 1)
        planes[:, :3], planes[:, 3] = colours.transpose(2, 0, 1) / np.float32(255), masks
        return planes


def refine_outlines(segmentation: Segmentation, photo: Image.Image, model: EdgeModel, pool: Executor) -> None:
    """Change the label images in place. The cost grows with the length of the outlines, not with the photo's area."""
    cells = np.array([0, *(_cell(pose.candidate) for pose in segmentation.poses)])
    step = STEP_RATIO ** int(np.log(max(cells.max() / MIN_CELL, 1)) / np.log(STEP_RATIO))
    while step:
        tiles = list(_tiles(segmentation.owners, step, cells >= MIN_CELL * step))
        batches = [tiles[start : start + BATCH] for start in range(0, len(tiles), BATCH)]
        # All are read before any is written, so the order of the tiles does not matter.
        answers = pool.map(partial(_predict, photo, segmentation.owners, model), batches)
        found = {(tile.left, tile.top): own for tile, own in zip(tiles, chain(*answers), strict=True)}
        list(pool.map(partial(_redraw, segmentation, found), tiles))
        step //= STEP_RATIO


def _cell(candidate: Candidate) -> float:
    """Return the size in pixels of the cells from which a person's outline came."""
    return float((candidate.external_mask or candidate).grid.step.max())


def _tiles(owners: NDArray[np.uint16], step: int, wanted: NDArray[np.bool_]) -> Iterator[Tile]:
    """Yield the tiles in or beside whose core a `wanted` person has an outline."""
    stride, side = SAMPLING * step, CORE // SAMPLING
    sampled = owners[::stride, ::stride]
    highest = ndimage.maximum_filter(sampled, 3)
    changes, found = highest != ndimage.minimum_filter(sampled, 3), set()
    for labels in (highest, sampled):
        rows, columns = np.nonzero(changes & wanted[labels])
        found |= set(
            zip((rows // side).tolist(), (columns // side).tolist(), labels[rows, columns].tolist(), strict=True)
        )
    for (row, column), entries in groupby(sorted(found), itemgetter(0, 1)):
        yield Tile(column * CORE * step, row * CORE * step, step, [number for *_, number in entries])


def _predict(photo: Image.Image, owners: NDArray[np.uint16], model: EdgeModel, tiles: list[Tile]) -> list[Logits]:
    inputs = np.concatenate([tile.inputs(photo, owners) for tile in tiles])
    logits = _SMOOTH @ model(inputs) @ _SMOOTH.T
    # Far from the rough outline nothing may change, or the change would end where the tiles do.
    around = _MEAN @ inputs[:, 3] @ _MEAN.T
    logits += HOLD_LOGIT * (((around - 1) / HOLD_SHARE + 1).clip(0) - (1 - around / HOLD_SHARE).clip(0))
    planes, answers = iter(logits), []
    for tile in tiles:
        together = next(planes)
        answers.append(
            {0: together} | {number: next(planes) if tile.people[1:] else together for number in tile.people}
        )
    return answers


def _blended(found: Mapping[tuple[int, int], Logits], tile: Tile, key: int) -> Floats:
    """Return a tile's logits, faded into those of the tiles that overlap it."""
    total, weight = np.zeros((2, TILE, TILE), np.float32)
    for (row, (rows, its_rows)), (column, (columns, its_columns)) in product(_OVERLAPS.items(), repeat=2):
        corner = tile.left + column * CORE * tile.step, tile.top + row * CORE * tile.step
        if (logits := found.get(corner, {}).get(key)) is not None:
            total[rows, columns] += _FADE[its_rows, its_columns] * logits[its_rows, its_columns]
            weight[rows, columns] += _FADE[its_rows, its_columns]
    return np.asarray(total / weight)


def _redraw(segmentation: Segmentation, found: Mapping[tuple[int, int], Logits], tile: Tile) -> None:
    """Give each pixel of a tile's core to the likeliest of its people, or to the background. Others keep theirs."""
    owners, parts = segmentation.owners[tile.core()], segmentation.parts[tile.core()]

    def core_of(key: int) -> Floats:
        logits = _blended(found, tile, key)
        if tile.step == 1:
            return logits[MARGIN:, MARGIN:][: owners.shape[0], : owners.shape[1]]
        size, box = (CORE * tile.step,) * 2, (MARGIN, MARGIN, TILE - MARGIN, TILE - MARGIN)
        larger = Image.fromarray(logits).resize(size, Image.Resampling.BILINEAR, box)
        return np.asarray(larger)[: owners.shape[0], : owners.shape[1]]

    likeliest = np.argmax([core_of(number) for number in tile.people], axis=0) if tile.people[1:] else 0
    # Each of two who touch would stop short of the other, so their common mask decides on the background.
    new = np.array(tile.people, np.uint16)[likeliest] * (core_of(0) > -KEEP_BIAS)
    changed = (new != owners) & np.any([owners == number for number in (0, *tile.people)], axis=0)
    coarse_owners, coarse_parts = owners[:: tile.step, :: tile.step], parts[:: tile.step, :: tile.step].copy()
    for number in tile.people:
        rows, columns = np.nonzero(changed & (new == number))
        if not len(rows):
            continue
        if (before := coarse_owners == number).any():
            nearest = ndimage.distance_transform_edt(~before, return_distances=False, return_indices=True)
            parts[rows, columns] = coarse_parts[*nearest][rows // tile.step, columns // tile.step]
        else:
            xy = np.c_[columns + tile.left, rows + tile.top] * 1.0
            parts[rows, columns] = nearest_parts(xy, segmentation.poses[number - 1])
    np.copyto(owners, new, where=changed)
    parts *= owners > 0
