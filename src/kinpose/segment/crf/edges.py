"""From the field's labels to the full-size photo's, with edges that follow its colours."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from kinpose._utils.kernels import summing_kernel
from kinpose.core.geometry import Floats, Ints
from kinpose.segment.crf.expansion import PARTS
from kinpose.segment.crf.field import Field

REACH = 2  # In cells.
COLOUR_SCALE = 45.0  # A distance in RGB at which a cell's vote is down to a quarter.
STRIP_ROWS = 256  # The photo is never one array.
_ROOM = 32  # For the cells in reach, as whole vectors.
# A plain number would turn the kernel's sums to double precision.
_ZERO, _ONE, _BY_DISTANCE, _BY_COLOUR = np.array([0, 1, (REACH + 0.5) ** -2, COLOUR_SCALE**-2], np.float32)


def upsample_labels(labels: Ints, field: Field, photo: Image.Image) -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
    """Return each pixel's owner and part. Near a border the cells around vote, as in a joint bilateral filter."""
    mixed = ndimage.minimum_filter(labels, 2 * REACH + 1) != ndimage.maximum_filter(labels, 2 * REACH + 1)
    owners, parts = np.empty(photo.size[::-1], np.uint16), np.empty(photo.size[::-1], np.uint8)
    (xs, lefts), (ys, tops) = map(_on_grid, photo.size, field.grid.size)
    for top in range(0, photo.height, STRIP_ROWS):
        rows = slice(top, min(top + STRIP_ROWS, photo.height))
        strip = np.asarray(photo.crop((0, rows.start, photo.width, rows.stop)))
        starts = lefts, (tops - top).clip(0, len(strip))
        _vote(labels, mixed, field.colours, strip, xs, ys[rows], *starts, owners[rows], parts[rows])
    return owners, parts


def _on_grid(pixels: int, cells: int) -> tuple[Floats, Ints]:
    """Return, along one side, each pixel's grid coordinate, and the first pixel of each cell and of the one beyond."""
    places = (np.arange(pixels) + 0.5) * cells / pixels - 0.5
    return places.astype(np.float32), np.searchsorted(places, np.arange(cells + 1) - 0.5)


@summing_kernel
def _vote(
    labels: Ints,
    mixed: NDArray[np.bool_],
    colours: NDArray[np.uint8],
    strip: NDArray[np.uint8],
    xs: Floats,
    ys: Floats,
    lefts: Ints,
    tops: Ints,
    owners: NDArray[np.uint16],
    parts: NDArray[np.uint8],
) -> None:
    voters, options = np.zeros((5, _ROOM), np.float32), np.empty(_ROOM, np.int64)
    votes, weights = np.empty((_ROOM, 2, _ROOM), np.float32), np.empty((2, _ROOM), np.float32)
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1] if tops[row] < tops[row + 1] else 0):
            count = _gather_voters(labels, colours, row, column, voters, options, votes) if mixed[row, column] else 0
            owner, part = divmod(labels[row, column], PARTS)
            for y in range(tops[row], tops[row + 1]):
                for x in range(lefts[column], lefts[column + 1]):
                    if count:
                        slot = _winner(voters, votes, count, xs[x], ys[y], strip[y, x], weights)
                        owner, part = divmod(options[slot], PARTS)
                    owners[y, x], parts[y, x] = owner, part


@summing_kernel
def _gather_voters(
    labels: Ints, colours: NDArray[np.uint8], row: int, column: int, voters: Floats, options: Ints, votes: Floats
) -> int:
    """Describe the cells round one, and return how many labels they have, which go into `options`.

    `voters` gets each cell's x, y and colour. `votes` gets, for each option, the cells of its owner and of itself.
    """
    rows = range(max(row - REACH, 0), min(row + REACH + 1, labels.shape[0]))
    columns = range(max(column - REACH, 0), min(column + REACH + 1, labels.shape[1]))
    count = voter = 0
    for r in rows:
        for c in columns:
            voters[0, voter], voters[1, voter] = c, r
            for channel in range(3):
                voters[2 + channel, voter] = colours[r, c, channel]
            voter += 1
            options[count], slot = labels[r, c], 0
            while options[slot] != labels[r, c]:
                slot += 1
            count = max(count, slot + 1)
    for slot in range(count):
        voter, first = 0, options[slot] // PARTS * PARTS
        for r in rows:
            for c in columns:
                votes[slot, 0, voter] = first <= labels[r, c] < first + PARTS
                votes[slot, 1, voter] = labels[r, c] == options[slot]
                voter += 1
        for spare in range(voter, _ROOM):
            votes[slot, 0, spare] = votes[slot, 1, spare] = 0
    return count


@summing_kernel
def _winner(
    voters: Floats, votes: Floats, count: int, x: float, y: float, colour: NDArray[np.uint8], weights: Floats
) -> int:
    """Choose the owner by colour, and among their parts by distance alone, or a striped shirt would fray the seams."""
    red, green, blue = np.float32(colour[0]), np.float32(colour[1]), np.float32(colour[2])
    for voter in range(_ROOM):
        near = max(_ONE - ((voters[0, voter] - x) ** 2 + (voters[1, voter] - y) ** 2) * _BY_DISTANCE, _ZERO)
        gap = (voters[2, voter] - red) ** 2 + (voters[3, voter] - green) ** 2 + (voters[4, voter] - blue) ** 2
        weights[0, voter], weights[1, voter] = (near / (_ONE + gap * _BY_COLOUR)) ** 2, near**2
    best, best_owner, best_part = 0, -_ONE, _ZERO
    for slot in range(count):
        owner = part = _ZERO
        for voter in range(_ROOM):
            owner += votes[slot, 0, voter] * weights[0, voter]
            part += votes[slot, 1, voter] * weights[1, voter]
        if owner > best_owner or (owner == best_owner and part > best_part):
            best, best_owner, best_part = slot, owner, part
    return best
