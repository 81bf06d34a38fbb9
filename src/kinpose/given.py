"""Boxes and poses that the user brings, in place of our own search."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinpose.body import COCO_JOINTS, FACE, JOINTS, SHOULDERS, Flag
from kinpose.errors import KinposeError
from kinpose.grid import OUTWARDS, Floats

MOST_PEOPLE = 2000
LEAST_SCORE = 0.2  # A joint that its own tool trusts less is found anew.
FARTHEST = 1e6  # Of a coordinate.
MARGIN = 0.12  # From a pose's joints to the body's outline, as a share of their extent.


@dataclass(frozen=True)
class Pins:
    """What the user says of a person's 19 joints."""

    xy: Floats  # NaN where the position is ours to find.
    flags: Floats  # A `Flag` for each. UNLABELLED leaves the state to us, and ABSENT makes it unknown.
    trust: Floats

    @classmethod
    def none(cls) -> "Pins":
        return cls(
            np.full((len(JOINTS), 2), np.nan), np.full(len(JOINTS), float(Flag.UNLABELLED)), np.ones(len(JOINTS))
        )

    @property
    def fixed(self) -> NDArray[np.bool_]:
        return np.asarray(~np.isnan(self.xy[:, 0]))


@dataclass(frozen=True)
class Given:
    id: int
    box: Floats
    pins: Pins | None = None

    @property
    def anchor(self) -> Floats | None:
        """The face or else the shoulders, which tell the network whom the box is about."""
        for joints in (FACE, SHOULDERS):
            if self.pins and self.pins.fixed[joints].any():
                return np.asarray(np.nanmean(self.pins.xy[joints], axis=0))
        return None


def people_given(boxes: ArrayLike | None, poses: ArrayLike | None) -> list[Given] | None:
    """Ids count from 1 in the order given. None if the search is ours."""
    if poses is None:
        return None if boxes is None else [Given(id, box) for id, box in enumerate(_boxes(boxes), 1)]
    pins = _pins(poses)
    bounds = [_around(own, id) for id, own in enumerate(pins, 1)] if boxes is None else list(_boxes(boxes))
    if len(bounds) != len(pins):
        raise KinposeError(f"got {len(bounds)} boxes for {len(pins)} poses")
    return [Given(id, box, own) for id, (box, own) in enumerate(zip(bounds, pins, strict=True), 1)]


def digest(people: Sequence[Given]) -> str:
    arrays = (a for p in people for a in ((p.box, p.pins.xy, p.pins.flags) if p.pins else (p.box,)))
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def box_around(xy: Floats) -> Floats:
    return np.asarray(np.r_[np.nanmin(xy, axis=0), np.nanmax(xy, axis=0)] + MARGIN * _extent(xy) * OUTWARDS)


def _extent(xy: Floats) -> float:
    return float(max((np.nanmax(xy, axis=0) - np.nanmin(xy, axis=0)).max(), 40))


def _around(pins: Pins, id: int) -> Floats:
    if not pins.fixed.any():
        raise KinposeError(f"pose {id} has no joint, and no box to look in")
    return box_around(pins.xy)


def _numbers(values: ArrayLike, name: str) -> Floats:
    try:
        array = np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise KinposeError(f"`{name}` is not an array of numbers: {error}") from error
    if array.ndim and len(array) > MOST_PEOPLE:
        raise KinposeError(f"{len(array):,} {name} are above the limit of {MOST_PEOPLE:,} for a photo")
    if (np.abs(array) > FARTHEST).any():
        raise KinposeError(f"`{name}` has a number beyond {FARTHEST:,.0f}")
    return array


def _boxes(boxes: ArrayLike) -> Floats:
    if not (array := _numbers(boxes, "boxes")).size:
        return np.empty((0, 4))
    if array.ndim != 2 or array.shape[1] != 4:
        raise KinposeError(f"expected boxes of shape (people, 4), got {array.shape}")
    if (wrong := ~(array[:, 2:] > array[:, :2]).all(axis=1)).any():
        raise KinposeError(f"a box is x0, y0, x1, y1 with x0 < x1 and y0 < y1, but one is {array[wrong][0].tolist()}")
    if (array <= 1).all() and (array >= 0).all():
        raise KinposeError("the boxes all lie between 0 and 1: give them in pixels")
    return array - 0.5


def _pins(poses: ArrayLike) -> list[Pins]:
    if not (array := _numbers(poses, "poses")).size:
        return []
    if array.ndim != 3 or array.shape[1] not in (len(COCO_JOINTS), len(JOINTS)) or array.shape[2] not in (2, 3):
        raise KinposeError(f"expected poses of shape (people, 17 or 19, 2 or 3), got {array.shape}")
    xy, marks = array[..., :2], array[..., 2] if array.shape[2] == 3 else np.ones(array.shape[:2])
    known = (marks >= LEAST_SCORE) & np.isfinite(xy).all(axis=2) & xy.any(axis=2)
    if known.any() and (np.abs(xy[known]) <= 1).all():
        raise KinposeError("the joints all lie between 0 and 1: give them in pixels")
    # Many tools write 1 for every joint, so it means hidden only beside a 2.
    hidden = known & (marks == Flag.HIDDEN) & (marks == Flag.VISIBLE).any() & np.isin(marks, (0, 1, 2)).all()
    everybody = [Pins.none() for _ in array]
    for pins, places, given, unseen in zip(everybody, xy, known, hidden, strict=True):
        pins.xy[np.flatnonzero(given)], pins.flags[np.flatnonzero(unseen)] = places[given], Flag.HIDDEN
    return everybody
