"""The result for one photo: `Scene`, `Person`, `Joint` and `Stick`."""

import io
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

State: TypeAlias = Literal["visible", "hidden", "outside", "unknown"]
Occluder: TypeAlias = int | Literal["self", "object"] | None
Point: TypeAlias = tuple[float, float]

_PREVIEW_SIZE = (1280, 1280)


@dataclass(frozen=True)
class Joint:
    """`score` is trust in the position, and `visibility` the chance that the joint is seen."""

    x: float
    y: float
    score: float
    visibility: float
    state: State
    hidden_by: Occluder = None


@dataclass(frozen=True)
class Stick:
    ends: tuple[Point, Point]
    visibility: float
    state: State


@dataclass(frozen=True)
class Person:
    """`box` bounds the person's pixels as PIL's `crop` takes it. `behind` lists the touching people in front."""

    id: int
    score: float
    box: tuple[int, int, int, int]
    behind: tuple[int, ...]
    joints: Mapping[str, Joint] = field(repr=False)
    sticks: Mapping[str, Stick] = field(repr=False)
    edited: bool = False


@dataclass(frozen=True)
class ImageInfo:
    """The upright photo. `path` is None where it came from memory."""

    path: Path | None
    sha256: str
    width: int
    height: int


@dataclass(frozen=True)
class MadeBy:
    kinpose: str
    method: str
    evidence: str
    model_sha256: str
    settings: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Scene:
    """Everybody in a photo, from front to back, with a person id and a `Part` for each pixel."""

    people: tuple[Person, ...]
    person_image: NDArray[np.uint16] = field(repr=False)
    part_image: NDArray[np.uint8] = field(repr=False)
    image: ImageInfo
    made_by: MadeBy = field(repr=False)
    photo: Image.Image | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        expected = (self.image.height, self.image.width)
        if not self.person_image.shape == self.part_image.shape == expected:
            raise ValueError(
                f"expected label images of shape {expected}, got {self.person_image.shape} and {self.part_image.shape}"
            )

    def __len__(self) -> int:
        return len(self.people)

    def __iter__(self) -> Iterator[Person]:
        return iter(self.people)

    def __getitem__(self, place: int) -> Person:
        """The person at this place in the order: 0 is the frontmost."""
        return self.people[place]

    @property
    def front_to_back(self) -> list[int]:
        return [person.id for person in self]

    def person(self, id: int) -> Person:
        for person in self:
            if person.id == id:
                return person
        raise KeyError(f"nobody has the id {id}; the ids are {sorted(self.front_to_back)}")

    def mask(self, person: Person | int) -> NDArray[np.bool_]:
        """Which of the photo's pixels show this person, or the person with this id."""
        return np.equal(self.person_image, self.person(person.id if isinstance(person, Person) else person).id)

    # Drawing and formats build on this module, so they are imported when first asked for.

    def draw(self, *, photo: bool = True) -> Image.Image:
        """The overlay. It has a plain ground if `photo` is false, or if a loaded scene's photo is gone or changed."""
        from kinpose.draw.overlay import draw_overlay, photo_of

        return draw_overlay(self, photo_of(self) if photo else None)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write NAME.json, NAME.people.png and NAME.parts.png, given NAME or NAME.json. Returns the JSON's path."""
        from kinpose.formats.native import write_scene

        return write_scene(self, Path(path))

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Scene":
        """Read what `save` or `kinpose run` wrote."""
        from kinpose.formats.native import read_scene

        return read_scene(Path(path))

    def _repr_jpeg_(self) -> bytes:
        """Notebooks show a scene as its overlay."""
        picture, file = self.draw(), io.BytesIO()
        picture.thumbnail(_PREVIEW_SIZE)
        picture.save(file, "JPEG", quality=90)
        return file.getvalue()
