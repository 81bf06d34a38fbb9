"""The same jobs, spread over a Ray cluster whose machines all see the photos and the results at the same paths."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import ray
from threadpoolctl import threadpool_limits

from kinpose.batch.finding import Job
from kinpose.batch.running import PIXELS_AT_ONCE, Outcome, run_job
from kinpose.errors import KinposeError
from kinpose.estimator import Estimator
from kinpose.parallel import Allowance

RETRIES = 3  # Of a photo whose worker died.
WAITING = 4  # Photos for each core. More than run, so that an autoscaler sees the demand.


def run_on_ray(address: str, options: Mapping[str, Any], jobs: Iterable[Job], redo: bool) -> Iterator[Outcome]:
    """`options` are an `Estimator`'s. Outcomes come as they finish."""
    if address in ("local", ""):
        raise KinposeError("--ray joins a cluster that is running. Without it, a run uses all of this machine's cores")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise KinposeError(f"could not join the Ray cluster at {address}: {error}") from error
    task = ray.remote(num_cpus=1, max_retries=RETRIES)(_run)
    running: dict[ray.ObjectRef[Outcome], Job] = {}

    def finished() -> Outcome:
        (done,), _ = ray.wait(list(running))
        job = running.pop(done)
        try:
            outcome: Outcome = ray.get(done)
        except ray.exceptions.RayError as error:
            return Outcome(job, failure=f"{job.photo}: its worker failed: {str(error).strip().splitlines()[-1]}")
        return replace(outcome, job=job)

    try:
        for job in jobs:
            absolute = replace(job, photo=job.photo.absolute(), result=job.result.absolute())
            running[task.remote(tuple(options.items()), absolute, redo)] = job
            while len(running) > WAITING * ray.cluster_resources().get("CPU", 1):
                yield finished()
        while running:
            yield finished()
    finally:
        ray.shutdown()


def _run(options: tuple[tuple[str, Any], ...], job: Job, redo: bool) -> Outcome:
    return run_job(_estimator(options), job, redo, Allowance(PIXELS_AT_ONCE))


@cache
def _estimator(options: tuple[tuple[str, Any], ...]) -> Estimator:
    """Ray keeps a worker between tasks, so each loads the model once."""
    threadpool_limits(1)
    return Estimator(**dict(options), threads=1)
