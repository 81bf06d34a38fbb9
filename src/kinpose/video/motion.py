"""Block matching: where the picture round each joint has gone in the next frame."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from kinpose.core.geometry import OUTWARDS, Floats, Grid, bounds, crop_and_resize

CELLS = 40  # To the side of a person's window. The next two are in these cells.
BLOCK_RADIUS, SEARCH_RADIUS = 4, 9
DISTANCE_COST = 0.3  # In grey levels for each cell, so that a plain block goes where it was expected.
SOFTNESS = 0.5  # In grey levels. Nearly equal matches are averaged, which gives fractions of a cell.
_STEPS = np.moveaxis(np.mgrid[-SEARCH_RADIUS : SEARCH_RADIUS + 1, -SEARCH_RADIUS : SEARCH_RADIUS + 1][::-1], 0, -1)


def match_blocks(before: Image.Image, after: Image.Image, xy: Floats, expected: Floats, side: float) -> Floats:
    """Return the shift of each of (n, 2) points between two frames. It is sought round the `expected` one."""
    step, reach = max(side / CELLS, 1), BLOCK_RADIUS + SEARCH_RADIUS
    box = bounds([xy]) + (reach + 1) * step * OUTWARDS
    size = np.ceil((box[2:] - box[:2]) / step).astype(int)
    cells = Grid(np.r_[box[:2], box[:2] + size * step], *size.tolist())
    old = crop_and_resize(before, cells).mean(axis=2)
    new = crop_and_resize(after, Grid(cells.box + np.tile(expected, 2), *cells.size)).mean(axis=2)
    columns, rows = np.rint(cells.to_cells(xy)).astype(int).T
    block = (2 * BLOCK_RADIUS + 1,) * 2
    blocks = sliding_window_view(old, block)[rows - BLOCK_RADIUS, columns - BLOCK_RADIUS]
    areas = sliding_window_view(new, (2 * reach + 1,) * 2)[rows - reach, columns - reach]
    costs = np.abs(sliding_window_view(areas, (1, *block))[..., 0, :, :] - blocks[:, None, None]).mean(axis=(3, 4))
    costs += DISTANCE_COST * np.linalg.norm(_STEPS, axis=2)
    weights = np.exp((costs.min(axis=(1, 2), keepdims=True) - costs) / SOFTNESS)
    return np.asarray(expected + step * np.tensordot(weights, _STEPS) / weights.sum(axis=(1, 2))[:, None])
