"""`kinpose run`."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.progress import Progress, TaskID

from kinpose._utils.files import locked
from kinpose._utils.names import fold_name
from kinpose._utils.parallel import parallel_map
from kinpose.cli.common import (
    DeviceOption,
    EvidenceOption,
    JointsOption,
    MasksOption,
    ModelOption,
    PresetOption,
    SkeletonOption,
    ThreadsOption,
    announce_compiling,
    limit_threads,
    printable,
    progress_bar,
    require_extra,
    say,
)
from kinpose.cli.export import Formats, write_exports
from kinpose.cli.progress import notes, report_progress
from kinpose.core.options import DEFAULT_METHOD, DEFAULT_PRESET, MIN_GIVEN_SCORE, Method, thread_count
from kinpose.errors import KinposeError

if TYPE_CHECKING:
    from kinpose.io.batch import JobResult
    from kinpose.io.discovery import Job

EXPORTS = "exports"
RUN_LOCK = ".kinpose-run.lock"


def _label_file(help: str) -> Any:
    return typer.Option(metavar="LABELS", exists=True, help=help)


def run(
    photos: Annotated[
        list[Path], typer.Argument(readable=False, help="Photos and videos, or folders to search for them.")
    ],
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="DIR", file_okay=False, help="The folder for the results.")
    ] = Path("results"),
    formats: Formats = None,
    preset: PresetOption = DEFAULT_PRESET,
    method: Annotated[Method, typer.Option(help="How poses and pixels are chosen.")] = DEFAULT_METHOD,
    evidence: EvidenceOption = "network",
    boxes: Annotated[Path | None, _label_file("Your own detections, in place of ours: a file or a folder.")] = None,
    poses: Annotated[Path | None, _label_file("Your own keypoints, which get states, order and parts.")] = None,
    min_given_score: Annotated[
        float, typer.Option(metavar="SCORE", help="Leave out the people of --boxes or --poses who score lower.")
    ] = MIN_GIVEN_SCORE,
    joints: JointsOption = None,
    skeleton: SkeletonOption = None,
    masks: MasksOption = None,
    model: ModelOption = None,
    device: DeviceOption = "cpu",
    every: Annotated[int, typer.Option(min=1, metavar="N", help="Of a video, take only each Nth frame.")] = 1,
    redo: Annotated[bool, typer.Option("--redo", help="Also redo the photos whose results are up to date.")] = False,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Spread the photos over this Ray cluster.")] = None,
    threads: ThreadsOption = None,
) -> None:
    """Write the people of each photo or frame as JSON, label images and an overlay. The same command resumes."""
    from kinpose.io.discovery import find_jobs, with_entries
    from kinpose.io.export_folder import ExportFolder
    from kinpose.io.inputs.given import read_entries

    warnings.filterwarnings("ignore", module="PIL")  # They are of metadata that we do without.
    if boxes and poses:
        raise typer.BadParameter("give --boxes or --poses: a file of poses may hold boxes too")
    if (boxes or poses) and evidence != "network":
        raise typer.BadParameter("your own boxes or poses need the evidence `network`")
    if skeleton and not (poses or joints):
        raise typer.BadParameter("--skeleton names the keypoints of --poses or --joints")
    if not (jobs := find_jobs(photos, out)):
        raise KinposeError(f"found no photos or videos in {', '.join(map(str, photos))}")
    jobs, clips = _photos_and_clips(jobs, photos, with_labels=bool(boxes or poses))
    if labels := boxes or poses:
        paths = [job.photo for job in jobs]
        entries, unused = read_entries(labels, paths, poses=bool(poses), skeleton=skeleton, min_score=min_given_score)
        jobs = with_entries(jobs, entries)
        for note in unused:
            say(f"note: {note}")
    for format in formats or []:
        ExportFolder(out / EXPORTS / format).check_replaceable()
    if joints and Path(joints).exists():
        joints = str(Path(joints).absolute())
    options: dict[str, Any] = {"method": method, "evidence": evidence, "preset": preset, "device": device}
    options |= {"model": model and model.absolute(), "joints": joints, "masks": masks}
    options["skeleton"] = None if poses else skeleton
    with locked(out / RUN_LOCK, lambda: say(f"note: waiting for another run into {out}")):
        jobs = _reconciled(jobs, clips, photos, out, thread_count(threads))
        progress, outcomes = progress_bar(), _outcomes(jobs, options, redo, ray, threads) if jobs else iter(())
        tracked = _tracked(clips, options, every, redo, threads, progress)
        failed = report_progress((outcomes, tracked), jobs := jobs + clips, out, progress)
        if (formats and not _export(jobs, failed, formats, out)) or failed:
            raise typer.Exit(1)


def _photos_and_clips(jobs: "list[Job]", inputs: list[Path], with_labels: bool) -> "tuple[list[Job], list[Job]]":
    """Split the jobs. A video that cannot be run is passed over, unless it was asked for by name."""
    from kinpose.io.video import NEEDS_EXTRA, can_read_videos, is_video

    photos, clips = ([job for job in jobs if is_video(job.photo) == wanted] for wanted in (False, True))
    if not clips or (can_read_videos() and not with_labels):
        return photos, clips
    cause = "--boxes and --poses are for photos" if with_labels else NEEDS_EXTRA
    if named := [job.photo for job in clips if job.photo in inputs or not photos]:
        raise KinposeError(f"{named[0]}: {cause}")
    with notes() as note:
        for job in clips:
            note(f"{job.photo} is passed over: {cause}")
    return photos, []


def _reconciled(jobs: "list[Job]", clips: "list[Job]", inputs: list[Path], out: Path, threads: int) -> "list[Job]":
    from kinpose.io.clips import reconcile_clips
    from kinpose.io.reconcile import reconcile

    def map_jobs(function: "Callable[[Job], Job]", jobs: "Sequence[Job]") -> "Iterator[Job]":
        with progress_bar() as progress:
            yield from progress.track(parallel_map(function, jobs, threads), len(jobs), description="Checking")

    with notes() as note:
        reconcile_clips(clips, inputs, out, note)
        return reconcile(jobs, inputs, out, note, map_jobs)


def _export(jobs: "list[Job]", failed: "dict[Path, JobResult]", formats: list[str], out: Path) -> bool:
    """Export this run's results, and any others that the earlier exports in `out` hold."""
    from kinpose.io.export import NamedScene
    from kinpose.io.export_folder import ExportFolder
    from kinpose.io.formats.base import ExportOptions
    from kinpose.io.results import FRAMES, result_file
    from kinpose.io.store import find_results, result_name

    earlier = [ExportFolder(out / EXPORTS / format).photos() for format in formats]
    ours = {fold_name(path) for job in jobs for path in (job.result, result_file(job.result, FRAMES))}
    lost = {result_file(result, FRAMES) for result, outcome in failed.items() if not outcome.frames}
    named: list[NamedScene] = []
    for result in find_results(out):
        name = result_name(result, out)
        if result in failed or result.parent in lost:
            named.append((name, KinposeError(f"{name} is not in the export, as it failed")))
        elif {fold_name(result), fold_name(result.parent)} & ours or any(
            photos is None or str(name) in photos for photos in earlier
        ):
            named.append((name, result))
    return write_exports(named, formats, out / EXPORTS, ExportOptions())


def _outcomes(
    jobs: "list[Job]", options: dict[str, Any], redo: bool, ray: str | None, threads: int | None
) -> "Iterator[JobResult]":
    from kinpose.estimator import Estimator
    from kinpose.io.batch import choose_workers, run_jobs

    if ray:
        require_extra("ray")
        from kinpose.io.cluster import run_on_ray

        # A wrong model fails here, once, and not on each photo.
        Estimator(**{name: value for name, value in options.items() if name != "device"})
        return run_on_ray(ray, Estimator, options, jobs, redo)
    workers = choose_workers(jobs, cores := thread_count(threads))
    estimator = Estimator(**options, threads=cores // workers)
    limit_threads(cores // workers)
    announce_compiling()
    return run_jobs(estimator, jobs, workers, redo)


def _tracked(
    clips: "list[Job]", options: dict[str, Any], every: int, redo: bool, threads: int | None, progress: Progress
) -> "Iterator[JobResult]":
    """Run the videos one by one, each on all the cores, with a bar for its frames."""
    from kinpose.estimator import Estimator
    from kinpose.io.clips import run_clip

    def show(bar: TaskID, done: int, total: int | None) -> None:
        progress.update(bar, completed=done, total=total)

    if not clips:
        return
    estimator = Estimator(**options, threads=threads)
    limit_threads(threads)
    announce_compiling()
    for job in clips:
        bar = progress.add_task(f"Frames of {printable(job.photo.name)}", total=None)
        yield run_clip(estimator, job, every, redo, partial(show, bar))
        progress.remove_task(bar)
