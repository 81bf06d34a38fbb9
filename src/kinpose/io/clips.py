"""Running a video: a result for each frame in NAME.frames, and one overlay video. The same command resumes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from kinpose._utils.files import replacing, sweep_drafts
from kinpose.errors import PhotoError, ResultError
from kinpose.io.batch import JobResult, failing_alone
from kinpose.io.discovery import Job, real_path
from kinpose.io.results import FRAMES, OVERLAY_VIDEO, frame_result, result_file
from kinpose.io.store import StoredResult, find_results
from kinpose.io.video import CutShortError, Frame, count_frames, frame_sha256, read_frames
from kinpose.io.video_writer import video_writer
from kinpose.scene import ImageInfo, Scene
from kinpose.video.tracker import Tracker

OnFrame = Callable[[int, int | None], None]  # Takes a frame's number, and how many the video has.


class ClipEstimator(Protocol):
    """What a run needs of an `Estimator`."""

    def tracker(self, every: int) -> Tracker: ...


def run_clip(estimator: ClipEstimator, job: Job, every: int, redo: bool, on_frame: OnFrame) -> JobResult:
    """Track one video and write its results, but for frames that are up to date. A failure is returned, not raised."""
    return failing_alone(job, lambda: _run(estimator.tracker(every), job, every, redo, on_frame))


def _run(tracker: Tracker, job: Job, every: int, redo: bool, on_frame: OnFrame) -> JobResult:
    folder, overlay = result_file(job.result, FRAMES), result_file(job.result, OVERLAY_VIDEO)
    total = count_frames(job.photo)
    if overlay.exists() and not folder.is_dir():
        raise ResultError(f"the result would overwrite {overlay}, which kinpose did not write: choose another place")
    sweep_drafts(folder)
    ids, number, resuming, outcome = set[int](), 0, not redo, JobResult(job)
    folder.mkdir(parents=True, exist_ok=True)
    with closing(read_frames(job.photo, every)) as frames, replacing(overlay) as file, video_writer(file) as add_frame:
        try:
            for frame in frames:
                stored = StoredResult(frame_result(folder, number := frame.image.frame or 0))
                # A frame depends on all before it, so from the first that is redone, all are.
                if resuming and (scene := _saved(stored, frame, tracker)) is not None:
                    tracker.observe(scene)
                else:
                    scene, resuming = tracker.step(frame.photo, frame.image), False
                    stored.save_result(scene)
                add_frame(scene.draw(), frame.image.time or 0)
                ids.update(scene.front_to_back)
                outcome = replace(outcome, people=len(ids), frames=outcome.frames + 1, up_to_date=resuming)
                on_frame(number, total)
        except CutShortError as error:
            outcome = replace(
                outcome, failure=f"{error}. Its {outcome.frames:,} frames that could be read have results"
            )
    _remove_others(folder, range(1, number + 1, every))
    return outcome


def _saved(stored: StoredResult, frame: Frame, tracker: Tracker) -> Scene | None:
    """Return what the model gave for this frame in an earlier run with the same settings, or None."""
    with suppress(ResultError):
        scene, image = stored.load(corrected=False), frame.image
        if image.path and (scene.image, scene.made_by) == (replace(image, path=real_path(image.path)), tracker.made_by):
            return replace(scene, photo=frame.photo)
    return None


def _remove_others(folder: Path, numbers: range) -> None:
    """Remove the frames of an earlier run that this one did not take, unless a user's work is in them."""
    for path in set(find_results(folder)).difference(StoredResult(frame_result(folder, n)).path for n in numbers):
        with suppress(ResultError):
            summary = (stored := StoredResult(path)).summary()
            if summary.image.frame and summary.image.frame not in numbers and not (stored.has_review or summary.edited):
                stored.remove()


def reconcile_clips(jobs: Sequence[Job], inputs: Sequence[Path], out: Path, on_note: Callable[[str], None]) -> None:
    """Move each clip's frames after its video if that was renamed or moved, and mark them if it was deleted."""
    searched = {given.resolve() for given in inputs if given.is_dir()}
    for folder in sorted(filter(Path.is_dir, out.rglob(f"*{FRAMES}"))):
        first = next(_frames_in(folder), None)
        if not first or not (video := first[1].path) or video.exists():
            continue
        if job := next((job for job in jobs if _shows(job.photo, first[1])), None):
            _move(folder, job, on_note)
        elif not searched.isdisjoint(video.parents):
            for stored, _ in _frames_in(folder):
                stored.set_gone(True)
            on_note(f"{folder} is kept, but left out of exports: {video} is gone")


def _frames_in(folder: Path) -> Iterator[tuple[StoredResult, ImageInfo]]:
    for stored in map(StoredResult, find_results(folder)):
        with suppress(ResultError):
            if (image := stored.summary().image).frame:
                yield stored, image


def _shows(video: Path, image: ImageInfo) -> bool:
    with suppress(PhotoError):
        return frame_sha256(video, image.frame or 0) == image.sha256
    return False


def _move(folder: Path, job: Job, on_note: Callable[[str], None]) -> None:
    target = result_file(job.result, FRAMES)
    try:
        for stored, image in _frames_in(folder):
            stored.move(StoredResult(frame_result(target, image.frame or 0)), job.photo)
    except ResultError as error:
        on_note(f"{folder} could not follow its video to {job.photo}: {error}")
        return
    if folder != target:
        folder.with_name(folder.name.removesuffix(FRAMES) + OVERLAY_VIDEO).unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()
