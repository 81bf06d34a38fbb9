"""Boxes, and grids of cells laid over a photo.

A box is x0, y0, x1, y1. Photo coordinates put the centre of the top-left pixel at (0, 0), so the photo's edge lies at
-0.5.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.int64]
Window: TypeAlias = tuple[slice, slice]  # Rows, then columns.

OUTWARDS = np.array([-1, -1, 1, 1])  # The way in which each edge of a box moves as it grows.
MAX_COORDINATE = 1e6  # Of any point that a user gives.
GREY = 114  # The colour beyond the photo's edge.


@dataclass(frozen=True)
class Grid:
    """`columns` by `rows` equal cells that fill `box`: x0, y0, x1, y1 in photo coordinates."""

    box: Floats
    columns: int
    rows: int

    @classmethod
    def of_pixels(cls, width: int, height: int) -> "Grid":
        """Return the grid whose cells are a photo's own pixels."""
        return cls(np.array([0, 0, width, height]) - 0.5, width, height)

    @property
    def size(self) -> tuple[int, int]:
        """Columns and rows, in PIL's order."""
        return self.columns, self.rows

    @cached_property
    def step(self) -> Floats:
        """A cell's width and height."""
        return (self.box[2:] - self.box[:2]) / self.size

    def to_photo(self, cells: Floats) -> Floats:
        """Convert (..., 2) grid coordinates, where (0, 0) is the first cell's centre, to photo coordinates."""
        return self.box[:2] + (cells + 0.5) * self.step

    def to_cells(self, xy: Floats) -> Floats:
        """Convert (..., 2) photo coordinates to grid coordinates."""
        return (xy - self.box[:2]) / self.step - 0.5

    def centres(self) -> Floats:
        """Return the (rows, columns, 2) photo coordinates of the cells' centres."""
        xy = np.empty((self.rows, self.columns, 2))
        xy[..., 0] = self.box[0] + (np.arange(self.columns) + 0.5) * self.step[0]
        xy[..., 1] = self.box[1] + (np.arange(self.rows)[:, None] + 0.5) * self.step[1]
        return xy

    def divided(self, columns: int, rows: int) -> "Grid":
        """Return a grid on the same box with another number of cells."""
        return Grid(self.box, columns, rows)

    def within(self, box: Floats) -> tuple[Window, "Grid"] | None:
        """Return the cells that lie wholly in `box`, as slices of this grid and as a grid, or None if none do."""
        corners = self.to_cells(box.reshape(2, 2)) + 0.5
        x0, y0 = np.ceil(corners[0] - 1e-6).clip(0, self.size).astype(int)
        x1, y1 = np.floor(corners[1] + 1e-6).clip(0, self.size).astype(int)
        if x0 >= x1 or y0 >= y1:
            return None
        return (window := np.s_[y0:y1, x0:x1]), Grid(self.box_of(window), int(x1 - x0), int(y1 - y0))

    def box_of(self, window: Window) -> Floats:
        """Return the box that a window of cells covers."""
        rows, columns = window
        return self.to_photo(np.array([[columns.start, rows.start], [columns.stop, rows.stop]]) - 0.5).ravel()

    def resize(self, image: Image.Image, onto: "Grid") -> Image.Image:
        """Crop and resize an image on this grid to a grid within it, with anti-aliasing."""
        return image.resize(onto.size, Image.Resampling.BILINEAR, self.corners_of(onto), reducing_gap=3)

    def corners_of(self, onto: "Grid") -> tuple[float, float, float, float]:
        """Return the box of a grid within this one, in this one's cells from its top-left edge."""
        (left, top), (right, bottom) = (self.to_cells(onto.box.reshape(2, 2)) + 0.5).clip(0, self.size).tolist()
        return left, top, right, bottom

    def read(self, plane: NDArray[Any], xy: Floats) -> NDArray[Any]:
        """Sample a (rows, columns, ...) plane at (..., 2) photo positions, by the nearest cell."""
        # One axis at a time, as numpy is slow along a last axis of two.
        columns, rows = (
            np.rint((xy[..., axis] - self.box[axis]) / self.step[axis] - 0.5).clip(0, side - 1).astype(int)
            for axis, side in enumerate(self.size)
        )
        return np.asarray(plane[rows, columns])


def crop_and_resize(photo: Image.Image, canvas: Grid, ground: int = GREY) -> Floats:
    """Return the (rows, columns, 3) float crop of a photo on `canvas`, padded with `ground`."""
    pixels, seen = Grid.of_pixels(*photo.size), np.full((canvas.rows, canvas.columns, 3), ground, np.float32)
    if found := canvas.within(pixels.box):
        seen[found[0]] = np.asarray(pixels.resize(photo, found[1]))
    return seen


def inside(xy: Floats, box: Floats) -> NDArray[np.bool_]:
    """Return which of (..., 2) points lie in a box."""
    return np.asarray((xy[..., 0] >= box[0]) & (xy[..., 0] < box[2]) & (xy[..., 1] >= box[1]) & (xy[..., 1] < box[3]))


def area(box: Floats) -> Floats:
    """Return the areas of (..., 4) boxes. An inverted box has none."""
    sides = np.maximum(box[..., 2:] - box[..., :2], 0)
    return np.asarray(sides[..., 0] * sides[..., 1])


def intersection(box: Floats, other: Floats) -> Floats:
    """Intersect (..., 4) boxes. Where they do not meet, the result is inverted."""
    return np.concatenate([np.maximum(box[..., :2], other[..., :2]), np.minimum(box[..., 2:], other[..., 2:])], axis=-1)


def bounds(shapes: Sequence[Floats]) -> Floats:
    """Return the box round some boxes and arrays of (..., 2) points."""
    corners = np.vstack([np.reshape(shape, (-1, 2)) for shape in shapes])
    return np.asarray(np.r_[corners.min(axis=0), corners.max(axis=0)])


def box_iou(box: Floats, other: Floats) -> Floats:
    """Return the intersection over union of (..., 4) boxes, with broadcasting."""
    common = area(intersection(box, other))
    return np.asarray(common / np.maximum(area(box) + area(other) - common, 1e-9))


def segment_distance(x: Floats, y: Floats, start: Floats, end: Floats) -> Floats:
    """Return the distances from points to a line segment. `x` and `y` broadcast, so a row and a column give a grid."""
    dx, dy, (ux, uy) = x - start[0], y - start[1], end - start
    along = ((dx * ux + dy * uy) / max(ux**2 + uy**2, 1e-9)).clip(0, 1)
    return np.asarray(np.sqrt((dx - along * ux) ** 2 + (dy - along * uy) ** 2))
