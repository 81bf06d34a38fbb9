"""A mask as COCO's polygons."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.measure import find_contours

from kinpose.core.geometry import Floats

TOLERANCE = 0.6  # In pixels.


def polygons(mask: NDArray[np.bool_]) -> Iterator[Floats]:
    """Yield a mask's outlines as (corners, 2) arrays, measured from its top-left corner.

    COCO has no holes, as where a neighbour's hand lies on a chest, so the mask is cut into strips through each one.
    """
    _, *holes = ndimage.find_objects(ndimage.label(~np.pad(mask, 1))[0])  # The first piece lies round the mask.
    for left, right in pairwise(sorted({0, mask.shape[1], *(columns.start - 1 for _, columns in holes)})):
        for contour in find_contours(np.pad(mask[:, left:right], 1), 0.5, fully_connected="high"):
            simple = simplify(contour, TOLERANCE)
            yield (simple if len(simple) > 4 else contour)[:-1, ::-1] + (left - 0.5, -0.5)


def simplify(line: Floats, tolerance: float) -> Floats:
    """Return the points of an (n, 2) line that Douglas and Peucker's algorithm keeps.

    It splits all segments at once, which is far quicker than scikit-image's `approximate_polygon`.
    """
    points, kept = line[:, 0] + 1j * line[:, 1], np.zeros(len(line), bool)
    kept[[0, -1]] = True
    while True:
        corners, segment = np.flatnonzero(kept), kept[:-1].cumsum() - 1
        offsets, chords = points[:-1] - points[corners][segment], np.diff(points[corners])[segment]
        along = ((offsets * chords.conj()).real / np.maximum(np.abs(chords) ** 2, 1e-9)).clip(0, 1)
        distances = np.abs(offsets - along * chords)
        worst = np.maximum.reduceat(distances, corners[:-1])[segment]
        if not len(farthest := np.flatnonzero((distances == worst) & (distances > tolerance))):
            return np.asarray(line[kept])
        kept[farthest[np.diff(segment[farthest], prepend=-1) > 0]] = True
