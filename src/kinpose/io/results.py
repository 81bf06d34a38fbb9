"""kinpose's own format: NAME.json, NAME.people.png and NAME.parts.png."""

import io
import json
import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePath, PurePosixPath
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from kinpose._utils.files import MAX_NAME_BYTES, fit_name
from kinpose._utils.serialisation import from_plain, to_plain
from kinpose.core.skeleton import JOINTS, STICKS
from kinpose.corrections import Correction
from kinpose.draw.colours import PART_PALETTE
from kinpose.errors import ResultError
from kinpose.io.photo import own_size_limit
from kinpose.scene import ImageInfo, MadeBy, Person, Scene

VERSION = 1
JSON, PEOPLE, PARTS, OVERLAY = SUFFIXES = (".json", ".people.png", ".parts.png", ".overlay.jpg")
FRAMES, OVERLAY_VIDEO = ".frames", ".overlay.mp4"  # A video has a folder of results, and one overlay.
MARK = "kinpose"  # The comment in each of our images, so that no photo is taken for one.
JPEG_MAX_SIDE = 65500
MAX_STEM_BYTES = MAX_NAME_BYTES - max(map(len, SUFFIXES))
_JSON_START = re.compile(rb'{"version": \d+, ("edited": true, )?"image": {"path": ')

Files: TypeAlias = dict[str, bytes]  # A result's files by their suffixes.


class NewerFormatError(ResultError):
    """A file that a later release wrote. It is not damaged, so it is never redone."""


@dataclass(frozen=True)
class ResultSummary:
    """A result without its images."""

    people: tuple[Person, ...]
    image: ImageInfo
    made_by: MadeBy
    edited: bool = False
    reviewed: bool = False
    corrections: tuple[Correction, ...] = ()
    provisional: bool = False


@dataclass(frozen=True)
class _Document:
    """A result's JSON."""

    version: int
    image: ImageInfo
    made_by: MadeBy
    people: Sequence[Person]
    front_to_back: list[int]
    edited: bool = False


def result_file(path: Path, suffix: str) -> Path:
    """Return one file of the result that `path` names, with or without its `.json`."""
    return path.with_name(fit_name(path.name.removesuffix(JSON), MAX_STEM_BYTES) + suffix)


def clip_of(result: PurePath) -> PurePosixPath | None:
    """Return the name of the video, if a result's path or name is that of one of its frames."""
    folder = result.parent
    return PurePosixPath(folder.as_posix().removesuffix(FRAMES)) if folder.name.endswith(FRAMES) else None


def frame_result(folder: Path, number: int) -> Path:
    """Return the JSON file of one frame in a video's folder of results."""
    return folder / f"{number:06}{JSON}"


def encode_scene(scene: Scene, folder: Path) -> Files:
    """Return the contents of a scene's three files by their suffixes, as they would be saved in `folder`."""
    mark = PngInfo()
    mark.add_text("comment", MARK)
    parts = Image.fromarray(scene.part_image)
    parts.putpalette(PART_PALETTE)
    return {
        PEOPLE: encode_image(Image.fromarray(scene.person_image), "PNG", compress_level=3, pnginfo=mark),
        PARTS: encode_image(parts, "PNG", bits=8, compress_level=3, pnginfo=mark),
        JSON: _encode_document(to_document(scene, folder)),
    }


def to_document(scene: Scene, folder: Path | None) -> dict[str, Any]:
    """Return a scene's JSON object, with the photo's path relative to `folder`, or null if there is none."""
    image = replace(scene.image, path=folder and _relative(scene.image.path, folder))
    # Early, so that a file cut short still says so.
    fields: dict[str, Any] = {"edited": True} if scene.edited else {}
    fields |= to_plain({"image": image, "made_by": scene.made_by, "people": scene.people})
    if image.frame is None:
        del fields["image"]["frame"], fields["image"]["time"]
    for person in fields["people"]:
        if not person["extra_keypoints"]:
            del person["extra_keypoints"]
    return {"version": VERSION, **fields, "front_to_back": scene.front_to_back}


def encode_image(image: Image.Image, format: str, **options: Any) -> bytes:
    """Return an image's file content, with Pillow's options for the format."""
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def encode_overlay(overlay: Image.Image) -> Files:
    """Return an overlay's file by its suffix. The image is shrunk in place if JPEG cannot hold it."""
    overlay.thumbnail((JPEG_MAX_SIDE, JPEG_MAX_SIDE))
    return {OVERLAY: encode_image(overlay, "JPEG", quality=90, subsampling=0, comment=MARK)}


def with_photo(files: Files, image: ImageInfo, folder: Path) -> Files:
    """Return a result's files with the path and hash of `image`, as they would be saved in `folder`."""
    document = json.loads(files[JSON])
    document["image"] |= {"path": to_plain(_relative(image.path, folder)), "sha256": image.sha256}
    return files | {JSON: _encode_document(document)}


def _encode_document(document: dict[str, Any]) -> bytes:
    try:
        return json.dumps(document, allow_nan=False).encode() + b"\n"
    except ValueError as error:
        raise ResultError("the scene has a number that is not finite") from error


def is_result_file(path: Path) -> bool:
    """Return whether kinpose wrote this file as part of a result, though it may be damaged since.

    A file that cannot speak for itself is ours if it is empty, or if another file of that result is.
    """
    if not (suffix := next(filter(path.name.endswith, SUFFIXES), None)) or not path.is_file():
        return False
    if (ours := _is_marked(path)) is not None:
        return ours
    stem = path.with_name(path.name.removesuffix(suffix) + JSON)
    return not path.stat().st_size or any(_is_marked(result_file(stem, other)) for other in SUFFIXES)


def _is_marked(path: Path) -> bool | None:
    """Return whether a file says that it is ours, or None if it is missing or cannot be parsed."""
    with suppress(OSError, SyntaxError, ValueError, RecursionError):
        if path.name.endswith(JSON):
            if _JSON_START.match(content := path.read_bytes()):
                return True
            return isinstance(plain := json.loads(content), dict) and {"made_by", "people"} <= plain.keys()
        with own_size_limit():
            image = Image.open(path, formats=["JPEG", "PNG"])
        with image:
            return image.info.get("comment") in (MARK, MARK.encode())
    return None


def are_whole(files: Files, image: ImageInfo) -> bool:
    """Return whether a result has its three images, uncut and of the photo's size. It decodes no pixel."""
    with suppress(KeyError, OSError, SyntaxError, ValueError, IndexError):
        for suffix in (PEOPLE, PARTS):
            with own_size_limit():
                labels = Image.open(io.BytesIO(files[suffix]), formats=["PNG"])
            if labels.size != (image.width, image.height):
                return False
            labels.verify()
        return files[OVERLAY].startswith(b"\xff\xd8") and files[OVERLAY].endswith(b"\xff\xd9")
    return False


def check_version(plain: Any, known: int, path: Path) -> None:
    """Raise `NewerFormatError` if the JSON object from `path` has a later version than the one `known`."""
    if float(plain["version"]) > known:
        raise NewerFormatError(f"{path} is in format version {plain['version']}, which needs a newer kinpose")


def decode_scene(files: Files, path: Path) -> Scene:
    """Decode the files of the result that lies at `path`. Raises `ResultError`."""
    summary = decode_summary(files, path)
    owners, parts = (_labels(files, suffix, path) for suffix in (PEOPLE, PARTS))
    with _explained(path):
        images = owners.astype(np.uint16), parts.astype(np.uint8)
        return Scene(summary.people, *images, summary.image, summary.made_by, edited=summary.edited)


def decode_summary(files: Files, path: Path) -> ResultSummary:
    """Like `decode_scene`, without the label images."""
    if JSON not in files:
        raise ResultError(f"{result_file(path, JSON)}: No such file")
    with _explained(path):
        plain = json.loads(files[JSON])
        if "front_to_back" in plain:
            check_version(plain, VERSION, result_file(path, JSON))
        document = from_plain(plain, _Document)
        people = {person.id: _checked(person) for person in document.people}
        if sorted(people) != sorted(document.front_to_back):
            raise ValueError("`people` and `front_to_back` list different ids")
    if (document.image.frame is None) != (document.image.time is None):
        raise ResultError(f"{result_file(path, JSON)} is not a kinpose result: a frame has both a number and a time")
    photo = document.image.path and Path(os.path.normpath(path.parent.resolve() / document.image.path))
    in_order = tuple(people[id] for id in document.front_to_back)
    edited = document.edited or any(person.edited for person in in_order)
    return ResultSummary(in_order, replace(document.image, path=photo), document.made_by, edited)


def _checked(person: Person) -> Person:
    """Return a person with exactly our joints and sticks, in our order. Raises if one is missing or not finite."""
    joints, sticks = {name: person.joints[name] for name in JOINTS}, {name: person.sticks[name] for name in STICKS}
    total = person.score + sum(j.x + j.y + j.score + j.visibility for j in joints.values())
    if not math.isfinite(total + sum(s.visibility + sum(map(sum, s.ends)) for s in sticks.values())):
        raise ValueError(f"person {person.id} has a number that is not finite")
    return replace(person, joints=joints, sticks=sticks)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    path = result_file(path, JSON)
    try:
        yield
    except KeyError as error:
        raise ResultError(f"{path} is not a kinpose result: it has no {error}") from error
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ResultError(f"{path} is not a kinpose result: {error}") from error


def _relative(photo: Path | None, folder: Path) -> Path | None:
    if photo is None:
        return None
    photo, folder = photo.parent.resolve() / photo.name, folder.resolve()
    return Path(os.path.relpath(photo, folder)) if photo.drive == folder.drive else photo


def _labels(files: Files, suffix: str, path: Path) -> NDArray[Any]:
    try:
        with own_size_limit():
            image = Image.open(io.BytesIO(files[suffix]), formats=["PNG"])
        return np.asarray(image)
    except (KeyError, OSError, SyntaxError, ValueError) as error:
        raise ResultError(f"{result_file(path, suffix)} is missing or damaged") from error
