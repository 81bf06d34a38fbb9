"""Before a run: giving each earlier result to the photo that has its content, whatever that is called by now."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import TypeAlias

from kinpose._utils.names import fold_name
from kinpose.errors import PhotoError, ResultError
from kinpose.io.discovery import Job, real_path
from kinpose.io.photo import photo_sha256
from kinpose.io.results import JSON, clip_of, result_file
from kinpose.io.store import StoredResult, find_results

JobMap: TypeAlias = Callable[[Callable[[Job], Job], Sequence[Job]], Iterable[Job]]
_SET_ASIDE = re.compile(r"~[0-9]+\.json$")


@dataclass(frozen=True, slots=True)
class _Found:
    """An earlier result, and what it records of its photo."""

    path: Path
    photo: Path | None
    sha256: str

    @classmethod
    def read(cls, path: Path) -> "_Found | None":
        with suppress(ResultError):
            image = StoredResult(path).summary().image
            return cls(path, image.path, image.sha256)
        return None


def reconcile(
    jobs: Sequence[Job], inputs: Sequence[Path], out: Path, on_note: Callable[[str], None], map_jobs: JobMap = map
) -> list[Job]:
    """Move results and reviews after photos that were renamed or moved, and mark those whose photo was deleted.

    `jobs` were found in `inputs`, and are returned with the hashes that this took. `map_jobs` runs the hashing.
    `on_note` is told of each result that is left without a photo. Only one process at a time may do this in `out`.
    """
    folder = _Folder(jobs, inputs, out, on_note)
    earlier = {job.result: found for job in jobs if (found := _Found.read(job.result))}
    # A photo that has no result is hashed only if there may be one for it to claim.
    jobs = list(map_jobs(lambda job: _hashed(job) if job.result in earlier else job, jobs)) if earlier else jobs
    claims, loose = dict[_Found, Job](), folder.strays()
    for job in jobs:
        if (found := earlier.get(job.result)) and found.sha256 == job.sha256:
            claims[found] = job
        elif found and job.sha256 and folder.is_loose(found):
            loose.append(found)
    if loose:
        jobs = list(map_jobs(_hashed, jobs))
        claims |= _claims(loose, jobs, {job.result for job in claims.values()})
    folder.rehome(loose, claims)
    return list(jobs)


def _hashed(job: Job) -> Job:
    with suppress(PhotoError):  # The run will report it.
        return job if job.sha256 else replace(job, sha256=photo_sha256(job.photo))
    return job


class _Folder:
    """A results folder while it is brought in line with one run's photos."""

    def __init__(self, jobs: Sequence[Job], inputs: Sequence[Path], out: Path, on_note: Callable[[str], None]) -> None:
        self._out, self._on_note = out, on_note
        self._photos, self._results = {real_path(job.photo) for job in jobs}, {job.result for job in jobs}
        self._given = {given.resolve() for given in inputs if given.is_dir()}

    def strays(self) -> list[_Found]:
        """Return the loose results that have no photo's name in this run, and report those that cannot be read."""
        folders = {result.parent for result in self._results}
        others = {
            path: _Found.read(path)
            for path in find_results(self._out)
            if path not in self._results and not clip_of(path)
        }
        readable = list(filter(None, others.values()))
        loose = [found for found in readable if self.is_loose(found) and self._was_named_by_a_run(found, folders)]
        # A damaged result does not say whose it is. It is nobody's only if no other run has results here.
        if self._given and len(loose) == len(readable):
            for path in (path for path, found in others.items() if not found and StoredResult(path).is_wreck()):
                self._report_gone(path, "it is damaged, and no photo has its name")
        return loose

    def is_loose(self, found: _Found) -> bool:
        """Return whether a result's photo is missing or is in this run, so that no other run has a claim to it."""
        return found.photo is not None and (found.photo in self._photos or not os.path.lexists(found.photo))

    def _was_named_by_a_run(self, found: _Found, folders: set[Path]) -> bool:
        """Tell this folder's results from scenes saved under other names, and from those of a folder within it."""
        if _SET_ASIDE.search(found.path.name) or found.photo is None:
            return True
        named = result_file(found.photo.with_name(found.photo.name + JSON), JSON)
        name = found.path.name if found.path.parent in folders else found.path.relative_to(self._out).as_posix()
        return fold_name(named.as_posix()).endswith(fold_name(f"/{name}"))

    def rehome(self, loose: Sequence[_Found], claims: dict[_Found, Job]) -> None:
        """Move each result to the job that claims it, and report the loose ones that none does."""
        searched, wanted = self._searched_folders(claims), {job.result for job in claims.values()}
        # First clear the names that are wanted, as photos may have swapped theirs.
        places = {found: self._set_aside(found) for found in loose if found.path in wanted}
        # The moves come last, as they wipe out the sign that a folder was renamed.
        for found in loose:
            if found in claims or found.photo is None:
                continue
            place, missing = places.get(found, found), not os.path.lexists(found.photo)
            if missing and searched.isdisjoint(found.photo.parents) and not _SET_ASIDE.search(place.path.name):
                continue  # Its drive may just be unplugged.
            if missing and place.path in self._results:
                place = self._set_aside(place)
            if place.path not in self._results:  # Otherwise the photo was edited, and the run deals with that.
                self._report_gone(place.path, f"{found.photo} is {'gone' if missing else 'another photo now'}")
        for found, job in claims.items():
            self._give(places.get(found, found), job)

    def _searched_folders(self, claimed: Iterable[_Found]) -> set[Path]:
        """Return the folders whose every photo is in this run: those given, and those that they used to be."""
        before = {
            folder
            for found in claimed
            if found.photo and self._given
            for folder in found.photo.parents[: len(found.path.relative_to(self._out).parts)]
        }
        return self._given | {folder for folder in before if not os.path.lexists(folder)}

    def _give(self, found: _Found, job: Job) -> None:
        """Make a result that of a job, whose photo has its content."""
        if (found.path, found.photo) == (job.result, real_path(job.photo)):
            StoredResult(found.path).set_gone(False)
            return
        try:
            if kept := StoredResult(found.path).move(StoredResult(job.result), job.photo):
                self._on_note(f"{job.photo} had two reviews. The one from {found.path} is kept as {kept}")
        except ResultError as error:
            self._on_note(f"{found.path} could not follow its photo to {job.photo}: {error}")

    def _set_aside(self, found: _Found) -> _Found:
        """Move a result to NAME~1, or the next such name that is free."""
        stem = found.path.name.removesuffix(JSON)
        places = (StoredResult(found.path.with_name(f"{stem}~{number}")) for number in count(1))
        place = next(p for p in places if p.path not in self._results and not any(map(os.path.lexists, p.files)))
        with suppress(ResultError):  # Then its name stays taken, which whoever wants it reports.
            StoredResult(found.path).move(place, found.photo)
            return replace(found, path=place.path)
        return found

    def _report_gone(self, path: Path, cause: str) -> None:
        StoredResult(path).set_gone(True)
        self._on_note(f"{path} is kept, but left out of exports: {cause}")


def _claims(loose: Sequence[_Found], jobs: Sequence[Job], settled: set[Path]) -> dict[_Found, Job]:
    """Pair results with photos of the same content.

    Among copies, a result goes to the very file that it records, else to one of that name that has no result, else to
    any that has none, and last to one that has.
    """
    hashes, copies = {found.sha256 for found in loose}, defaultdict[str | None, list[Job]](list)
    for job in jobs:
        if job.sha256 in hashes:
            copies[job.sha256].append(job)
    by_path = {(real_path(job.photo), job.sha256): job for same in copies.values() for job in same}
    claims = {found: own for found in loose if (own := by_path.get((found.photo or Path(), found.sha256)))}
    taken = settled | {job.result for job in claims.values()}
    for key in (lambda sha256, photo: (sha256, photo.name), lambda sha256, _: sha256):
        free = defaultdict(list)
        for job in reversed([job for same in copies.values() for job in same if job.result not in taken]):
            free[key(job.sha256, job.photo)].append(job)
        for found in loose:
            if found not in claims and (same := free[key(found.sha256, found.photo)]):
                claims[found] = same.pop()
                taken.add(claims[found].result)
    return {found: claims.get(found) or copies[found.sha256][0] for found in loose if copies[found.sha256]}
