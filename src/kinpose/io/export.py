"""From scenes to other tools' files, one scene at a time."""

import errno
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, fields
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias, get_args

import numpy as np

from kinpose._utils.files import locked, sweep_drafts
from kinpose._utils.names import fold_name
from kinpose.core.arguments import parse_id, parse_parts, parse_path, parse_whole, several
from kinpose.core.options import Format, check_choice
from kinpose.errors import KinposeError
from kinpose.io.export_folder import LOCK, ExportFolder
from kinpose.io.formats.base import AddItem, ExportItem, ExportOptions, Writer
from kinpose.io.relocation import find_photo
from kinpose.io.results import FRAMES, JSON, clip_of, result_file
from kinpose.io.store import StoredResult, find_results, result_name
from kinpose.scene import Person, Scene

FORMATS: tuple[Format, ...] = get_args(Format)

# A photo's name, and its scene, that scene's file, or why it has none.
NamedScene: TypeAlias = tuple[PurePosixPath, Scene | Path | KinposeError]
Report: TypeAlias = Callable[[str], None]
Source: TypeAlias = Scene | str | os.PathLike[str]


def export(scenes: Source | Iterable[Source], format: Format, out: str | os.PathLike[str], **options: Any) -> Path:
    """Write scenes, saved results or folders of them into `out/FORMAT`, and return that folder.

    The options are the fields of `ExportOptions`, such as `places`, `min_score` and `size`.
    Raises `KinposeError` at the first photo that fails, if the folder holds files of the user's, or rather than replace
    an export with an empty one. The earlier export then stays. A warning names results whose photo is gone.
    """

    def fail(message: str) -> None:
        raise KinposeError(message)

    notes: list[str] = []
    export_all(_named(scenes), [format], folder := parse_path(out), parse_options(options), fail, notes.append)
    if notes:
        warnings.warn("\n".join(notes), stacklevel=2)
    return folder / format


def parse_options(given: dict[str, Any]) -> ExportOptions:
    """Build the options from keywords, each with one value or several. Raises `KinposeError`."""
    parsers: dict[str, Callable[[Any], Any]] = {
        "places": lambda places: [parse_whole(place, "a place, counted from 1") for place in several(places)],
        "ids": lambda people: list(map(parse_id, several(people))),
        "parts": parse_parts,
        "size": _parse_size,
        "min_size": lambda size: parse_whole(size, "a size in pixels"),
    }
    for name in given:
        check_choice("option", name, [option.name for option in fields(ExportOptions)])
    return ExportOptions(**{name: parsers[name](value) if name in parsers else value for name, value in given.items()})


def _parse_size(size: object) -> tuple[int, int] | None:
    sides = [parse_whole(side, "a size as (width, height)") for side in several(size)]
    if len(sides) > 2:
        raise KinposeError(f"expected a size as (width, height), got {size!r:.60}")
    return (sides[0], sides[-1]) if sides else None


def named_results(results: Path) -> list[NamedScene]:
    """Return the name and scene or path of each result in a folder, or of one result. Raises `KinposeError` if none."""
    if not results.is_dir():  # Asked for by name, it goes in even if its photo is gone.
        stored = StoredResult(results)
        return [(_photo_name(result_name(stored.path, results.parent), scene := stored.load()), scene)]
    if not (found := list(find_results(results))):
        raise KinposeError(f"found no results in {results}")
    return [(result_name(result, results), result) for result in found]


@dataclass
class _Draft:
    """One format's export while it is written."""

    folder: ExportFolder
    add: AddItem
    failed: list[tuple[str, str | None]] = field(default_factory=list)  # Names, with their hashes where known.

    def objection(self, shortfall: str | None) -> str | None:
        """Return why it must not replace the earlier export, given why it would be empty, if it would."""
        if not (shortfall or self.failed) or (earlier := self.folder.photos()) == {}:
            return None
        hashes = set((earlier or {}).values())
        lost = [name for name, sha256 in self.failed if earlier is None or name in earlier or sha256 in hashes]
        if not lost:
            return shortfall
        which = lost[0] + (f" and {len(lost) - 1:,} more" if lost[1:] else "")
        advice = "If a photo was moved or deleted, `kinpose run` its folder first. To do without it, remove this export"
        return f"a new one would lack {which}. {advice}"


def export_all(
    named: Iterable[NamedScene],
    formats: Iterable[Format],
    out: Path,
    options: ExportOptions,
    on_error: Report,
    on_note: Report = lambda _: None,
) -> int:
    """Write each format's folder in `out`, reading each scene once. Returns how many photos went in.

    A photo that a format cannot take is reported to `on_error`, and the rest go on. So is an earlier export that stays,
    because it has such a photo or because the new one is empty. Exports into one `out` take turns.
    """
    writers = {format: _writer(format) for format in formats}
    with ExitStack() as folders:
        folders.enter_context(locked(out / LOCK, lambda: on_note(f"waiting for another export into {out}")))
        sweep_drafts(out)
        with ExitStack() as files:
            drafts = {}
            for format, write in writers.items():
                folders.enter_context((folder := ExportFolder(out / format)).drafting())
                drafts[format] = _Draft(folder, files.enter_context(write(folder.draft, options)))
            photos, shortfall = _fill(drafts, named, options, on_error, on_note)
        published = False
        for draft in drafts.values():
            if objection := draft.objection(shortfall):
                on_error(f"{draft.folder.path} stays as it was: {objection}")
            else:
                draft.folder.publish()
                published = True
    if shortfall and published:
        on_note(f"the export is empty: {shortfall}")
    return photos if published else 0


def _writer(format: Format) -> Writer:
    check_choice("format", format, FORMATS)
    write: Writer = import_module(f"kinpose.io.formats.{format.replace('-', '_')}").write
    return write


def _fill(
    drafts: dict[Format, _Draft], named: Iterable[NamedScene], options: ExportOptions, on_error: Report, on_note: Report
) -> tuple[int, str | None]:
    """Add each photo to each draft. Returns how many went into any, and why the drafts are empty if they are."""
    photos, unmarked, matched = 0, 0, not (options.chooses or options.parts)
    for name, source in named:
        try:
            if (scene := _scene_of(source, on_note)) is None:
                continue
        except KinposeError as error:
            for draft in drafts.values():
                draft.failed.append((str(name), None))
            on_error(str(error))
            continue
        if options.reviewed and not scene.reviewed:
            unmarked += 1
            continue
        item = ExportItem(_photo_name(name, scene), scene, options.chosen(scene))
        matched = matched or _shows(scene, item.people, options)
        photos += any([_add(item, name, format, draft, on_error) for format, draft in drafts.items()])  # noqa: C419
    if not photos:
        return 0, "no photo is marked as reviewed" if unmarked else "there is no photo to export"
    return photos, None if matched else "nobody matches what was asked for"


def _scene_of(source: Scene | Path | KinposeError, on_note: Report) -> Scene | None:
    """Return the scene to export, or None for a result whose photo was deleted."""
    if isinstance(source, KinposeError):
        raise source
    if isinstance(source, Scene):
        return source
    if (stored := StoredResult(source)).is_gone and (stored.is_wreck() or not find_photo(stored.summary().image)):
        on_note(f"{source} is left out: its photo is gone")
        return None
    if (image := (scene := stored.load()).image).path and not os.path.lexists(image.path):
        on_note(f"the photo of {source} is not at {image.path}")
    return scene


def _add(item: ExportItem, name: PurePosixPath, format: Format, draft: _Draft, on_error: Report) -> bool:
    try:
        draft.add(item)
    except (KinposeError, OSError) as error:
        # These come of one photo's name. Any other fault of the disk's ends the export.
        if isinstance(error, OSError) and error.errno not in (errno.ENAMETOOLONG, errno.EISDIR, errno.EEXIST):
            raise
        draft.failed.append((str(name), item.scene.image.sha256))
        on_error(f"{name} is not in the {format} export: {getattr(error, 'strerror', error)}")
        return False
    draft.folder.record(name, item.scene.image.sha256)
    return True


def _shows(scene: Scene, people: Sequence[Person], options: ExportOptions) -> bool:
    return bool(people and (not options.parts or np.any(scene.mask(people, options.parts))))


def _photo_name(name: PurePosixPath, scene: Scene) -> PurePosixPath:
    """Return a result's name with its photo's own spelling, where the file system changed or shortened that."""
    if scene.image.frame:  # Named as the picture that the label formats write of it.
        return (clip_of(name) or PurePosixPath(_clip_name(scene))) / f"{scene.image.frame:06}.jpg"
    if (photo := scene.image.path) and photo.name != name.name:
        stem = result_file(Path(photo.name + JSON), "").name
        return name.with_name(photo.name) if fold_name(stem) == fold_name(name.name) else name
    return name


def _clip_name(frame: Scene) -> str:
    return frame.image.path.name if frame.image.path else "clip"


def _named(given: object) -> Iterator[NamedScene]:
    if isinstance(given, str | os.PathLike):
        return iter(named_results(parse_path(given)))
    return _numbered(given if isinstance(given, Iterable) and not isinstance(given, Scene) else [given])


def _numbered(sources: Iterable[object]) -> Iterator[NamedScene]:
    """Name scenes after their photos. One from memory, or whose name is taken, gets its number."""
    taken: set[str] = set()
    for number, source in enumerate(sources, 1):
        for name, scene in _entries(source, number):
            while fold_name(name) in taken:  # Another clip of the same name needs the same new one for each frame.
                if clip_of(name):
                    name = name.parent.with_name(f"_{name.parent.name}") / name.name
                else:
                    name = name.with_name(f"{number}-{name.name}")
            taken.add(fold_name(name))
            yield name, scene


def _entries(source: object, number: int) -> list[NamedScene]:
    if isinstance(source, Scene) and source.image.frame:
        return [(PurePosixPath(_clip_name(source) + FRAMES, f"{source.image.frame:06}"), source)]
    if isinstance(source, Scene):
        return [(PurePosixPath(source.image.path.name if source.image.path else f"{number}.png"), source)]
    if isinstance(source, str | os.PathLike):
        return named_results(parse_path(source))
    hint = ". To export some people, give `scene[people]`" if isinstance(source, Person) else ""
    raise KinposeError(f"expected scenes, or the paths of results, got {type(source).__name__}{hint}")
