"""Estimating each photo and writing its files, so that one failure costs one photo."""

import errno
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import prod

from kinpose.batch.finding import Job
from kinpose.errors import KinposeError, LabelError, PhotoError, ResultError
from kinpose.estimator import Estimator
from kinpose.formats.native import SUFFIXES, Summary, check_replaceable, read_summary, result_file, write_scene
from kinpose.formats.review import REVIEW, read_review_summary
from kinpose.parallel import Allowance, in_parallel
from kinpose.photo import photo_sha256, upright_size

PIXELS_AT_ONCE = 60_000_000  # Of the photos that are worked on side by side. It bounds the memory.


@dataclass(frozen=True)
class Outcome:
    job: Job
    people: int = 0
    earlier: bool = False  # An earlier run had done it.
    failure: str | None = None
    disk_full: bool = False


def workers_for(jobs: Sequence[Job], cores: int) -> int:
    """Whole photos side by side keep the cores busier than the steps of one do, as far as memory allows."""
    largest = 1
    for job in jobs[:: len(jobs) // 4 + 1]:
        with suppress(PhotoError):
            largest = max(largest, prod(upright_size(job.photo)))
    return max(min(cores, len(jobs), PIXELS_AT_ONCE // largest), 1)


def run_jobs(estimator: Estimator, jobs: Iterable[Job], workers: int = 1, redo: bool = False) -> Iterator[Outcome]:
    """Each result is on disk by the time its outcome is yielded, and none is kept in memory."""
    allowance = Allowance(PIXELS_AT_ONCE)
    return in_parallel(lambda job: run_job(estimator, job, redo, allowance), jobs, workers)


def run_job(estimator: Estimator, job: Job, redo: bool, allowance: Allowance) -> Outcome:
    try:
        return _run(estimator, job, redo, allowance)
    except PhotoError as error:
        return Outcome(job, failure=str(error))
    except KinposeError as error:
        return Outcome(job, failure=f"{job.photo}: {error}")
    except OSError as error:
        failure = f"{job.photo}: its result was not written to {job.result.parent}: {error.strerror}"
        return Outcome(job, failure=failure, disk_full=error.errno in (errno.ENOSPC, errno.EDQUOT))
    except MemoryError:
        return Outcome(job, failure=f"{job.photo}: there is not enough memory for it")


def _run(estimator: Estimator, job: Job, redo: bool, allowance: Allowance) -> Outcome:
    if job.refusal:
        raise LabelError(job.refusal)
    given, id = (job.listed.given(upright_size(job.photo)), job.listed.id) if job.listed else (None, None)
    earlier = _earlier_result(job, sha256 := photo_sha256(job.photo))
    if earlier and not redo and all(result_file(job.result, suffix).exists() for suffix in SUFFIXES):
        same_photo = (earlier.image.sha256, earlier.image.id) == (sha256, id) and _is_of(earlier, job)
        if same_photo and earlier.made_by == estimator.made_by(given):
            return Outcome(job, len(earlier.people), earlier=True)
    with allowance.taken(prod(upright_size(job.photo))):
        scene = estimator.estimate_given(job.photo, given)
        write_scene(replace(scene, image=replace(scene.image, id=id)), job.result, scene.draw())
    return Outcome(job, len(scene))


def _earlier_result(job: Job, sha256: str) -> Summary | None:
    """A result may replace only an earlier one of the same photo, and must not leave corrections stranded."""
    try:
        check_replaceable(job.result)
    except ResultError as error:
        raise ResultError(f"{error}; choose another --out") from error
    if (review := read_review_summary(job.result)) and review[0].image.sha256 != sha256:
        raise ResultError(
            f"it is not the photo that was corrected: move {result_file(job.result, REVIEW)} away to redo it"
        )
    if not job.result.exists():
        return None
    if not _is_of(earlier := read_summary(job.result), job) and earlier.image.sha256 != sha256:
        whose = earlier.image.path or "another photo"
        raise ResultError(f"its result would overwrite {job.result}, which is of {whose}; choose another --out")
    return earlier


def _is_of(result: Summary, job: Job) -> bool:
    return result.image.path is not None and result.image.path.exists() and result.image.path.samefile(job.photo)
