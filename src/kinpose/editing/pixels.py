"""Areas of a photo: outlines, discs and limbs, each as a mask in a window so that none is a full-size array."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kinpose.core.geometry import OUTWARDS, Floats, Window, bounds, segment_distance
from kinpose.core.skeleton import JOINTS
from kinpose.scene import Person, Point, Scene

SPOT_SHARE = 0.024  # Of a person's longer side: the radius of the smallest area that they are given.


@dataclass(frozen=True)
class Area:
    """Some pixels of a photo. `mask` has the shape of `window`, which may be empty."""

    window: Window
    mask: NDArray[np.bool_]

    @classmethod
    def of_box(cls, scene: Scene, box: Sequence[float] | Floats) -> Self:
        """Return the photo's pixels from x0, y0 up to but not including x1, y1."""
        x0, y0, x1, y1 = np.ceil(box).clip(0, [scene.image.width, scene.image.height] * 2).astype(int).tolist()
        return cls(np.s_[y0:y1, x0:x1], np.ones((y1 - y0, x1 - x0), bool))

    @classmethod
    def of_person(cls, scene: Scene, id: int) -> Self:
        """Return a person's pixels."""
        window = cls.of_box(scene, scene.person(id).box).window
        return cls(window, scene.person_image[window] == id)

    @classmethod
    def of_outline(cls, scene: Scene, outline: Sequence[Point]) -> Self:
        """Return the pixels whose centres lie within a polygon."""
        window = cls.of_box(scene, bounds([np.array(outline)])).window
        return cls(window, within_outline(window, outline))

    @classmethod
    def around(cls, scene: Scene, segments: Sequence[tuple[Point, Point]], radius: float) -> Self:
        """Return the pixels within `radius` of any line segment. One of no length gives a disc."""
        window = cls.of_box(scene, bounds([np.array(segments)]) + radius * OUTWARDS).window
        return cls(window, near_segments(window, segments, radius))

    def where(self, condition: NDArray[np.bool_]) -> Self:
        """Return the part in which a mask of the same window is true."""
        return type(self)(self.window, self.mask & condition)

    @property
    def box(self) -> Floats:
        """The window as x0, y0, x1, y1."""
        rows, columns = self.window
        return np.array([columns.start, rows.start, columns.stop, rows.stop], float)


def within_outline(window: Window, outline: Sequence[Point]) -> NDArray[np.bool_]:
    """Return which pixels of a window a polygon winds round. So a lasso that overshoots its start leaves no hole."""
    (rows, columns), (xs, ys) = window, coordinates(window)
    crossings = np.zeros((len(ys), len(xs) + 1), np.int16)
    for (x0, y0), (x1, y1) in zip(outline, [*outline[1:], outline[0]], strict=True):
        crossed = np.arange(*np.searchsorted(ys, sorted((y0, y1))))
        if len(crossed):
            at = np.ceil(x0 + (crossed + rows.start - y0) * (x1 - x0) / (y1 - y0)) - columns.start
            crossings[crossed, at.clip(0, len(xs)).astype(int)] += 1 if y1 > y0 else -1
    return np.asarray(crossings[:, :-1].cumsum(axis=1, dtype=np.int16) != 0)


def near_segments(window: Window, segments: Sequence[tuple[Point, Point]], radius: float) -> NDArray[np.bool_]:
    """Return which pixels of a window lie within `radius` of any line segment."""
    xs, ys = coordinates(window)
    near = np.zeros((len(ys), len(xs)), bool)
    for start, end in np.array(segments, np.float32):
        near |= segment_distance(xs, ys[:, None], start, end) <= radius
    return near


def coordinates(window: Window) -> tuple[Floats, Floats]:
    """Return the x of each column of a window, and the y of each row."""
    rows, columns = window
    return np.arange(columns.start, columns.stop, dtype=np.float32), np.arange(rows.start, rows.stop, dtype=np.float32)


def in_photo(scene: Scene, x: float, y: float) -> bool:
    """Return whether a point lies on one of the photo's pixels."""
    return -0.5 <= x < scene.image.width - 0.5 and -0.5 <= y < scene.image.height - 0.5


def size_of(person: Person) -> int:
    """Return the longer side of a person's box."""
    x0, y0, x1, y1 = person.box
    return max(x1 - x0, y1 - y0)


def spot_radius(person: Person) -> float:
    """Return the radius of the pixels that a joint gets when it is marked visible."""
    return max(SPOT_SHARE * size_of(person), 2)


def is_nudge(person: Person, joint: str, x: float, y: float) -> bool:
    """Return whether a place is so near to a joint that the same thing shows there."""
    return bool(np.hypot(x - person.joints[joint].x, y - person.joints[joint].y) < spot_radius(person))


def positions(person: Person) -> list[Point]:
    """Return the position of each of `JOINTS`."""
    return [(person.joints[name].x, person.joints[name].y) for name in JOINTS]
