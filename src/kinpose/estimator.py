"""`Estimator` and `estimate`: from a photo to its scene."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from importlib.metadata import version
from itertools import islice
from math import inf, prod
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from numpy.typing import ArrayLike
from PIL import Image

from kinpose._utils.parallel import Budget, parallel_map
from kinpose.core.arguments import parse_path, parse_whole
from kinpose.core.constraints import Constraints, GivenPerson
from kinpose.core.evidence import PromptableSource
from kinpose.core.options import (
    DEFAULT_METHOD,
    DEFAULT_PRESET,
    PIXEL_METHODS,
    Device,
    EvidenceKind,
    Method,
    Preset,
    Skeleton,
    SourceOptions,
    check_choice,
    thread_count,
)
from kinpose.errors import CorrectionError, KinposeError, ModelError, PhotoError
from kinpose.evidence.sources import open_source
from kinpose.io.batch import PIXEL_BUDGET
from kinpose.io.discovery import find_photos
from kinpose.io.inputs.arrays import given_sha256, parse_given_people
from kinpose.io.photo import Photo, PhotoSource, pixel_count, read_photo
from kinpose.io.video import read_frames
from kinpose.models.manifest import Model
from kinpose.pipeline import Pipeline
from kinpose.scene import ImageInfo, MadeBy, Scene
from kinpose.video.tracker import Tracker

if TYPE_CHECKING:
    from kinpose.editing.editor import Editor


class Estimator:
    """Loads a model once, for any number of photos. Threads may share one, and it can be pickled for processes.

    `method` says how poses and pixels are chosen, and `evidence` which kind of model reads the photo. `preset` trades
    the network's speed against its accuracy. `model` is a file from `kinpose train`, in place of the shipped one.
    `joints` is an RTMPose or ViTPose ONNX file, or `hf:OWNER/REPOSITORY`, and `skeleton` names its outputs' order.
    `masks` is `sam2`, or `sam2:MODEL`, for SAM 2.1's outlines as further evidence.
    `device` runs the networks. `threads` bounds the cores that a call uses, and does not change its result.
    Raises `ModelError` for a file that cannot be used, and `KinposeError` for any other wrong option.
    """

    def __init__(
        self,
        method: Method = DEFAULT_METHOD,
        evidence: EvidenceKind = "network",
        *,
        preset: Preset = DEFAULT_PRESET,
        model: str | os.PathLike[str] | None = None,
        joints: str | os.PathLike[str] | None = None,
        skeleton: Skeleton | None = None,
        masks: str | None = None,
        device: Device = "cpu",
        threads: int | None = None,
    ) -> None:
        check_choice("method", method, get_args(Method))
        check_choice("evidence", evidence, get_args(EvidenceKind))
        check_choice("preset", preset, get_args(Preset))
        check_choice("device", device, get_args(Device))
        _check_skeleton(skeleton)
        if masks is not None and not (isinstance(masks, str) and method in PIXEL_METHODS):
            raise KinposeError("`masks` takes a name such as sam2, and needs the method `pixels` or `joint`")
        if joints is not None:  # Workers may start in another folder.
            joints = os.fspath(path.absolute() if (path := parse_path(joints)).exists() else joints)
        model = None if model is None else parse_path(model).absolute()
        threads = None if threads is None else parse_whole(threads, "a number of threads")
        self._options: dict[str, Any] = {"method": method, "evidence": evidence, "preset": preset, "model": model}
        self._options |= {"joints": joints, "skeleton": skeleton, "masks": masks, "device": device, "threads": threads}
        options = SourceOptions(thread_count(threads), preset, device, joints, skeleton, masks)
        opened = Model.shipped(evidence) if model is None else Model.open(model)
        self.source = open_source(opened, options)
        if (kind := opened.manifest.kind) != evidence:
            raise ModelError(f"{opened.path} gives the evidence {kind!r}, but {evidence!r} was asked for")
        self.pipeline = pipeline = Pipeline.for_method(method, opened, options.threads)
        settings = {"calibrated_for": pipeline.calibration.model_sha256, "fitted_sha256": pipeline.fitted_sha256}
        self._made_by = MadeBy(version("kinpose"), method, evidence, opened.sha256, settings | self.source.settings)

    def __reduce__(self) -> tuple[Callable[..., "Estimator"], tuple[object, ...]]:
        return _unpickled, (tuple(self._options.items()), self._made_by.model_sha256)

    def estimate(
        self,
        photo: PhotoSource,
        *,
        boxes: ArrayLike | None = None,
        poses: ArrayLike | None = None,
        skeleton: Skeleton | None = None,
    ) -> Scene:
        """Find everybody in a photo, which is a path, a file's bytes, a PIL image or an RGB array.

        With `boxes` of shape (people, 4) as x0, y0, x1, y1, or `poses` of shape (people, keypoints, 2 or 3), the scene
        has just those people, with ids from 1 in their order. `skeleton` names the order of the keypoints.
        Raises `PhotoError` if the photo cannot be read, and `KinposeError` for wrong boxes or poses.
        """
        _check_skeleton(skeleton)
        return self.estimate_given(photo, parse_given_people(boxes, poses, skeleton))

    __call__ = estimate

    def estimate_many(
        self,
        photos: Iterable[PhotoSource] | str | os.PathLike[str],
        *,
        on_error: Callable[[PhotoError], object] | None = None,
    ) -> Iterator[Scene]:
        """Yield the scene of each photo, or of each in a folder, in order. A few are run ahead, one to a core.

        A photo that cannot be read raises `PhotoError` in its turn. With `on_error`, that gets the error instead, and
        the photo is passed over.
        """
        if isinstance(photos, str | os.PathLike):
            photos = find_photos(parse_path(photos))
        elif isinstance(photos, bytes | Image.Image) or not isinstance(photos, Iterable):
            raise KinposeError(f"expected a folder or several photos, got {type(photos).__name__}")
        return self._stream(photos, on_error)

    def _stream(
        self, photos: Iterable[PhotoSource], on_error: Callable[[PhotoError], object] | None
    ) -> Iterator[Scene]:
        single, budget = self._single_threaded, Budget(PIXEL_BUDGET)

        def solve(photo: Path | Photo | PhotoError) -> Scene | PhotoError:
            if isinstance(photo, PhotoError):
                return photo
            try:
                with budget.taken(pixel_count(photo) if isinstance(photo, Path) else prod(photo.image.size)):
                    return single._solve(read_photo(photo) if isinstance(photo, Path) else photo, None)
            except PhotoError as error:
                return error

        for outcome in parallel_map(solve, map(_held, photos), self.pipeline.threads):
            if isinstance(outcome, Scene):
                yield outcome
            elif on_error:
                on_error(outcome)
            else:
                raise outcome

    @cached_property
    def _single_threaded(self) -> "Estimator":
        options: dict[str, Any] = self._options | {"threads": 1}
        return self if self.pipeline.threads == 1 else Estimator(**options)

    def track(
        self, frames: Iterable[PhotoSource] | str | os.PathLike[str], *, every: int = 1, fps: float = 30
    ) -> Iterator[Scene]:
        """Yield the scene of each frame of a video file, or of any photos that are frames, with ids that last.

        It takes every `every`th frame. `fps` gives the times of frames that come from no video.
        Raises `PhotoError` for a file that cannot be read, and after the last frame of one that is cut short.
        """
        tracker = self.tracker(every := parse_whole(every, "a number of frames"))
        if isinstance(frames, str | os.PathLike):
            return (tracker.step(frame.photo, frame.image) for frame in read_frames(parse_path(frames), every))
        if isinstance(frames, bytes | Image.Image) or not isinstance(frames, Iterable):
            raise KinposeError(f"expected the path of a video, or its frames, got {type(frames).__name__}")
        if not (isinstance(fps, Real) and 0 < fps < inf):
            raise KinposeError(f"expected a positive number of frames a second, got {fps!r:.60}")
        photos = ((index, read_photo(frame)) for index, frame in islice(enumerate(frames), 0, None, every))
        return (
            tracker.step(photo.image, ImageInfo(None, photo.sha256, *photo.image.size, None, index + 1, index / fps))
            for index, photo in photos
        )

    def tracker(self, every: int = 1) -> Tracker:
        """Return a new tracker, for one clip of which it gets every `every`th frame. Users call `track`."""
        if every < 1:
            raise KinposeError(f"`every` must be at least 1, got {every}")
        made_by = replace(self._made_by, settings={**self._made_by.settings, "every": every})
        return Tracker(self.source, self.pipeline, made_by)

    def edit(self, scene: Scene | str | os.PathLike[str]) -> "Editor":
        """Run the network on a scene's photo once more, and return an editor that keeps that evidence.

        Raises `PhotoError` if the photo is gone or changed, and `CorrectionError` if this evidence takes no
        corrections.
        """
        from kinpose.editing.editor import Editor

        if not isinstance(self.source, PromptableSource):
            raise CorrectionError("corrections need the evidence `network`")
        scene = scene if isinstance(scene, Scene) else Scene.load(scene)
        return Editor(scene, self.source, self.pipeline, reproducible=scene.made_by == self._made_by)

    def estimate_given(self, photo: PhotoSource, given: Sequence[GivenPerson] | None) -> Scene:
        """Like `estimate`, with people who are already parsed, or None to detect them."""
        return self._solve(read_photo(photo), given)

    def _solve(self, photo: Photo, given: Sequence[GivenPerson] | None) -> Scene:
        image = ImageInfo(photo.path, photo.sha256, *photo.image.size)
        return self.pipeline.run(self.source.gather(photo.image, given), Constraints(given), image, self.made_by(given))

    def made_by(self, given: Sequence[GivenPerson] | None = None) -> MadeBy:
        """Return all that a result with these given people depends on, but for the photo."""
        if given is None:
            return self._made_by
        return replace(self._made_by, settings={**self._made_by.settings, "given_sha256": given_sha256(given)})


def estimate(
    photo: PhotoSource,
    method: Method = DEFAULT_METHOD,
    evidence: EvidenceKind = "network",
    *,
    preset: Preset = DEFAULT_PRESET,
    boxes: ArrayLike | None = None,
    poses: ArrayLike | None = None,
    skeleton: Skeleton | None = None,
    threads: int | None = None,
) -> Scene:
    """Run `Estimator.estimate` with the shipped model, which stays loaded between calls."""
    return _shipped(method, evidence, preset, threads).estimate(photo, boxes=boxes, poses=poses, skeleton=skeleton)


def estimate_many(
    photos: Iterable[PhotoSource] | str | os.PathLike[str],
    method: Method = DEFAULT_METHOD,
    evidence: EvidenceKind = "network",
    *,
    preset: Preset = DEFAULT_PRESET,
    threads: int | None = None,
    on_error: Callable[[PhotoError], object] | None = None,
) -> Iterator[Scene]:
    """Run `Estimator.estimate_many` with the shipped model, which stays loaded between calls."""
    return _shipped(method, evidence, preset, threads).estimate_many(photos, on_error=on_error)


@cache
def _shipped(method: Method, evidence: EvidenceKind, preset: Preset, threads: int | None) -> Estimator:
    return Estimator(method, evidence, preset=preset, threads=threads)


@lru_cache(maxsize=4)
def _unpickled(options: tuple[tuple[str, Any], ...], model_sha256: str) -> Estimator:
    """Build an estimator once in each process, though a pool pickles it anew for every task."""
    if (estimator := Estimator(**dict(options))).made_by().model_sha256 != model_sha256:
        raise ModelError("the model has changed since this estimator was pickled")
    return estimator


def _held(photo: PhotoSource) -> Path | Photo | PhotoError:
    """Read at once any photo but a path, as its giver may reuse or close it before its turn comes."""
    try:
        return Path(photo) if isinstance(photo, str | os.PathLike) else read_photo(photo)
    except PhotoError as error:
        return error


def _check_skeleton(skeleton: Skeleton | None) -> None:
    if skeleton is not None:
        check_choice("skeleton", skeleton, get_args(Skeleton))
