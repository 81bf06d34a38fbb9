"""Which files are the photos, and what each one's result is called."""

import os
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kinpose._utils.names import fold_name
from kinpose.errors import LabelError
from kinpose.io.inputs.given import Entry
from kinpose.io.photo import looks_like_photo
from kinpose.io.results import FRAMES, JSON, OVERLAY_VIDEO, SUFFIXES, is_result_file, result_file
from kinpose.io.store import is_passed_over
from kinpose.io.video import VIDEO_SUFFIXES, is_video

# A file named like this is a photo even if it is broken, so that its failure is reported.
PHOTO_SUFFIXES = {
    ".jpg",
    ".jpeg",
    ".jpe",
    ".jfif",
    ".mpo",
    ".png",
    ".webp",
    ".tif",
    ".tiff",
    ".bmp",
    ".gif",
    ".avif",
    ".heic",
    ".heif",
    ".hif",
}
# Camera raw files and thumbnails start like a TIFF or JPEG, but what Pillow finds there is not the photo.
SIDECAR_SUFFIXES = {
    ".3fr",
    ".arw",
    ".cr2",
    ".dng",
    ".erf",
    ".iiq",
    ".nef",
    ".nrw",
    ".orf",
    ".pef",
    ".rw2",
    ".sr2",
    ".srw",
    ".thm",
}


@dataclass(frozen=True, slots=True)
class Job:
    """One photo or video to run, and where its result goes."""

    photo: Path
    result: Path  # The JSON file. A video has none, but its folder and overlay are named after it.
    entry: Entry | None = None  # Its people, where the user gives them.
    refusal: str | None = None  # Why it is bound to fail.
    sha256: str | None = None  # Of the photo, once it is known.


def find_jobs(inputs: Sequence[Path], out: Path) -> list[Job]:
    """Return a job for each photo and video among these files and folders, with its result in `out`.

    A result is named by its photo's path below the folder that was given. If two inputs would then share a name, all
    are named from the folder that holds them all.
    """
    found: dict[Path, tuple[Path, Path]] = {}
    for given in inputs:
        root = given if given.is_dir() else given.parent
        for photo in _walk(given, out.resolve()) if given.is_dir() else [given]:
            found.setdefault(real_path(photo), (photo, root))
    roots_of_name: dict[str, set[Path]] = {}
    for photo, root in found.values():
        roots_of_name.setdefault(fold_name(photo.relative_to(root)), set()).add(root)
    names = [photo.relative_to(root) for photo, root in found.values()]
    if any(len(roots) > 1 for roots in roots_of_name.values()):
        paths = [root.resolve() / name for (_, root), name in zip(found.values(), names, strict=True)]
        shared = os.path.commonpath([path.parent for path in paths])
        names = [path.relative_to(shared) for path in paths]
    jobs = [
        Job(photo, result_file(out / f"{name}{JSON}", JSON))
        for (photo, _), name in zip(found.values(), names, strict=True)
    ]
    ours = {path for path in found if path.name.endswith(SUFFIXES)}  # Such as an overlay, given by name.
    return [_unless_it_overwrites(job, ours) for job in jobs] if ours else jobs


def _unless_it_overwrites(job: Job, photos: set[Path]) -> Job:
    lost = [path for suffix in SUFFIXES if (path := result_file(job.result, suffix)).resolve() in photos]
    return (
        replace(job, refusal=f"its result would overwrite the photo {lost[0]}; choose another --out") if lost else job
    )


def with_entries(jobs: Sequence[Job], entries: Sequence[Entry | str]) -> list[Job]:
    """Return the jobs, each with its entry in the user's label file, or refused with the reason why it has none."""
    return [
        replace(job, refusal=entry) if isinstance(entry, str) else replace(job, entry=entry)
        for job, entry in zip(jobs, entries, strict=True)
    ]


def find_photos(folder: Path) -> list[Path]:
    """Return the photos below a folder. Raises `LabelError` if there are none."""
    if not folder.is_dir() or not (photos := [path for path in _walk(folder, folder) if not is_video(path)]):
        raise LabelError(f"found no photos in {folder}")
    return photos


def real_path(photo: Path) -> Path:
    """Return a photo's path as a result records it: with its folder resolved, and its own name kept."""
    return photo.parent.resolve() / photo.name


def _walk(root: Path, out: Path) -> list[Path]:
    """Return the photos and videos below a folder, in the order of their names.

    Each folder is searched once, under its own name if it has one here. A link that leads up is not followed.
    """
    photos, visited, links = list[Path](), {out}, deque[Path]()

    def search(folder: Path) -> None:
        visited.add(folder.resolve())
        try:
            entries = sorted(folder.iterdir())
        except OSError:
            photos.append(folder)  # Reading it as a photo fails too, and names the cause.
            return
        for entry in entries:
            if not entry.is_dir():
                if not entry.name.startswith(".") and _is_input(entry) and not is_result_file(entry):
                    photos.append(entry)
            elif not is_passed_over(entry) and entry.resolve() not in visited:
                links.append(entry) if entry.is_symlink() else search(entry)

    search(root)
    while links:
        target = (link := links.popleft()).resolve()
        above = (root.resolve(), root.absolute(), link.parent.resolve())
        if target not in visited and not any(folder.is_relative_to(target) for folder in above):
            search(link)
    return sorted(photos)


def _is_input(path: Path) -> bool:
    suffix = path.suffix.lower()
    if not path.is_file():  # A link to a missing photo is worth a report. A pipe would block.
        return suffix in PHOTO_SUFFIXES | VIDEO_SUFFIXES and not path.exists()
    if path.name.endswith(OVERLAY_VIDEO):
        return not path.with_name(path.name.removesuffix(OVERLAY_VIDEO) + FRAMES).is_dir()
    return suffix in PHOTO_SUFFIXES | VIDEO_SUFFIXES or (suffix not in SIDECAR_SUFFIXES and looks_like_photo(path))
