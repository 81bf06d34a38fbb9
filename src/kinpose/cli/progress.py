"""Reporting a run: its progress bar, its list of failures and its summary."""

import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from rich.progress import Progress

from kinpose._utils.files import sweep_drafts
from kinpose.cli.common import counted, print_error, say
from kinpose.errors import KinposeError
from kinpose.io.tables import as_text, table

if TYPE_CHECKING:
    from kinpose.io.batch import JobResult
    from kinpose.io.discovery import Job

FAILURES = "kinpose-failures.csv"
MAX_NOTES = 50


@contextmanager
def notes() -> Iterator[Callable[[str], None]]:
    """Yield a function that prints a note. Past `MAX_NOTES`, they are only counted."""
    count = 0

    def note(text: str) -> None:
        nonlocal count
        if (count := count + 1) <= MAX_NOTES:
            say(f"note: {text}")

    yield note
    if count > MAX_NOTES:
        say(f"{counted(count - MAX_NOTES, 'more note is', 'more notes are')} not shown.")


def report_progress(
    streams: Sequence[Iterable["JobResult"]], jobs: Sequence["Job"], out: Path, progress: Progress
) -> "dict[Path, JobResult]":
    """Consume the streams of a run's outcomes and report them. Returns those that failed, by their result's path.

    Raises `KinposeError` if the disk is full.
    """
    began, counts, failed = time.monotonic(), Counter[str](), dict[Path, "JobResult"]()
    out.mkdir(parents=True, exist_ok=True)
    for folder in {job.result.parent for job in jobs}:
        sweep_drafts(folder)
    (out / FAILURES).unlink(missing_ok=True)
    try:
        with ExitStack() as stack:
            for stream in streams:
                if isinstance(stream, Generator):  # However this ends, no worker writes after it.
                    stack.callback(stream.close)
            for outcome in stack.enter_context(progress).track(chain(*streams), len(jobs), description="Files"):
                if outcome.frames or not outcome.failure:
                    counts.update(people=outcome.people, frames=outcome.frames, up_to_date=outcome.up_to_date)
                    counts["videos" if outcome.frames else "photos"] += 1
                if not outcome.failure:
                    continue
                if outcome.disk_full:
                    raise KinposeError(f"{outcome.failure}. Make room, and the same command goes on from here")
                print_error(outcome.failure)
                if not failed:
                    write_row = stack.enter_context(table(out / FAILURES, "photo", "cause"))
                failed[outcome.job.result] = outcome
                write_row([as_text(outcome.job.photo), _cause(outcome.failure, outcome.job.photo)])
    finally:  # After Ctrl-C too, say what was finished.
        say(_summary(counts, [outcome.job.photo for outcome in failed.values()], time.monotonic() - began, out))
    return failed


def _summary(counts: Counter[str], failed: list[Path], seconds: float, out: Path) -> str:
    from kinpose.io.video import is_video

    def files(photos: int, videos: int, about_videos: str = "") -> str:
        kinds = [counted(photos, "photo", "photos")] * bool(photos or not videos)
        return " and ".join(kinds + [counted(videos, "video", "videos") + about_videos] * bool(videos))

    done = files(counts["photos"], counts["videos"], f" ({counted(counts['frames'], 'frame', 'frames')})")
    videos = sum(map(is_video, failed))
    words = [f"Found {counted(counts['people'], 'person', 'people')} in {done} in {seconds:.1f} s."]
    words += [f"{counted(counts['up_to_date'], 'result was', 'results were')} up to date."] * bool(counts["up_to_date"])
    words += [f"{files(len(failed) - videos, videos)} failed: see {out / FAILURES}."] * bool(failed)
    return " ".join(words + [f"The results are in {out}"] * bool(counts["photos"] + counts["videos"]))


def _cause(failure: str, photo: Path) -> str:
    """Return a failure without its photo's name, and so that a spreadsheet cannot take it for a formula."""
    cause = failure.removeprefix(f"{photo}: ").removeprefix(f"{photo.absolute()}: ")
    return cause if cause[0].isalnum() else f"see {cause}"
