"""The bounded grid that is labelled, with the texture term, which knows of no person (section 4.4)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.segmentation import slic

from kinpose.core.candidate import Candidate
from kinpose.core.evidence import Evidence
from kinpose.core.geometry import Floats, Grid, Ints, area
from kinpose.core.resampling import resample

MIN_CELLS, MAX_CELLS = 40_000, 500_000
CELLS_PER_MAP_CELL = 1.5  # Along a side, for the middling person.
SUPERPIXEL_CELLS = 60
WHOLE_PHOTO_WEIGHT = 0.7  # In the part map, against 1 for a crop on its own person.
MIN_BORDER = 0.15  # Of the Potts cost, however sharp the edge.


@dataclass(frozen=True)
class Field:
    """The CRF's grid. Texture is a log ratio against the background: of any person, and then of each kind of part."""

    grid: Grid
    colours: NDArray[np.uint8]  # (rows, columns, 3)
    somebody: Floats  # (rows, columns)
    kinds: Floats  # (6, rows, columns)
    superpixels: Floats  # (6, rows, columns): both together, from the mean over the cell's superpixel.
    borders: Floats  # (rows, columns, 4): contrast-sensitive Potts, as `Labelling` takes it.

    @classmethod
    def of(cls, evidence: Evidence, candidates: Sequence[Candidate]) -> "Field":
        """Choose a grid that suits the candidates' sizes, and compute the terms that know of no person."""
        grid = _grid_for(evidence.pixels, candidates)
        colours = np.asarray(evidence.pixels.resize(evidence.photo, grid))
        parts = _blended_parts(evidence, candidates, grid) + np.float32(1e-3)
        segments = _superpixels(colours)
        pooled = np.log([np.bincount(segments.ravel(), plane.ravel()) + 1e-9 for plane in parts], dtype=np.float32)
        anybody = np.log(parts[1:].sum(axis=0))
        texture = anybody - np.log(parts[0]), np.log(parts[1:]) - anybody, (pooled[1:] - pooled[0])[:, segments]
        return cls(grid, colours, *texture, contrast(colours))


def _superpixels(colours: NDArray[np.uint8]) -> Ints:
    """Run SLIC on every second cell, which is four times as quick."""
    (rows, columns), halved = colours.shape[:2], colours[::2, ::2] / np.float32(255)
    segments = slic(halved, max(rows * columns // SUPERPIXEL_CELLS, 1), 15, 3, enforce_connectivity=False)
    return np.asarray(segments.repeat(2, axis=0).repeat(2, axis=1)[:rows, :columns])


def _grid_for(pixels: Grid, candidates: Sequence[Candidate]) -> Grid:
    wanted = (
        np.median([c.external_mask.grid.step.min() if c.external_mask else c.grid.step[0] for c in candidates])
        / CELLS_PER_MAP_CELL
    )
    step = max(float(np.clip(wanted, *np.sqrt(area(pixels.box) / [MAX_CELLS, MIN_CELLS]))), 1)
    return pixels.divided(*(max(round(side / step), 1) for side in pixels.size))


def _blended_parts(evidence: Evidence, candidates: Sequence[Candidate], grid: Grid) -> Floats:
    parts = WHOLE_PHOTO_WEIGHT * resample(evidence.parts, evidence.grid, grid)
    for candidate in candidates:
        if found := grid.within(candidate.grid.box):
            weight = ndimage.gaussian_filter(ndimage.maximum_filter(candidate.mask, 5), 1)
            parts[:, *found[0]] += resample(weight * candidate.parts, candidate.grid, found[1])
    return np.asarray(parts / parts.sum(axis=0).clip(1e-6))


def contrast(colours: NDArray[np.uint8]) -> Floats:
    """Return (rows, columns, 4) Potts weights. A border is cheap where the colour changes by more than is usual."""
    down, across = ((np.diff(colours.astype(np.float32), axis=axis) ** 2).sum(axis=2) for axis in (0, 1))
    usual = (down.sum() + across.sum()) / max(down.size + across.size, 1) + 1
    down, across = (MIN_BORDER + (1 - MIN_BORDER) * np.exp(-change / (2 * usual)) for change in (down, across))
    borders = np.zeros((*colours.shape[:2], 4), np.float32)
    borders[:, 1:, 0] = borders[:, :-1, 1] = across
    borders[1:, :, 2] = borders[:-1, :, 3] = down
    return borders
