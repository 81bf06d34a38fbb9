"""What is remembered of each person, and which of a new frame's poses is theirs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from kinpose.core.geometry import Floats, Window, box_iou, inside
from kinpose.core.skeleton import KIND_OF_PART
from kinpose.core.window import BodyWindow

LEVELS = 5  # Of each channel, in a colour histogram.
MAX_SAMPLES = 4000  # Of a person's box.
FULL_REGION = 60  # The samples from which a region's histogram counts in full.
_REGION_OF_PART = np.array([0, 0, 1, 1, 1, 2, 2])[KIND_OF_PART]  # The head, the upper body and the legs.

# Times are in seconds, and distances in sides of a person's upper-body window.
MOTION_MEMORY, LOOK_MEMORY = 0.5, 1.5
PLACE_SIGMA = 0.35  # The error of a predicted place,
DRIFT, FIRST_DRIFT = 1.0, 2.5  # and its growth in a second: with a velocity, and before there is one.
SIZE_SIGMA = 0.3  # Of the log of a size.
LOOK_WEIGHT, USUAL_LOOK = 20.0, 0.25  # The cost of a unit of `look_distance`, and the distance that is free.
NEWCOMER_COST = 7.0  # A pose that costs every track more is somebody new.
OVERLAP_GAIN = 5.0  # For boxes that coincide. It steadies the match of somebody whose head is not seen.
LOST_COST, RETURN_COST = 1.5, 3.0  # For coming back: from hiding, and more from beyond the picture's edge.
BEHIND_DISTANCE = 1.0  # How far from the person who hid them somebody may come out at no cost.


@dataclass(frozen=True)
class Sighting:
    """One person in one frame."""

    window: BodyWindow
    box: Floats  # Of their pixels.
    look: Floats  # (3, bins): counts of colours, for each region of the body.

    @classmethod
    def of(
        cls,
        window: BodyWindow,
        box: Window,
        own: NDArray[np.bool_],
        parts: NDArray[np.uint8],
        colours: NDArray[np.uint8],
    ) -> Self:
        """Read the look from the person's `own` pixels, which are a mask of `box`. Nobody else's colours get in."""
        every = np.s_[:: (stride := int(np.sqrt(own.size / MAX_SAMPLES)) + 1), ::stride]
        levels = colours[box][every][own[every]].T.astype(int) * LEVELS // 256
        regions = _REGION_OF_PART[parts[box][every][own[every]]]
        bins = np.ravel_multi_index((regions, *levels), (3, *[LEVELS] * 3))
        corners = np.array([box[1].start, box[0].start, box[1].stop, box[0].stop], float)
        return cls(window, corners, np.bincount(bins, minlength=3 * LEVELS**3).reshape(3, -1) * 1.0)


@dataclass(frozen=True)
class Track:
    """Somebody's place, motion and look as of `time`, when they were last seen."""

    time: float
    window: BodyWindow
    box: Floats
    look: Floats
    velocity: Floats | None = None  # In pixels a second.
    hidden_by: int | None = None  # The id of whoever stood where they vanished.

    def shift(self, time: float) -> Floats:
        """Return how far they should have moved by `time`."""
        return np.zeros(2) if self.velocity is None else self.velocity * (time - self.time)

    def seen(self, sighting: Sighting, time: float) -> "Track":
        """Return the track after a new sighting."""
        gap = max(time - self.time, 1e-3)
        velocity, fresh = (sighting.window.centre - self.window.centre) / gap, -np.expm1(-gap / MOTION_MEMORY)
        if self.velocity is not None:
            velocity = self.velocity + fresh * (velocity - self.velocity)
        side = self.window.side * (sighting.window.side / self.window.side) ** fresh
        look = self.look + min(gap, MOTION_MEMORY) / LOOK_MEMORY * (sighting.look - self.look)
        return Track(time, replace(sighting.window, side=side), sighting.box, look, velocity)

    def cost(self, sighting: Sighting, time: float, hider: "Track | None") -> float:
        """Return how unlikely it is that a sighting is of this person, as a negative log."""
        side, centre = self.window.side, sighting.window.centre
        distance = np.hypot(*(centre - self.window.centre - self.shift(time))) / side
        if hider:  # They may have stopped behind that person, or walked along with them.
            beside = np.hypot(*(centre - hider.window.centre)) / max(side, hider.window.side)
            distance = min(distance, max(beside - BEHIND_DISTANCE, 0) + BEHIND_DISTANCE)
        sigma = PLACE_SIGMA + (FIRST_DRIFT if self.velocity is None else DRIFT) * (time - self.time)
        errors = np.array([distance / sigma, np.log(sighting.window.side / side) / SIZE_SIGMA])
        place = 2.5 * np.log1p(errors**2 / 4).sum() + 2 * np.log(sigma / PLACE_SIGMA)  # Student's heavy tails.
        place -= OVERLAP_GAIN * box_iou(self.box + np.tile(self.shift(time), 2), sighting.box) * PLACE_SIGMA / sigma
        return float(place + LOOK_WEIGHT * (look_distance(self.look, sighting.look) - USUAL_LOOK))


def look_distance(first: Floats, second: Floats) -> float:
    """Return one less the Bhattacharyya coefficient, as a mean over the regions that both looks show."""
    counts = first.sum(axis=1), second.sum(axis=1)
    weights = (np.minimum(*counts) / FULL_REGION).clip(max=1)
    alike = np.sqrt(first * second).sum(axis=1) / np.sqrt(counts[0] * counts[1]).clip(1e-9)
    return float(np.average([*(1 - alike), USUAL_LOOK], weights=[*weights, 0.2]))


def associate(
    tracks: Mapping[int, Track], sightings: Sequence[Sighting], time: float, picture: Floats
) -> list[int | None]:
    """Return the id of each sighting's track, or None for a newcomer, by Hungarian matching. `picture` is its box."""
    latest, gains = max((track.time for track in tracks.values()), default=0), np.zeros((len(sightings), len(tracks)))
    for column, track in enumerate(tracks.values()):
        has_left = not inside(track.window.centre + track.shift(time), picture)
        costs = np.array([track.cost(sighting, time, tracks.get(track.hidden_by or 0)) for sighting in sightings])
        gains[:, column] = (NEWCOMER_COST - costs - (LOST_COST + RETURN_COST * has_left) * (track.time < latest)).clip(
            0
        )
    found: list[int | None] = [None] * len(sightings)
    for row, column in zip(*linear_sum_assignment(gains, maximize=True), strict=True):
        found[row] = list(tracks)[column] if gains[row, column] else None
    return found
