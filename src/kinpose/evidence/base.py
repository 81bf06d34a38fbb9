"""What every source of evidence gives. The later stages know a photo only through these types."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from kinpose.given import Given, Pins
from kinpose.grid import Floats, Grid, inside


@dataclass(frozen=True)
class Puppet:
    """A whole pose that the source made itself."""

    xy: Floats  # (19, 2), NaN for a joint that it does not place.
    regret: float  # How much less likely than the candidate's best, as a log.
    own: Floats  # As the candidate's, if this is its pose.


@dataclass(frozen=True)
class Candidate:
    """Somebody who may be in the photo. All maps lie on `grid`, and all but `colours` hold chances."""

    box: Floats
    anchor: Floats | None  # The face that the source was told of.
    detection: float  # That somebody is there, from the whole photo.
    quality: float  # The OKS to expect of the best pose.
    grid: Grid
    joints: Floats  # (19, rows, columns): where each joint is, hidden ones too. Each map sums to 1.
    shown: Floats  # (19, rows, columns): that the joint is seen, if it is there.
    placed: Floats  # (19,): that the joint has a position, or else its maps mean nothing. 0 if the source lacks it.
    own: Floats  # (rows, columns): that the cell shows this person.
    front: Floats  # (rows, columns): that another person in the cell stands in front of this one.
    parts: Floats  # (7, rows, columns): the kind of part in the cell, whoever's it is.
    colours: NDArray[np.uint8]  # (rows, columns, 3): the photo itself.
    puppets: Sequence[Puppet] = ()
    id: int | None = None  # Of somebody whom the user vouches for. No method drops them.
    pins: Pins | None = None


def claims(candidates: Sequence[Candidate], xy: Floats) -> Floats:
    """The strongest claim that any of these people has on each point."""
    owned = [c.grid.read(c.own, xy) * inside(xy, c.grid.box) for c in candidates]
    return np.asarray(np.max([np.zeros(xy.shape[:-1]), *owned], axis=0))


@dataclass(frozen=True)
class Gift:
    """A region that the user gives to somebody, or to the background."""

    to: int | None
    outline: Floats  # (corners, 2)
    with_background: bool  # Otherwise only people's pixels change hands.


@dataclass(frozen=True)
class Evidence:
    pixels: Grid  # Those of `photo`.
    grid: Grid
    parts: Floats  # (7, rows, columns) on `grid`, which is bounded however large the photo is.
    candidates: list[Candidate]
    photo: Image.Image
    # Another opinion of whoever is in a box with their face at an anchor, from a source that has one.
    second_look: Callable[[Floats, Floats | None], Candidate] | None = None
    most_looks: int = sys.maxsize
    gifts: Sequence[Gift] = ()
    # The user's word: ids, the front one first. A later pair outranks an earlier.
    orders: Sequence[tuple[int, int]] = ()


class EvidenceSource(Protocol):
    name: str
    sha256: str
    settings: dict[str, str]  # Whatever else its evidence depends on.

    def gather(self, photo: Image.Image, given: Sequence[Given] | None = None) -> Evidence:
        """Of exactly the people given or, if None, of whoever the source finds."""
