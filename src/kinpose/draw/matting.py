"""Alpha matting in a band round a mask: soft hair, with the ground's colour taken out of the fringe.

Each pixel of the band is read as a mix of the nearby foreground and background colours. Those are estimated on a
bounded grid, so only the band is worked on at full size.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from kinpose.core.geometry import Floats

GRID_SIZE = 400  # The root of the grid's area, at most.
BODY_BAND = 1.5  # Half the band's width, in cells.
HAIR_BAND = 0.05  # The same round a head, as a share of the root of its area.
NOISE = 300.0  # A squared distance in RGB that tells no colours apart.
TOE = 0.08  # An alpha this near to 0 or 1 is noise.

Mask = NDArray[np.bool_]


def count_around(mask: Mask) -> NDArray[np.uint8]:
    """Return how many of the 3 by 3 pixels round each one are set. The edge is repeated."""
    padded = np.pad(mask, 1, "edge").astype(np.uint8)
    down = padded[:-2] + padded[1:-1] + padded[2:]
    return np.asarray(down[:, :-2] + down[:, 1:-1] + down[:, 2:])


def matte(image: Image.Image, mask: Mask, head: Mask, head_size: float) -> tuple[Floats, NDArray[np.uint8]]:
    """Return the (height, width) alpha of a mask on an RGB image, and the image with its fringe decontaminated.

    The band is wider near `head`, by `head_size` in pixels.
    """
    step = max(round(np.sqrt(mask.size) / GRID_SIZE), 1)
    colours, alpha = np.array(image), count_around(mask) / np.float32(9)
    inner, on_head = (np.asarray(Image.fromarray(own).convert("L").reduce(step)) > 127 for own in (mask, head))
    if inner.all() or not inner.any():
        return alpha, colours
    hair = max(HAIR_BAND * head_size / step, BODY_BAND)
    near_head = ndimage.uniform_filter(ndimage.maximum_filter(on_head, 2 * round(hair) + 1), round(hair), np.float32)
    # From -1 to 1 across the band.
    depth = np.where(inner, ndimage.distance_transform_edt(inner) - 0.5, 0.5 - ndimage.distance_transform_edt(~inner))
    depth = depth.astype(np.float32) / (BODY_BAND + 0.5 + (hair - BODY_BAND) * near_head)

    band = Image.fromarray(np.abs(depth) < 1).resize(np.multiply(depth.shape[::-1], step).tolist())
    rows, columns = np.nonzero(np.asarray(band)[: mask.shape[0], : mask.shape[1]])
    cells, small = (np.array([rows, columns]) + 0.5) / step - 0.5, np.array(image.reduce(step).split(), np.float32)
    powers = np.array([np.ones_like(depth), *small, (small**2).sum(axis=0)])

    def at_band(plane: Floats) -> Floats:
        return np.asarray(ndimage.map_coordinates(plane, cells, np.float32, order=1, mode="nearest"))

    def colour_of(side: Floats) -> tuple[Floats, Floats]:
        """Return the mean colour and its variance round each pixel of the band, on one side and near to it."""
        weight = np.minimum(side, 1 / np.maximum(side, 1e-6)).clip(0)
        planes = (weight * weight * weight + 1e-6) * powers
        for _ in range(2):
            planes = ndimage.uniform_filter(planes, 2 * round(hair) + 3, axes=(1, 2))
        *mean, square = (at_band(plane / planes[0]) for plane in planes[1:])
        return np.transpose(mean), (square - np.square(mean).sum(axis=0)).clip(0)

    (front, front_spread), (back, back_spread), seen = colour_of(depth), colour_of(-depth), colours[rows, columns]
    contrast = ((front - back) ** 2).sum(axis=1)
    by_colour = (((seen - back) * (front - back)).sum(axis=1) / (contrast + 1e-6) - TOE) / (1 - 2 * TOE)
    trust = contrast / (contrast + NOISE + front_spread + back_spread) * (1 - at_band(depth) ** 2).clip(0)
    trust **= 2 - mask[rows, columns]  # A busy ground would leave smudges beside the mask.
    mixed = alpha[rows, columns] + trust * (by_colour.clip(0, 1) - alpha[rows, columns])
    alpha[rows, columns] = mixed = ((mixed - TOE) / (1 - 2 * TOE)).clip(0, 1)
    # Forte and Pitié's blur fusion (ICIP 2021). An opaque pixel keeps its colour.
    share = mixed[:, None]
    colours[rows, columns] = (front + share * (seen - share * front - (1 - share) * back)).clip(0, 255).round()
    return alpha, colours
