"""A mask as COCO's polygons."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.measure import approximate_polygon, find_contours

from kinpose.core.geometry import Floats

TOLERANCE = 0.6  # In pixels.


def polygons(mask: NDArray[np.bool_]) -> Iterator[Floats]:
    """Yield a mask's outlines as (corners, 2) arrays, measured from its top-left corner.

    COCO has no holes, as where a neighbour's hand lies on a chest, so the mask is cut into strips through each one.
    """
    _, *holes = ndimage.find_objects(ndimage.label(~np.pad(mask, 1))[0])  # The first piece lies round the mask.
    for left, right in pairwise(sorted({0, mask.shape[1], *(columns.start - 1 for _, columns in holes)})):
        for contour in find_contours(np.pad(mask[:, left:right], 1), 0.5, fully_connected="high"):
            simple = approximate_polygon(contour, TOLERANCE)
            yield (simple if len(simple) > 4 else contour)[:-1, ::-1] + (left - 0.5, -0.5)
