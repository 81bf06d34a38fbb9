"""From scenes to other tools' files, one scene at a time."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

from kinpose.batch.finding import EXPORT_MARK, results_in
from kinpose.errors import KinposeError
from kinpose.files import draft_beside, sweep_drafts
from kinpose.formats import coco, cvat, label_studio, layers, openpose, tables, yolo
from kinpose.formats.base import Exporter, Item, Options
from kinpose.scene import Scene
from kinpose.settings import Format

EXPORTERS: dict[Format, Exporter] = {
    "coco": coco.write_coco,
    "coco-results": coco.write_coco_results,
    "cvat": cvat.write_cvat,
    "label-studio": label_studio.write_label_studio,
    "yolo": yolo.write_yolo,
    "openpose-18": partial(openpose.write_openpose, 18),
    "openpose-25": partial(openpose.write_openpose, 25),
    "csv": tables.write_csv,
    "controlnet": openpose.write_controlnet,
    "comfyui": openpose.write_comfyui,
    "cutouts": layers.write_cutouts,
    "layers": layers.write_layers,
    "depth": layers.write_depth,
}

Named: TypeAlias = tuple[PurePosixPath, Scene | Path]  # A photo's name, and its scene or that scene's file.


def export(
    scenes: str | os.PathLike[str] | Scene | Iterable[Scene],
    format: Format,
    out: str | os.PathLike[str],
    **options: Any,
) -> Path:
    """Write scenes, or a folder of results, into `out/FORMAT`, and return that folder.

    The options are `places`, `ids`, `parts`, `reviewed`, `size`, `hidden`, `each` and `thick`.
    """

    def fail(message: str) -> None:
        raise KinposeError(message)

    named = (
        saved_in(Path(scenes))
        if isinstance(scenes, str | os.PathLike)
        else _named([scenes] if isinstance(scenes, Scene) else scenes)
    )
    export_all(named, [format], Path(out), Options(**options), fail)
    return Path(out, format)


def saved_in(results: Path) -> Iterator[Named]:
    folder = results if results.is_dir() else results.parent
    if not (first := next(found := results_in(results) if results.is_dir() else iter([results]), None)):
        raise KinposeError(f"found no results in {results}")
    return ((name_of(result, folder), result) for result in chain([first], found))


def name_of(result: Path, folder: Path) -> PurePosixPath:
    return PurePosixPath(result.relative_to(folder).as_posix().removesuffix(".json"))


def export_all(
    named: Iterable[Named], formats: Iterable[Format], out: Path, options: Options, complain: Callable[[str], None]
) -> int:
    """Returns how many photos went in. One that a format cannot take is complained of, and the rest go on."""
    count = 0
    with ExitStack() as stack:
        adders = {}
        for format in dict.fromkeys(formats):
            if format not in EXPORTERS:
                raise KinposeError(f"unknown format {format!r}: choose from {', '.join(EXPORTERS)}")
            adders[format] = stack.enter_context(
                EXPORTERS[format](stack.enter_context(_replacing(out / format)), options)
            )
        for name, source in named:
            try:
                scene = source if isinstance(source, Scene) else Scene.load(source)
            except KinposeError as error:
                complain(str(error))
                continue
            if scene.reviewed or not options.reviewed:
                count += 1
                for format, add in adders.items():
                    try:
                        add(Item(name, scene, options.chosen(scene)))
                    except KinposeError as error:
                        complain(f"{name} is not in the {format} export: {error}")
    return count


def check_replaceable(folder: Path) -> None:
    """An export replaces an earlier one whole, so nothing of the user's may be in it."""
    mark = folder / EXPORT_MARK
    if folder.exists() and any(folder.iterdir()) and not (mark.is_file() and mark.read_text() == _fingerprint(folder)):
        raise KinposeError(
            f"{folder} holds files that were added or changed since kinpose wrote it: move it, or choose another --out"
        )


@contextmanager
def _replacing(folder: Path) -> Iterator[Path]:
    check_replaceable(folder)
    draft, old = draft_beside(folder), draft_beside(folder)
    sweep_drafts(folder.parent)
    try:
        draft.mkdir()
        yield draft
        (draft / EXPORT_MARK).write_text(_fingerprint(draft))
        check_replaceable(folder)
        if folder.exists():
            folder.rename(old)
        draft.rename(folder)
    finally:
        for leftover in (draft, old):
            shutil.rmtree(leftover, ignore_errors=True)


def _fingerprint(folder: Path) -> str:
    """Of each file's name, size and time. Finder's own files and Ultralytics' caches do not count."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in set(names) - {EXPORT_MARK, ".DS_Store", "labels.cache"}:
            about = (path := Path(parent, name)).lstat()
            total ^= int.from_bytes(
                hashlib.sha256(
                    ascii((str(path.relative_to(folder)), about.st_size, about.st_mtime_ns)).encode()
                ).digest()
            )
    return f"{total:x}"


def _named(scenes: Iterable[Scene]) -> Iterator[Named]:
    """By their photos' names. One from memory, or whose name is taken, gets its number."""
    taken: set[str] = set()
    for number, scene in enumerate(scenes, 1):
        name = scene.image.path.name if scene.image.path else f"{number}.png"
        while name.casefold() in taken:
            name = f"{number}-{name}"
        taken.add(name.casefold())
        yield PurePosixPath(name), scene
