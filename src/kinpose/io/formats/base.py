"""What every format's writer takes, and the helpers that they share."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from kinpose._utils.files import fit_name
from kinpose._utils.names import fold_name
from kinpose.core.geometry import Floats
from kinpose.core.skeleton import COCO_JOINTS, Flag, Part
from kinpose.errors import KinposeError
from kinpose.scene import Person, Scene

MAX_SIDE = 16_384
FLAG_OF_STATE = {"visible": Flag.VISIBLE, "hidden": Flag.HIDDEN, "outside": Flag.ABSENT, "unknown": Flag.ABSENT}


@dataclass(frozen=True)
class ExportOptions:
    """Whom to export, and how. `places` count from 1 at the front. With neither those nor `ids`, everybody is.

    `min_score` and `min_size` then leave some of them out.
    """

    places: Collection[int] = ()
    ids: Collection[int] = ()
    parts: Collection[Part] = ()  # Of cut-outs and depth images.
    reviewed: bool = False  # Only the photos that are marked so.
    size: tuple[int, int] | None = None  # Of ControlNet's images. The photo is fitted into it.
    hidden: bool = True  # Keep hidden joints in OpenPose's formats.
    each: bool = False  # A skeleton image for each person.
    thick: bool = False  # The limbs that xinsir's ControlNet expects.
    min_score: float = 0
    min_size: int = 0  # Of the longer side of a person's box, in pixels.

    def __post_init__(self) -> None:
        if self.size and not all(0 < side <= MAX_SIDE for side in self.size):
            raise KinposeError(f"each side of a size is from 1 to {MAX_SIDE:,} pixels, got {self.size}")
        if any(number < 1 for number in (*self.places, *self.ids)):
            raise KinposeError("places and ids count from 1")
        if not (isinstance(self.min_score, Real) and 0 <= self.min_score <= 1):
            raise KinposeError(f"a score is from 0 to 1, got {self.min_score!r:.60}")

    @property
    def chooses(self) -> bool:
        """Whether any option picks among the people."""
        return bool(self.places or self.ids or self.min_score or self.min_size)

    def chosen(self, scene: Scene) -> list[Person]:
        """Return the people to export, from front to back."""
        everybody = not self.places and not self.ids
        named = (p for place, p in enumerate(scene, 1) if everybody or place in self.places or p.id in self.ids)
        return [
            p for p in named if p.score >= self.min_score and np.subtract(p.box[2:], p.box[:2]).max() >= self.min_size
        ]


@dataclass(frozen=True)
class ExportItem:
    """One photo to export."""

    name: PurePosixPath  # The photo's, below the folder that was run. A frame's is CLIP/NUMBER.jpg.
    scene: Scene
    people: list[Person]  # The chosen, from front to back.

    @property
    def clip(self) -> PurePosixPath | None:
        """The name of the video, for one of its frames."""
        return self.name.parent if self.scene.image.frame else None

    @cached_property
    def photo(self) -> Image.Image:
        """The photo, which is read once for all formats. None may change it."""
        return self.scene.open_photo()

    def track_of(self, person: Person) -> dict[str, int]:
        """Return the key that names a person's track, which a photo lacks."""
        return {"track_id": person.id} if self.clip else {}


AddItem: TypeAlias = Callable[[ExportItem], None]
Writer: TypeAlias = Callable[[Path, ExportOptions], AbstractContextManager[AddItem]]  # It takes an empty folder.


def coco_keypoints(person: Person) -> Floats:
    """Return (17, 3) rows of x, y and COCO's flag. A joint that is no label is 0, 0, 0."""
    joints = [person.joints[name] for name in COCO_JOINTS]
    rows = np.array([(max(joint.x, 0), max(joint.y, 0), FLAG_OF_STATE[joint.state]) for joint in joints])
    return np.asarray(rows * (rows[:, 2:] > 0))


def extra_rows(person: Person, names: Sequence[str]) -> Floats:
    """Return a row of x, y and score for each named point of the hands, face or feet. One that is not there is 0s."""
    points = (person.extra_keypoints.get(name) for name in names)
    return np.array([(point.x, point.y, point.score) if point else (0, 0, 0) for point in points], float)


def output_path(folder: Path, name: PurePosixPath | str) -> Path:
    """Return `folder / name`, after creating the folders above it. A name that is too long is shortened."""
    (path := (folder / name).with_name(fit_name(PurePosixPath(name).name))).parent.mkdir(parents=True, exist_ok=True)
    return path


def save_jpeg(photo: Image.Image, path: Path) -> None:
    """Save a photo anew for a labelling or training tool, with no metadata."""
    photo.save(path, quality=95, subsampling=0, comment=b"")


def save_if_frame(item: ExportItem, folder: Path) -> None:
    """Save a video's frame as `images/NAME`, as no file holds it by itself."""
    if item.clip:
        save_jpeg(item.photo, output_path(folder / "images", item.name))


@contextmanager
def json_list_writer(write: Callable[[str], object]) -> Iterator[Callable[[Any], None]]:
    """Yield a function that appends to a JSON list. Entries are written as they come, so none stays in memory."""
    separator = "\n"

    def append(entry: Any) -> None:
        nonlocal separator
        write(separator + json.dumps(entry, separators=(",", ":")))
        separator = ",\n"

    write("[")
    yield append
    write("\n]")


class UniqueStems:
    """Names without their extension, for tools that pair files so. A later `a.png` beside `a.jpg` keeps its own."""

    def __init__(self) -> None:
        self._taken: set[int] = set()

    def of(self, name: PurePosixPath) -> PurePosixPath:
        """Return a stem that no earlier name got."""
        stem = name.with_suffix("")
        while (key := hash(fold_name(stem))) in self._taken:
            stem = name if len(stem.name) < len(name.name) else stem.with_name(stem.name + "_")
        self._taken.add(key)
        return stem
