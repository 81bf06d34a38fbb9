"""kinpose's own format: NAME.json, NAME.people.png and NAME.parts.png."""

import io
import json
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from kinpose.body import JOINTS, STICKS
from kinpose.draw.colours import PART_PALETTE
from kinpose.errors import ResultError
from kinpose.files import write_together
from kinpose.photo import own_size_limit
from kinpose.scene import ImageInfo, Joint, MadeBy, Person, Scene, State, Stick

VERSION = 1
JSON, PEOPLE, PARTS, OVERLAY = SUFFIXES = (".json", ".people.png", ".parts.png", ".overlay.jpg")
MARK = "kinpose"  # The comment in each of our images, so that no photo is taken for one.
JPEG_MAX_SIDE = 65500
_STATES = get_args(State)

Reader: TypeAlias = Callable[[str], bytes]


@dataclass(frozen=True)
class Summary:
    """A result without its images."""

    people: tuple[Person, ...]
    image: ImageInfo
    made_by: MadeBy


def result_file(path: Path, suffix: str) -> Path:
    """One file of the result that `path` names, with or without its `.json`."""
    return path.with_name(path.name.removesuffix(JSON) + suffix)


def write_scene(scene: Scene, path: Path, overlay: Image.Image | None = None) -> Path:
    """The JSON goes last, so where it exists its images are whole and belong to it."""
    check_replaceable(path)
    files = encoded(scene, path.parent)
    if overlay:
        overlay.thumbnail((JPEG_MAX_SIDE, JPEG_MAX_SIDE))
        files = {OVERLAY: image_bytes(overlay, "JPEG", quality=90, subsampling=0, comment=MARK)} | files
    write_together({result_file(path, suffix): content for suffix, content in files.items()})
    return result_file(path, JSON)


def encoded(scene: Scene, folder: Path) -> dict[str, bytes]:
    """A scene's three files by their suffixes, for this folder."""
    mark = PngInfo()
    mark.add_text("comment", MARK)
    parts = Image.fromarray(scene.part_image)
    parts.putpalette(PART_PALETTE)
    return {
        PEOPLE: image_bytes(Image.fromarray(scene.person_image), "PNG", compress_level=3, pnginfo=mark),
        PARTS: image_bytes(parts, "PNG", bits=8, compress_level=3, pnginfo=mark),
        JSON: json.dumps(document_of(scene, folder), allow_nan=False).encode() + b"\n",
    }


def document_of(scene: Scene, folder: Path | None) -> dict[str, Any]:
    """With no folder, the photo's path is left out."""
    return {
        "version": VERSION,
        "image": asdict(scene.image) | {"path": folder and _relative(scene.image.path, folder)},
        "made_by": asdict(scene.made_by),
        "people": [asdict(person) for person in scene],
        "front_to_back": scene.front_to_back,
    }


def image_bytes(image: Image.Image, format: str, **options: Any) -> bytes:
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def check_replaceable(path: Path) -> None:
    """Raise if a file that kinpose did not write has the name of one of this result's."""
    for file in (result_file(path, suffix) for suffix in SUFFIXES):
        if file.exists() and not is_result_file(file):
            raise ResultError(f"the result would overwrite {file}, which is not part of a result that kinpose can read")


def is_result_file(path: Path) -> bool:
    with suppress(ResultError, OSError):
        if path.name.endswith(JSON):
            return bool(read_summary(path))
        if path.name.endswith(SUFFIXES):
            with own_size_limit(), Image.open(path, formats=["JPEG", "PNG"]) as image:
                return image.info.get("comment") in (MARK, MARK.encode())
    return False


def read_scene(path: Path, read: Reader | None = None) -> Scene:
    """`read` gives a file's content by its suffix, where the files are not those that `path` names."""
    read = read or _beside(path)
    with _document(path, read) as document:
        summary = _summary(document, path)
        labels = [_labels(path, suffix, read) for suffix in (PEOPLE, PARTS)]
        return Scene(
            summary.people, labels[0].astype(np.uint16), labels[1].astype(np.uint8), summary.image, summary.made_by
        )


def read_summary(path: Path, read: Reader | None = None) -> Summary:
    with _document(path, read or _beside(path)) as document:
        return _summary(document, path)


def _summary(document: dict[str, Any], path: Path) -> Summary:
    people = {person.id: person for person in map(_person, document["people"])}
    if sorted(people) != sorted(document["front_to_back"]):
        raise ValueError("`people` and `front_to_back` list different ids")
    in_order = tuple(people[id] for id in document["front_to_back"])
    return Summary(in_order, _image_info(document, path), MadeBy(**document["made_by"]))


def _beside(path: Path) -> Reader:
    return lambda suffix: result_file(path, suffix).read_bytes()


@contextmanager
def _document(path: Path, read: Reader) -> Iterator[dict[str, Any]]:
    path = result_file(path, JSON)
    try:
        document = json.loads(read(JSON))
        if "front_to_back" in document and document["version"] > VERSION:
            raise ResultError(f"{path} is in format version {document['version']}, which needs a newer kinpose")
        yield document
    except OSError as error:
        raise ResultError(f"{path}: {error.strerror}") from error
    except KeyError as error:
        raise ResultError(f"{path} is not a kinpose result: it has no {error}") from error
    except (ValueError, TypeError, OverflowError) as error:
        raise ResultError(f"{path} is not a kinpose result: {error}") from error


def _relative(photo: Path | None, folder: Path) -> str | None:
    if photo is None:
        return None
    photo, folder = photo.parent.resolve() / photo.name, folder.resolve()
    return (Path(os.path.relpath(photo, folder)) if photo.drive == folder.drive else photo).as_posix()


def _image_info(document: dict[str, Any], path: Path) -> ImageInfo:
    image = document["image"]
    photo = None if image["path"] is None else Path(os.path.normpath(path.parent.resolve() / image["path"]))
    return ImageInfo(
        photo, image["sha256"], int(image["width"]), int(image["height"]), image["id"] and int(image["id"])
    )


def _person(entry: dict[str, Any]) -> Person:
    x0, y0, x1, y1 = map(int, entry["box"])
    return Person(
        id=int(entry["id"]),
        score=_number(entry["score"]),
        box=(x0, y0, x1, y1),
        behind=tuple(map(int, entry["behind"])),
        joints={name: _joint(entry["joints"][name]) for name in JOINTS},
        sticks={name: _stick(entry["sticks"][name]) for name in STICKS},
        edited=bool(entry["edited"]),
    )


def _joint(entry: dict[str, Any]) -> Joint:
    x, y, score, visibility = (_number(entry[name]) for name in ("x", "y", "score", "visibility"))
    if entry["state"] not in _STATES:
        raise ValueError(f"a joint has the state {entry['state']!r}")
    by = entry["hidden_by"]
    return Joint(x, y, score, visibility, entry["state"], by if by in (None, "self", "object") else int(by))


def _stick(entry: dict[str, Any]) -> Stick:
    near, far = ((_number(x), _number(y)) for x, y in entry["ends"])
    return Stick((near, far), _number(entry["visibility"]), entry["state"])


def _number(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError(f"it has the number {number}")
    return number


def _labels(path: Path, suffix: str, read: Reader) -> NDArray[Any]:
    try:
        with own_size_limit(), Image.open(io.BytesIO(read(suffix)), formats=["PNG"]) as image:
            return np.asarray(image)
    except (OSError, SyntaxError) as error:
        raise ResultError(f"{result_file(path, suffix)} is missing or damaged") from error
