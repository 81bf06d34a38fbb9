"""Estimating each photo and writing its files, so that one failure costs one photo."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kinpose.batch.finding import Job
from kinpose.errors import KinposeError, ResultError
from kinpose.estimator import Estimator
from kinpose.files import sha256_of
from kinpose.formats.native import SUFFIXES, check_replaceable, read_image_info, result_file, write_overlay


@dataclass(frozen=True)
class Outcome:
    job: Job
    people: int = 0
    failure: str | None = None


def run_jobs(estimator: Estimator, jobs: Sequence[Job]) -> Iterator[Outcome]:
    """Each result is on disk by the time its outcome is yielded, and none is kept in memory."""
    photos = {job.photo.resolve() for job in jobs}
    for job in jobs:
        try:
            _check_nothing_is_lost(job, photos)
            yield Outcome(job, people=_run(estimator, job))
        except KinposeError as error:
            yield Outcome(job, failure=str(error))
        except OSError as error:
            yield Outcome(
                job, failure=f"{job.photo}: its result was not written to {job.result.parent}: {error.strerror}"
            )
        except MemoryError:
            yield Outcome(job, failure=f"{job.photo}: there is not enough memory for it")


def _run(estimator: Estimator, job: Job) -> int:
    scene = estimator.estimate(job.photo)
    write_overlay(scene.draw(), job.result)
    scene.save(job.result)
    return len(scene)


def _check_nothing_is_lost(job: Job, photos: set[Path]) -> None:
    """A result may replace only an earlier result of the same photo."""
    refusal = f"{job.photo}: its result would overwrite"
    for suffix in SUFFIXES:
        if (path := result_file(job.result, suffix)).resolve() in photos:
            raise ResultError(f"{refusal} the photo {path}; choose another --out")
    try:
        check_replaceable(job.result)
    except ResultError as error:
        raise ResultError(f"{job.photo}: {error}; choose another --out") from error
    if not job.result.exists() or not job.photo.is_file():
        return
    earlier = read_image_info(job.result)
    same_file = earlier.path is not None and earlier.path.exists() and earlier.path.samefile(job.photo)
    if not same_file and earlier.sha256 != sha256_of(job.photo):
        raise ResultError(
            f"{refusal} {job.result}, which is of {earlier.path or 'another photo'}; choose another --out"
        )
