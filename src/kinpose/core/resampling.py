"""Cropping and resizing stacks of maps. Pillow gives the same for one plane, but is several times slower."""

import numpy as np

from kinpose._utils.kernels import summing_kernel
from kinpose.core.geometry import Floats, Grid, Ints


def resample(maps: Floats, grid: Grid, onto: Grid) -> Floats:
    """Resample (planes, rows, columns) maps on `grid` to a grid within it: bilinear, anti-aliased, and as float32."""
    left, top, right, bottom = grid.corners_of(onto)
    across, down = _taps(left, right, grid.columns, onto.columns), _taps(top, bottom, grid.rows, onto.rows)
    return _filter(np.ascontiguousarray(maps, np.float32), *across, *down)


@summing_kernel
def _taps(start: float, stop: float, size: int, count: int) -> tuple[Ints, Floats]:
    """Return, for each of `count` new cells, the first old one that it reads, and its triangle filter's weights."""
    step = (stop - start) / count
    reach = max(step, 1.0)
    width = min(int(np.ceil(2 * reach)), size)
    firsts, weights = np.empty(count, np.int64), np.empty((width, count), np.float32)
    for cell in range(count):
        centre, total = start + (cell + 0.5) * step - 0.5, 0.0
        firsts[cell] = min(max(int(np.floor(centre - reach)) + 1, 0), size - width)
        for tap in range(width):
            weights[tap, cell] = max(1 - abs(firsts[cell] + tap - centre) / reach, 0.0)
            total += weights[tap, cell]
        for tap in range(width):
            weights[tap, cell] /= total
    return firsts, weights


@summing_kernel
def _filter(maps: Floats, lefts: Ints, across: Floats, tops: Ints, down: Floats) -> Floats:
    result = np.zeros((len(maps), len(tops), len(lefts)), np.float32)
    for plane in range(len(maps)):
        lines = np.zeros((tops[-1] + len(down) - tops[0], len(lefts)), np.float32)
        for row in range(len(lines)):
            for tap in range(len(across)):
                line, source, shares = lines[row], maps[plane, tops[0] + row, tap:], across[tap]
                for column in range(len(line)):
                    line[column] += shares[column] * source[np.uint64(lefts[column])]  # Unsigned: no wrap is tested.
        for row in range(len(tops)):
            for tap in range(len(down)):
                line, source, share = result[plane, row], lines[tops[row] - tops[0] + tap], down[tap, row]
                for column in range(len(line)):
                    line[column] += share * source[column]
    return result
