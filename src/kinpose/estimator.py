"""The stages in order: photo, evidence, method, scene."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from numpy.typing import ArrayLike

from kinpose import models
from kinpose.errors import KinposeError, ModelError
from kinpose.evidence.base import Evidence
from kinpose.evidence.sources import open_source
from kinpose.given import Given, digest, people_given
from kinpose.methods import Solver
from kinpose.photo import Photo, PhotoSource, read_photo
from kinpose.scene import ImageInfo, MadeBy, Scene
from kinpose.settings import DEFAULT_METHOD, DEFAULT_PRESET, Device, EvidenceKind, Method, Preset, thread_count

if TYPE_CHECKING:
    from kinpose.correcting.editor import Editor


class Estimator:
    """Loads the model once, for any number of photos. Several threads may share one.

    `model` is a file from `kinpose train`. `joints` is an RTMPose or ViTPose ONNX file, or `hf:OWNER/REPOSITORY`.
    `threads` bounds the cores that a call uses, and does not change its result.
    """

    def __init__(
        self,
        method: Method = DEFAULT_METHOD,
        evidence: EvidenceKind = "network",
        *,
        preset: Preset = DEFAULT_PRESET,
        model: str | os.PathLike[str] | None = None,
        joints: str | os.PathLike[str] | None = None,
        device: Device = "cpu",
        threads: int | None = None,
    ) -> None:
        choices = {
            "method": (method, Method),
            "evidence": (evidence, EvidenceKind),
            "preset": (preset, Preset),
            "device": (device, Device),
        }
        for name, (given, known) in choices.items():
            if given not in get_args(known):
                raise KinposeError(f"unknown {name} {given!r}: choose from {', '.join(get_args(known))}")
        path, workers = models.SHIPPED[evidence] if model is None else Path(model), thread_count(threads)
        self.source = open_source(path, workers, preset, device, None if joints is None else os.fspath(joints))
        if self.source.name != evidence:
            raise ModelError(f"{path} gives the evidence {self.source.name!r}, but {evidence!r} was asked for")
        self.solver = Solver(method, path, self.source.sha256, workers)
        fitted = hashlib.sha256("".join(numbers.text() for numbers in self.solver.fitted()).encode()).hexdigest()
        settings = {"calibrated_for": self.solver.calibration.network_sha256, "fitted_sha256": fitted}
        self._made_by = MadeBy(
            version("kinpose"), method, evidence, self.source.sha256, settings | self.source.settings
        )

    def estimate(self, photo: PhotoSource, *, boxes: ArrayLike | None = None, poses: ArrayLike | None = None) -> Scene:
        """Everybody in a photo, given as a path, a file's bytes, a PIL image or an RGB array.

        With `boxes` of shape (people, 4) or `poses` of shape (people, 17 or 19, 2 or 3), just those people.
        """
        return self.estimate_given(photo, people_given(boxes, poses))

    __call__ = estimate

    def edit(self, scene: Scene) -> "Editor":
        """Look at a scene's photo once more, and keep the evidence for any number of corrections."""
        from kinpose.correcting.editor import Editor

        return Editor(self, scene)

    def estimate_given(self, photo: PhotoSource, given: Sequence[Given] | None) -> Scene:
        read = read_photo(photo)
        return self.scene_of(read, self.source.gather(read.image, given), self.made_by(given))

    def scene_of(self, photo: Photo, evidence: Evidence, made_by: MadeBy) -> Scene:
        info = ImageInfo(photo.path, photo.sha256, *photo.image.size)
        return Scene(*self.solver.solve(evidence), info, made_by, photo.image)

    def made_by(self, given: Sequence[Given] | None = None) -> MadeBy:
        """All that a result depends on, but for the photo."""
        if given is None:
            return self._made_by
        return replace(self._made_by, settings={**self._made_by.settings, "given_sha256": digest(given)})


def estimate(
    photo: PhotoSource,
    method: Method = DEFAULT_METHOD,
    evidence: EvidenceKind = "network",
    *,
    preset: Preset = DEFAULT_PRESET,
    boxes: ArrayLike | None = None,
    poses: ArrayLike | None = None,
    threads: int | None = None,
) -> Scene:
    """`Estimator.estimate` with the shipped model, which stays loaded between calls."""
    return _shipped(method, evidence, preset, threads).estimate(photo, boxes=boxes, poses=poses)


@cache
def _shipped(method: Method, evidence: EvidenceKind, preset: Preset, threads: int | None) -> Estimator:
    return Estimator(method, evidence, preset=preset, threads=threads)
