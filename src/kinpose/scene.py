"""The result for one photo: `Scene`, `Person`, `Joint` and `Stick`."""

import io
import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import compress
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, SupportsIndex, TypeAlias, cast, overload

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from kinpose.core.arguments import PartsLike, parse_id, parse_parts, parse_path, several
from kinpose.core.skeleton import JOINTS, Keypoint
from kinpose.corrections import Correction
from kinpose.errors import KinposeError, PhotoError, ResultError, UnknownPersonError

State: TypeAlias = Literal["visible", "hidden", "outside", "unknown"]
Occluder: TypeAlias = int | Literal["self", "object"] | None
Point: TypeAlias = tuple[float, float]

_PREVIEW_SIZE = (1280, 1280)


@dataclass(frozen=True)
class Joint:
    """A keypoint. `score` is the confidence in its position, and `visibility` the probability that it is seen."""

    x: float
    y: float
    score: float
    visibility: float
    state: State
    hidden_by: Occluder = None


@dataclass(frozen=True)
class Stick:
    """The head, the torso or a limb, as a line between joints."""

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
    extra_keypoints: Mapping[str, Keypoint] = field(default_factory=dict, repr=False)  # Given hands, face and feet.


@dataclass(frozen=True)
class ImageInfo:
    """The upright photo, or a frame of a video. `path` is None where it came from memory."""

    path: Path | None
    sha256: str
    width: int
    height: int
    id: int | None = None  # In the COCO file that gave the people.
    frame: int | None = None  # In its clip, from 1.
    time: float | None = None  # Since the clip's first frame, in seconds.


@dataclass(frozen=True)
class MadeBy:
    """All that a result depends on, but for the photo."""

    kinpose: str
    method: str
    evidence: str
    model_sha256: str
    settings: Mapping[str, Any]


People: TypeAlias = Person | int | Iterable[Person | int] | None


@dataclass(frozen=True, eq=False)
class Scene:
    """Everybody in a photo, from front to back, with a person id and a `Part` for each pixel.

    `edited` says that a user changed it. If `corrections` did that, `uncorrected` is the scene that they refer to.
    It is `provisional` while they are applied but the model has not yet let the pixels follow.
    """

    people: tuple[Person, ...]
    person_image: NDArray[np.uint16] = field(repr=False)
    part_image: NDArray[np.uint8] = field(repr=False)
    image: ImageInfo
    made_by: MadeBy = field(repr=False)
    photo: Image.Image | None = field(default=None, repr=False)
    reviewed: bool = False
    edited: bool = False
    corrections: tuple[Correction, ...] = field(default=(), repr=False)
    uncorrected: "Scene | None" = field(default=None, repr=False)
    provisional: bool = field(default=False, repr=False)

    def __post_init__(self) -> None:
        expected = (self.image.height, self.image.width)
        if not self.person_image.shape == self.part_image.shape == expected:
            raise ValueError(
                f"expected label images of shape {expected}, got {self.person_image.shape} and {self.part_image.shape}"
            )
        object.__setattr__(self, "people", tuple(self.people))

    def __len__(self) -> int:
        return len(self.people)

    def __iter__(self) -> Iterator[Person]:
        return iter(self.people)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Person: ...

    @overload
    def __getitem__(self, index: slice | Iterable[Any]) -> "Scene": ...

    def __getitem__(self, index: Any) -> "Person | Scene | tuple[Person, ...]":
        """Return the person at an index, where 0 is the frontmost, or a scene of those that `filter` would keep.

        A slice, a boolean for each person, a list of indices or a list of people gives a scene. It is always in depth
        order, so a slice that steps backwards gives only the people, as a tuple.
        """
        if isinstance(index, slice):
            return self.people[index] if (index.step or 1) < 0 else self._only(self.people[index])
        if isinstance(index, Integral):
            if not -len(self) <= int(index) < len(self):
                raise IndexError(f"there is nobody at index {index} of a scene of {len(self)}")
            return self.people[int(index)]
        items = several(index) if isinstance(index, Iterable) else [None]
        if all(isinstance(item, Person) for item in items):
            return self._only(self._who(items))
        if all(isinstance(item, bool | np.bool_) for item in items):
            if len(items) != len(self):
                raise KinposeError(f"expected a boolean for each of {len(self)} people, got {len(items)}")
            return self._only(compress(self, items))
        if all(isinstance(item, Integral) for item in items):
            return self._only(self[cast(int, item)] for item in items)
        raise KinposeError(f"expected an index, a slice, or a list of indices, booleans or people, got {index!r:.60}")

    def filter(self, keep: Callable[[Person], object]) -> "Scene":
        """Return a scene of the people for whom `keep` is true, with their ids and in their order.

        The others' pixels become background, and a joint that one of them hid is hidden by an `object`.
        """
        if not callable(keep):
            raise KinposeError(f"expected a function that takes a person, got {keep!r:.60}")
        return self._only(person for person in self if keep(person))

    def _only(self, people: Iterable[Person]) -> "Scene":
        if not (dropped := set(self.front_to_back) - {person.id for person in people}):
            return self
        kept = ~np.isin(self.person_image, list(dropped))
        return replace(
            self,
            people=tuple(_without(person, dropped) for person in self if person.id not in dropped),
            person_image=self.person_image * kept,
            part_image=self.part_image * kept,
            edited=True,
            corrections=(),  # They no longer lead to this scene.
            uncorrected=None,
        )

    @property
    def front_to_back(self) -> list[int]:
        """The people's ids, the frontmost first."""
        return [person.id for person in self]

    # Arrays have a row for each person, from front to back, and joints in the order of `JOINTS`.

    @property
    def ids(self) -> NDArray[np.int64]:
        """The people's ids, of shape (people,)."""
        return np.array(self.front_to_back, np.int64)

    @property
    def scores(self) -> NDArray[np.float64]:
        """The people's scores, of shape (people,)."""
        return np.array([person.score for person in self], np.float64)

    @property
    def boxes(self) -> NDArray[np.int64]:
        """The people's boxes as x0, y0, x1, y1, of shape (people, 4)."""
        return np.array([person.box for person in self], np.int64).reshape(-1, 4)

    @property
    def joints(self) -> NDArray[np.float64]:
        """Each joint's x and y, of shape (people, 19, 2). See `joint_states` for which are only guesses."""
        return np.stack([self._joint_field("x", float), self._joint_field("y", float)], axis=-1)

    @property
    def joint_scores(self) -> NDArray[np.float64]:
        """The confidence in each joint's position, of shape (people, 19)."""
        return self._joint_field("score", float)

    @property
    def joint_visibility(self) -> NDArray[np.float64]:
        """The probability that each joint is seen, of shape (people, 19)."""
        return self._joint_field("visibility", float)

    @property
    def joint_states(self) -> NDArray[np.str_]:
        """Each joint's state, such as `"hidden"`, of shape (people, 19)."""
        return self._joint_field("state", str)

    def _joint_field(self, name: str, dtype: type) -> NDArray[Any]:
        values = [getattr(person.joints[joint], name) for person in self for joint in JOINTS]
        return np.array(values, dtype).reshape(-1, len(JOINTS))

    def person(self, id: Person | int) -> Person:
        """Return the person with this id. Raises `UnknownPersonError`, which is a `KeyError`."""
        return self.people[self.place(id) - 1]

    def place(self, person: Person | int) -> int:
        """Return the rank in the depth order of a person, or of the one with this id: 1 is the frontmost."""
        if (id := parse_id(person)) not in (ids := self.front_to_back):
            raise UnknownPersonError(f"nobody has the id {id}; the ids are {sorted(ids)}")
        return ids.index(id) + 1

    def mask(self, person: People = None, parts: PartsLike = ()) -> NDArray[np.bool_]:
        """Return the (height, width) mask of one person, several or everybody: whole, or just these `parts`.

        A person may be given by their id, and a part by its name. Raises `KinposeError` for any that is unknown.
        """
        own, parts = np.isin(self.person_image, [each.id for each in self._who(person)]), parse_parts(parts)
        return own & np.isin(self.part_image, parts) if parts else own

    def _who(self, people: object) -> list[Person]:
        return list(self) if people is None else [self.person(parse_id(each)) for each in several(people)]

    def as_reviewed(self, reviewed: bool = True) -> "Scene":
        """Return the scene marked as reviewed, or with the mark taken off. `save` keeps the mark."""
        return replace(self, reviewed=bool(reviewed))

    def corrected(self, solved: "Scene", corrections: Iterable[Correction]) -> "Scene":
        """Return `solved`, which these corrections made of this scene, with the history that `save` keeps."""
        uncorrected = self.as_reviewed(False) if self.uncorrected is None else self.uncorrected
        corrections = (*self.corrections, *corrections)
        return replace(solved, reviewed=self.reviewed, edited=True, corrections=corrections, uncorrected=uncorrected)

    def same_as(self, other: "Scene") -> bool:
        """Return whether two scenes have the same people and pixels, wherever they came from."""
        return (
            self.people == other.people
            and np.array_equal(self.person_image, other.person_image)
            and np.array_equal(self.part_image, other.part_image)
        )

    # Drawing and formats build on this module, so they are imported when first asked for.

    def open_photo(self) -> Image.Image:
        """Return the upright photo, from memory or from its file. Raises `PhotoError` if that is gone or changed.

        If the photo's folder was renamed, or moved one level, it is found there by its content.
        """
        from kinpose.io.relocation import open_photo

        return open_photo(self.image) if self.photo is None else self.photo

    def cutout(self, person: People = None, parts: PartsLike = ()) -> Image.Image:
        """Return the whole photo as RGBA, clear but for the pixels that `mask` gives, with soft edges."""
        from kinpose.draw.cutouts import cut_out

        people, parts = self._who(person), parse_parts(parts)
        whole = Image.new("RGBA", (self.image.width, self.image.height))
        if people and (layer := cut_out(self, self.open_photo(), people, parts)):
            whole.paste(*layer)
        return whole

    def to_dict(self) -> dict[str, Any]:
        """Return the content of the result's JSON as plain dictionaries and lists, with the photo's full path."""
        from kinpose.io.results import to_document

        document: dict[str, Any] = json.loads(json.dumps(to_document(self, None)))
        document["image"]["path"] = self.image.path and str(self.image.path)
        return document

    def to_supervision(self, *, masks: bool = True) -> tuple[Any, Any]:
        """Return `supervision`'s `Detections` and `KeyPoints`. `masks` take a full-size array for each person."""
        from kinpose.io.supervision import to_supervision

        return to_supervision(self, masks)

    def draw(self, *, photo: bool = True) -> Image.Image:
        """Return the overlay. Its ground is plain if `photo` is false, or if the photo's file is gone or changed."""
        from kinpose.draw.overlay import draw_overlay

        try:
            ground = self.open_photo() if photo else None
        except PhotoError:
            ground = None
        return draw_overlay(self, ground)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write NAME.json, NAME.people.png and NAME.parts.png, given NAME or NAME.json. Returns the JSON's path.

        In a folder, NAME is the photo's. A scene that a user changed or marked is also kept as NAME.review.zip, which
        no run replaces. Raises `ResultError` rather than overwrite another photo's result or another program's file.
        """
        from kinpose.io.results import FRAMES, frame_result, result_file
        from kinpose.io.store import StoredResult

        if (target := parse_path(path)).is_dir() or str(path).endswith(("/", os.sep)):
            if self.image.path is None:
                raise ResultError(f"{path} is a folder, and a photo from memory has no name: give the result one")
            target /= f"{self.image.path.name}.json"
            target = frame_result(result_file(target, FRAMES), self.image.frame) if self.image.frame else target
        (stored := StoredResult(target)).save(self)
        return stored.path

    @staticmethod
    def load(path: str | os.PathLike[str], *, corrected: bool = True) -> "Scene":
        """Read what `save` or `kinpose run` wrote, with its saved corrections if `corrected`. Raises `ResultError`."""
        from kinpose.io.store import StoredResult

        return StoredResult(parse_path(path)).load(corrected=corrected)

    def _repr_jpeg_(self) -> bytes:
        """Return the overlay, for notebooks to show."""
        picture, file = self.draw(), io.BytesIO()
        picture.thumbnail(_PREVIEW_SIZE)
        picture.save(file, "JPEG", quality=90)
        return file.getvalue()


def _without(person: Person, dropped: Collection[int]) -> Person:
    """Return a person with no reference to those who are dropped."""
    joints = {
        name: replace(joint, hidden_by="object") if joint.hidden_by in dropped else joint
        for name, joint in person.joints.items()
    }
    return replace(person, behind=tuple(id for id in person.behind if id not in dropped), joints=joints)
