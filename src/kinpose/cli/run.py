"""`kinpose run`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from kinpose.cli.common import (
    EvidenceOption,
    ModelOption,
    ThreadsOption,
    complain,
    counted,
    limit_threads,
    progress_bar,
    remark,
    say,
)
from kinpose.errors import KinposeError
from kinpose.settings import DEFAULT_METHOD, Method


def run(
    photos: Annotated[list[Path], typer.Argument(readable=False, help="Photos, or folders to search for them.")],
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="DIR", file_okay=False, help="The folder for the results.")
    ] = Path("results"),
    method: Annotated[Method, typer.Option(help="How poses and pixels are chosen.")] = DEFAULT_METHOD,
    evidence: EvidenceOption = "network",
    model: ModelOption = None,
    second_look: Annotated[bool, typer.Option(help="Let `joint` show each person to the network once more.")] = True,
    threads: ThreadsOption = None,
) -> None:
    """Write each photo's people as JSON, a person image, a part image and an overlay."""
    from kinpose.batch.finding import find_jobs
    from kinpose.batch.running import run_jobs
    from kinpose.estimator import Estimator
    from kinpose.kernels import announce_compiling

    began, jobs = time.monotonic(), find_jobs(photos, out)
    if not jobs:
        raise KinposeError(f"found no photos in {', '.join(map(str, photos))}")
    estimator = Estimator(method, evidence, model=model, second_look=second_look, threads=limit_threads(threads))
    announce_compiling(lambda: remark("Compiling the inner loops. Only the first run does this."))
    done = people = failed = 0
    try:
        with progress_bar() as progress:
            for outcome in progress.track(run_jobs(estimator, jobs), len(jobs), description="Photos"):
                if outcome.failure:
                    complain(outcome.failure)
                    failed += 1
                else:
                    done, people = done + 1, people + outcome.people
    finally:  # After Ctrl-C too, say what was finished.
        summary = f"Found {counted(people, 'person', 'people')} in {counted(done, 'photo', 'photos')}"
        summary += f" in {time.monotonic() - began:.1f} s."
        summary += f" {counted(failed, 'photo', 'photos')} failed." if failed else ""
        say(summary + (f" The results are in {out}" if done else ""))
    if failed:
        raise typer.Exit(1)
