"""Estimating each photo and writing its files, so that one failure costs one photo."""

import errno
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from kinpose._utils.parallel import Budget, parallel_map
from kinpose.core.constraints import GivenPerson
from kinpose.errors import KinposeError, LabelError, PhotoError
from kinpose.io.discovery import Job, real_path
from kinpose.io.photo import photo_sha256, pixel_count, upright_size
from kinpose.io.store import StoredResult
from kinpose.scene import MadeBy, Scene

PIXEL_BUDGET = 60_000_000  # Of the photos that are worked on side by side. It bounds the memory.


class SceneEstimator(Protocol):
    """What a run needs of an `Estimator`."""

    def estimate_given(self, photo: Path, given: Sequence[GivenPerson] | None) -> Scene: ...

    def made_by(self, given: Sequence[GivenPerson] | None) -> MadeBy: ...


@dataclass(frozen=True)
class JobResult:
    """What became of one job."""

    job: Job
    people: int = 0
    up_to_date: bool = False  # An earlier run had done it.
    failure: str | None = None
    disk_full: bool = False
    frames: int = 0  # Of a video, that have results.


def choose_workers(jobs: Sequence[Job], cores: int) -> int:
    """Return how many photos to run side by side. That keeps the cores busiest, as far as memory allows."""
    largest = 1
    for job in jobs[:: len(jobs) // 4 + 1]:
        with suppress(PhotoError):
            largest = max(largest, pixel_count(job.photo))
    return max(min(cores, len(jobs), PIXEL_BUDGET // largest), 1)


def run_jobs(
    estimator: SceneEstimator, jobs: Iterable[Job], workers: int = 1, redo: bool = False
) -> Iterator[JobResult]:
    """Run the jobs on `workers` threads, and yield their outcomes in order. Each result is on disk by then."""
    budget = Budget(PIXEL_BUDGET)
    return parallel_map(lambda job: run_job(estimator, job, redo, budget), jobs, workers)


def run_job(estimator: SceneEstimator, job: Job, redo: bool, budget: Budget) -> JobResult:
    """Estimate one photo and write its result, unless that is up to date. A failure is returned, not raised."""
    return failing_alone(job, lambda: _run(estimator, job, redo, budget))


def failing_alone(job: Job, run: Callable[[], JobResult]) -> JobResult:
    """Return what `run` does, or its failure as the job's outcome."""
    try:
        return run()
    except PhotoError as error:
        return JobResult(job, failure=str(error))
    except KinposeError as error:
        return JobResult(job, failure=f"{job.photo}: {error}")
    except OSError as error:
        failure = f"{job.photo}: its result was not written to {job.result.parent}: {error.strerror}"
        return JobResult(job, failure=failure, disk_full=error.errno in (errno.ENOSPC, errno.EDQUOT))
    except MemoryError:
        return JobResult(job, failure=f"{job.photo}: there is not enough memory for it")


def _run(estimator: SceneEstimator, job: Job, redo: bool, budget: Budget) -> JobResult:
    if job.refusal:
        raise LabelError(job.refusal)
    given, id = (job.entry.given(upright_size(job.photo)), job.entry.id) if job.entry else (None, None)
    stored, sha256 = StoredResult(job.result), job.sha256 or photo_sha256(job.photo)
    if (earlier := stored.finished(job.photo, sha256)) and not redo:
        same_photo = (earlier.image.path, earlier.image.sha256, earlier.image.id) == (real_path(job.photo), sha256, id)
        if same_photo and earlier.made_by == estimator.made_by(given):
            return JobResult(job, len(earlier.people), up_to_date=True)
    with budget.taken(pixel_count(job.photo)):
        scene = estimator.estimate_given(job.photo, given)
        stored.save_result(replace(scene, image=replace(scene.image, id=id)), scene.draw())
    return JobResult(job, len(scene))
