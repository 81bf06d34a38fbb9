"""What every source of evidence gives. The later stages know a photo only through these types."""

from dataclasses import dataclass
from typing import Protocol

from PIL import Image

from kinpose.grid import Floats, Grid


@dataclass(frozen=True)
class Candidate:
    """Somebody who may be in the photo. All maps lie on `grid`, and every number is a chance."""

    box: Floats
    detection: float  # That somebody is there, from the whole photo.
    quality: float  # The OKS to expect of the best pose.
    grid: Grid
    joints: Floats  # (19, rows, columns): where each joint is, hidden ones too. Each map sums to 1.
    shown: Floats  # (19, rows, columns): that the joint is seen, if it is there.
    placed: Floats  # (19,): that the joint has a position at all. Where it has none, its maps mean nothing.
    own: Floats  # (rows, columns): that the cell shows this person.
    front: Floats  # (rows, columns): that another person in the cell stands in front of this one.
    parts: Floats  # (7, rows, columns): the kind of part in the cell, whoever's it is.


@dataclass(frozen=True)
class Evidence:
    pixels: Grid  # The photo itself.
    grid: Grid
    parts: Floats  # (7, rows, columns) on `grid`, which is bounded however large the photo is.
    candidates: list[Candidate]


class EvidenceSource(Protocol):
    name: str
    sha256: str

    def gather(self, photo: Image.Image) -> Evidence: ...
