"""NAME.review.zip: a user's corrections, the result that they refer to, and the scene that they gave.

It is one file, so that saving is atomic, and it holds all that it needs, so that no later run can spoil it.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile
from zlib import error as ZlibError

from kinpose.corrections import Correction, from_entry, to_entry
from kinpose.errors import CorrectionError, ResultError
from kinpose.files import replacing
from kinpose.formats.native import Reader, Summary, encoded, read_scene, read_summary, result_file
from kinpose.scene import Scene

VERSION = 1
REVIEW = ".review.zip"
_LIST, _BEFORE, _AFTER = "corrections.json", "uncorrected", "corrected"


@dataclass(frozen=True)
class Review:
    uncorrected: Scene
    corrections: tuple[Correction, ...]
    scene: Scene  # It carries the mark `reviewed`.


def write_review(review: Review, path: Path) -> None:
    """One with no correction and no mark says nothing, and is removed."""
    target = result_file(path, REVIEW)
    if not review.corrections and not review.scene.reviewed:
        target.unlink(missing_ok=True)
        return
    listed = {"version": VERSION, "made_by": "user", "reviewed": review.scene.reviewed}
    with replacing(target) as file, ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_LIST, json.dumps(listed | {"corrections": list(map(to_entry, review.corrections))}))
        for name, scene in ((_BEFORE, review.uncorrected), (_AFTER, review.scene)):
            for suffix, content in encoded(scene, path.parent).items():
                archive.writestr(name + suffix, content)


def read_review(path: Path) -> Review | None:
    if not result_file(path, REVIEW).exists():
        return None
    with _opened(path) as (archive, listed):
        before, after = (read_scene(path, _member(archive, name)) for name in (_BEFORE, _AFTER))
        return Review(
            before, tuple(map(from_entry, listed["corrections"])), replace(after, reviewed=listed["reviewed"])
        )


def read_review_summary(path: Path) -> tuple[Summary, bool] | None:
    """The corrected people, and whether the photo is marked as reviewed."""
    if not result_file(path, REVIEW).exists():
        return None
    with _opened(path) as (archive, listed):
        return read_summary(path, _member(archive, _AFTER)), listed["reviewed"]


def _member(archive: ZipFile, name: str) -> Reader:
    return lambda suffix: archive.read(name + suffix)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[ZipFile, dict[str, Any]]]:
    target = result_file(path, REVIEW)
    try:
        with ZipFile(target) as archive:
            if (listed := json.loads(archive.read(_LIST)))["version"] > VERSION:
                raise ResultError(f"{target} is in format version {listed['version']}, which needs a newer kinpose")
            yield archive, listed
    except (OSError, BadZipFile, ZlibError, CorrectionError, KeyError, TypeError, ValueError) as error:
        raise ResultError(f"{target} is damaged: {error}") from error
