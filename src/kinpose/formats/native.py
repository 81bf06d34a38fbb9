"""kinpose's own format: NAME.json, NAME.people.png and NAME.parts.png."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from kinpose.body import JOINTS, STICKS
from kinpose.draw.colours import PART_PALETTE
from kinpose.errors import ResultError
from kinpose.files import replacing, write_text
from kinpose.photo import own_size_limit
from kinpose.scene import ImageInfo, Joint, MadeBy, Person, Scene, Stick

VERSION = 1
JSON, PEOPLE, PARTS, OVERLAY = SUFFIXES = (".json", ".people.png", ".parts.png", ".overlay.jpg")
MARK = "kinpose"  # The comment in each of our images, so that no photo is taken for one.
JPEG_MAX_SIDE = 65500


def result_file(path: Path, suffix: str) -> Path:
    """One file of the result that `path` names, with or without its `.json`."""
    return path.with_name(path.name.removesuffix(JSON) + suffix)


def write_scene(scene: Scene, path: Path) -> Path:
    """The JSON goes last, so where it exists its images are whole and belong to it."""
    target = result_file(path, JSON)
    check_replaceable(path)
    mark = PngInfo()
    mark.add_text("comment", MARK)
    parts = Image.fromarray(scene.part_image)
    parts.putpalette(PART_PALETTE)
    with replacing(result_file(path, PEOPLE)) as people_file, replacing(result_file(path, PARTS)) as parts_file:
        Image.fromarray(scene.person_image).save(people_file, "PNG", compress_level=3, pnginfo=mark)
        parts.save(parts_file, "PNG", bits=8, compress_level=3, pnginfo=mark)
        target.unlink(missing_ok=True)
    document = {
        "version": VERSION,
        "image": asdict(scene.image) | {"path": _relative(scene.image.path, target.parent)},
        "made_by": asdict(scene.made_by),
        "people": [asdict(person) for person in scene],
        "front_to_back": scene.front_to_back,
    }
    write_text(target, json.dumps(document, allow_nan=False) + "\n")
    return target


def write_overlay(overlay: Image.Image, path: Path) -> None:
    overlay.thumbnail((JPEG_MAX_SIDE, JPEG_MAX_SIDE))
    with replacing(result_file(path, OVERLAY)) as file:
        overlay.save(file, "JPEG", quality=90, subsampling=0, comment=MARK)


def check_replaceable(path: Path) -> None:
    """Raise if a file that kinpose did not write has the name of one of this result's."""
    for file in (result_file(path, suffix) for suffix in SUFFIXES):
        if file.exists() and not is_result_file(file):
            raise ResultError(f"the result would overwrite {file}, which is not part of a result that kinpose can read")


def is_result_file(path: Path) -> bool:
    with suppress(ResultError, OSError):
        if path.name.endswith(JSON):
            return bool(read_image_info(path))
        if path.name.endswith(SUFFIXES):
            with own_size_limit(), Image.open(path, formats=["JPEG", "PNG"]) as image:
                return image.info.get("comment") in (MARK, MARK.encode())
    return False


def read_scene(path: Path) -> Scene:
    with _document(path) as document:
        people = {entry["id"]: _person(entry) for entry in document["people"]}
        if sorted(people) != sorted(document["front_to_back"]):
            raise ValueError("`people` and `front_to_back` list different ids")
        return Scene(
            people=tuple(people[id] for id in document["front_to_back"]),
            person_image=_labels(result_file(path, PEOPLE)).astype(np.uint16),
            part_image=_labels(result_file(path, PARTS)).astype(np.uint8),
            image=_image_info(document, path),
            made_by=MadeBy(**document["made_by"]),
        )


def read_image_info(path: Path) -> ImageInfo:
    """Which photo a result is of, without reading its images."""
    with _document(path) as document:
        return _image_info(document, path)


@contextmanager
def _document(path: Path) -> Iterator[dict[str, Any]]:
    path = result_file(path, JSON)
    try:
        document = json.loads(path.read_bytes())
        if "front_to_back" in document and document["version"] > VERSION:
            raise ResultError(f"{path} is in format version {document['version']}, which needs a newer kinpose")
        yield document
    except OSError as error:
        raise ResultError(f"{path}: {error.strerror}") from error
    except KeyError as error:
        raise ResultError(f"{path} is not a kinpose result: it has no {error}") from error
    except (ValueError, TypeError) as error:
        raise ResultError(f"{path} is not a kinpose result: {error}") from error


def _relative(photo: Path | None, folder: Path) -> str | None:
    if photo is None:
        return None
    photo, folder = photo.parent.resolve() / photo.name, folder.resolve()
    return (Path(os.path.relpath(photo, folder)) if photo.drive == folder.drive else photo).as_posix()


def _image_info(document: dict[str, Any], path: Path) -> ImageInfo:
    image = document["image"]
    photo = None if image["path"] is None else Path(os.path.normpath(path.parent.resolve() / image["path"]))
    return ImageInfo(photo, image["sha256"], image["width"], image["height"])


def _person(entry: dict[str, Any]) -> Person:
    sticks = {name: entry["sticks"][name] for name in STICKS}
    return Person(
        id=entry["id"],
        score=entry["score"],
        box=tuple(entry["box"]),
        behind=tuple(entry["behind"]),
        joints={name: Joint(**entry["joints"][name]) for name in JOINTS},
        sticks={name: Stick(**stick | {"ends": tuple(map(tuple, stick["ends"]))}) for name, stick in sticks.items()},
        edited=entry["edited"],
    )


def _labels(path: Path) -> NDArray[Any]:
    try:
        with own_size_limit(), Image.open(path, formats=["PNG"]) as image:
            return np.asarray(image)
    except (OSError, SyntaxError) as error:
        raise ResultError(f"{path} is missing or damaged") from error
