"""The stages in order: photo, evidence, method, scene."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import get_args

from kinpose import models
from kinpose.assembly.people import Assembled
from kinpose.errors import KinposeError, ModelError
from kinpose.evidence.base import Evidence
from kinpose.evidence.sources import open_source
from kinpose.group import method as group
from kinpose.group.model import GroupModel
from kinpose.independent import method as independent
from kinpose.independent.calibration import Calibration
from kinpose.joint import method as joint
from kinpose.photo import PhotoSource, read_photo
from kinpose.pixels import method as pixels
from kinpose.pixels.model import PixelModel
from kinpose.scene import ImageInfo, MadeBy, Scene
from kinpose.settings import DEFAULT_METHOD, EvidenceKind, Method, thread_count


class Estimator:
    """Loads the model once, for any number of photos. Several threads may share one.

    `model` is a file from `kinpose train network` or `train hog`. `second_look` lets `joint` show each person to the
    network once more. `threads` bounds the cores that a call uses, and does not change its result.
    """

    def __init__(
        self,
        method: Method = DEFAULT_METHOD,
        evidence: EvidenceKind = "network",
        *,
        model: str | os.PathLike[str] | None = None,
        second_look: bool = True,
        threads: int | None = None,
    ) -> None:
        for name, given, known in (
            ("method", method, get_args(Method)),
            ("evidence", evidence, get_args(EvidenceKind)),
        ):
            if given not in known:
                raise KinposeError(f"unknown {name} {given!r}: choose from {', '.join(known)}")
        network = models.SHIPPED[evidence] if model is None else Path(model)
        self._source = open_source(network, workers := thread_count(threads))
        if self._source.name != evidence:
            raise ModelError(f"{network} gives the evidence {self._source.name!r}, but {evidence!r} was asked for")
        calibration = Calibration.of(network, self._source.sha256)
        self._solve = _solver(method, network, self._source.sha256, calibration, workers)
        self._second_look = second_look and method == "joint" and evidence == "network"
        settings = {"calibrated_for": calibration.network_sha256, "second_look": self._second_look}
        self.made_by = MadeBy(version("kinpose"), method, self._source.name, self._source.sha256, settings)

    def estimate(self, photo: PhotoSource) -> Scene:
        """Everybody in a photo, given as a path, a file's bytes, a PIL image or an RGB array."""
        read = read_photo(photo)
        evidence = self._source.gather(read.image)
        people, person_image, part_image = self._solve(
            evidence if self._second_look else replace(evidence, second_look=None)
        )
        info = ImageInfo(read.path, read.sha256, *read.image.size)
        return Scene(people, person_image, part_image, info, self.made_by, read.image)

    __call__ = estimate


def estimate(
    photo: PhotoSource,
    method: Method = DEFAULT_METHOD,
    evidence: EvidenceKind = "network",
    *,
    threads: int | None = None,
) -> Scene:
    """`Estimator.estimate` with the shipped model, which stays loaded between calls."""
    return _shipped(method, evidence, threads).estimate(photo)


@cache
def _shipped(method: Method, evidence: EvidenceKind, threads: int | None) -> Estimator:
    return Estimator(method, evidence, threads=threads)


def _solver(
    method: Method, network: Path, sha256: str, calibration: Calibration, threads: int
) -> Callable[[Evidence], Assembled]:
    if method == "independent":
        return partial(independent.solve, calibration=calibration)
    if method == "group":
        return partial(group.solve, calibration=calibration, model=GroupModel.of(network, sha256), threads=threads)
    model = PixelModel.of(network, sha256)
    if method == "pixels":
        return partial(pixels.solve, calibration=calibration, model=model, threads=threads)
    return partial(
        joint.solve, calibration=calibration, group=GroupModel.of(network, sha256), model=model, threads=threads
    )
