"""What a user can say about a result. Each names people by their ids."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias, get_args

from kinpose.body import JOINTS
from kinpose.errors import CorrectionError
from kinpose.scene import Point

MOST_CORRECTIONS = 2000
MOST_CORNERS = 5000
FARTHEST = 1e6


@dataclass(frozen=True)
class MoveJoint:
    person: int
    joint: str
    x: float
    y: float

    def __post_init__(self) -> None:
        _check_choice("joint", self.joint, JOINTS)
        _check_point((self.x, self.y))


@dataclass(frozen=True)
class MarkJoint:
    person: int
    joint: str
    state: Literal["visible", "hidden", "unknown"]

    def __post_init__(self) -> None:
        _check_choice("joint", self.joint, JOINTS)
        _check_choice("state", self.state, ("visible", "hidden", "unknown"))


@dataclass(frozen=True)
class SwapSides:
    person: int
    limbs: Literal["all", "arms", "legs"] = "all"

    def __post_init__(self) -> None:
        _check_choice("limbs", self.limbs, ("all", "arms", "legs"))


@dataclass(frozen=True)
class PutInFront:
    person: int
    of: int

    def __post_init__(self) -> None:
        if self.person == self.of:
            raise CorrectionError(f"person {self.person} cannot be in front of themselves")


@dataclass(frozen=True)
class GiveRegion:
    """People's pixels within a polygon go to `person`, or to the background if that is None."""

    person: int | None
    outline: tuple[Point, ...]
    with_background: bool = False

    def __post_init__(self) -> None:
        if not 3 <= len(self.outline) <= MOST_CORNERS:
            raise CorrectionError(f"an outline has from 3 to {MOST_CORNERS:,} corners, got {len(self.outline):,}")
        object.__setattr__(self, "outline", tuple(map(_check_point, self.outline)))


@dataclass(frozen=True)
class RemovePerson:
    person: int


@dataclass(frozen=True)
class AddPerson:
    """At a point on their face, if it shows. They get the next id that nobody has had."""

    x: float
    y: float

    def __post_init__(self) -> None:
        _check_point((self.x, self.y))


Correction: TypeAlias = MoveJoint | MarkJoint | SwapSides | PutInFront | GiveRegion | RemovePerson | AddPerson
_KINDS = {kind.__name__: kind for kind in get_args(Correction)}


def to_entry(correction: Correction) -> dict[str, Any]:
    return {"kind": type(correction).__name__, **asdict(correction)}


def from_entry(entry: dict[str, Any]) -> Correction:
    _check_choice("kind", entry.get("kind"), tuple(_KINDS))
    try:
        correction: Correction = _KINDS[entry["kind"]](**{key: entry[key] for key in entry.keys() - {"kind"}})
    except (TypeError, ValueError) as error:
        raise CorrectionError(f"not a {entry['kind']}: {error}") from error
    return correction


def _check_choice(name: str, value: object, known: tuple[str, ...]) -> None:
    if value not in known:
        raise CorrectionError(f"unknown {name} {value!r}: choose from {', '.join(known)}")


def _check_point(point: Point) -> Point:
    x, y = point
    if not math.hypot(x, y) < FARTHEST:
        raise CorrectionError(f"{point} is no place in a photo")
    return float(x), float(y)
