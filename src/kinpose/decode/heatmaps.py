"""Heatmap peaks: Gaussian blur, sub-pixel refinement by mean shift, and Gaussian pooling.

Heatmaps are (maps, rows, columns). Positions are x, y in cells, and each Gaussian's sigma is in cells too.
"""

import numpy as np

from kinpose._utils.kernels import summing_kernel
from kinpose.core.geometry import Floats, Ints

MEAN_SHIFTS = 6
TRUNCATE = 4  # Of a Gaussian, in its widths.


def find_peaks(maps: Floats, sigmas: Floats) -> Floats:
    """Return the (maps, 2) sub-pixel peak of each heatmap, after a blur by its own of (maps,) `sigmas`."""
    row, column = np.unravel_index(gaussian_blur(maps, sigmas).reshape(len(maps), -1).argmax(axis=1), maps.shape[1:])
    return mean_shift(maps, np.arange(len(maps)), np.c_[column, row].astype(float), sigmas)


def gaussian_blur(maps: Floats, sigmas: Floats) -> Floats:
    """Blur each heatmap by its own sigma, with zeros beyond the edges."""
    return _blur_and_transpose(_blur_and_transpose(_contiguous(maps), sigmas), sigmas)


def mean_shift(maps: Floats, which: Ints, cells: Floats, sigmas: Floats) -> Floats:
    """Move each of (n, 2) `cells` to the nearest peak of the heatmap that (n,) `which` names."""
    maps = _contiguous(maps)
    places = np.indices(maps.shape[1:], np.float32)[None, ::-1].copy()
    for _ in range(MEAN_SHIFTS):
        cells = _gaussian_pool(maps, which, cells, sigmas, places)[:, 1:].copy()
    return cells


def gaussian_pool(maps: Floats, which: Ints, cells: Floats, sigmas: Floats, values: Floats) -> Floats:
    """Pool round each of (n, 2) `cells`, weighting by a Gaussian times the heatmap that (n,) `which` names.

    `values` is (maps, planes, rows, columns), or has one set of planes for all maps. Returns (n, 1 + planes): the sum
    of the weights, and then each plane's weighted mean.
    """
    return _gaussian_pool(_contiguous(maps), which, cells, sigmas, _contiguous(values))


def _contiguous(maps: Floats) -> Floats:
    return np.ascontiguousarray(maps, np.float32)


@summing_kernel
def _blur_and_transpose(maps: Floats, sigmas: Floats) -> Floats:
    count, rows, columns = maps.shape
    transposed, line = np.empty((count, columns, rows), np.float32), np.empty(columns, np.float32)
    for index in range(count):
        reach = int(TRUNCATE * sigmas[index] + 0.5)
        gaussian = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigmas[index]) ** 2)
        gaussian /= gaussian.sum()
        for row in range(rows):
            line[:] = 0
            for other in range(max(row - reach, 0), min(row + reach + 1, rows)):
                share, source = np.float32(gaussian[other - row + reach]), maps[index, other]
                for column in range(columns):
                    line[column] += share * source[column]
            for column in range(columns):
                transposed[index, column, row] = line[column]
    return transposed


@summing_kernel
def _gaussian_pool(maps: Floats, which: Ints, cells: Floats, sigmas: Floats, values: Floats) -> Floats:
    rows, columns = maps.shape[1:]
    sums, across, weights = np.zeros((len(which), 1 + values.shape[1])), np.empty(columns), np.empty(columns)
    for index in range(len(which)):
        x, y, sigma = cells[index, 0], cells[index, 1], sigmas[index]
        planes, total, reach = values[which[index] % len(values)], sums[index], TRUNCATE * sigma + 1
        left = max(int(x - reach), 0)
        width = min(int(x + reach) + 1, columns) - left  # Loops from 0 over slices get vector instructions.
        for column in range(width):
            across[column] = np.exp(-0.5 * ((left + column - x) / sigma) ** 2)
        for row in range(max(int(y - reach), 0), min(int(y + reach) + 1, rows)):
            down, line, mass = np.exp(-0.5 * ((row - y) / sigma) ** 2), maps[which[index], row, left:], 0.0
            for column in range(width):
                weights[column] = (line[column] + 1e-12) * across[column]  # The sum must never be 0.
                mass += weights[column]
            total[0] += down * mass
            for plane in range(len(planes)):
                line, weighted = planes[plane, row, left:], 0.0
                for column in range(width):
                    weighted += weights[column] * line[column]
                total[1 + plane] += down * weighted
        for plane in range(len(planes)):
            total[1 + plane] /= total[0]
    return sums
