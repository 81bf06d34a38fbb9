"""The stages in order: photo, evidence, method, scene."""

import os
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import get_args

from kinpose import models
from kinpose.errors import KinposeError
from kinpose.evidence.base import EvidenceSource
from kinpose.evidence.network import NetworkEvidence
from kinpose.independent.calibration import Calibration
from kinpose.independent.method import solve
from kinpose.photo import PhotoSource, read_photo
from kinpose.scene import ImageInfo, MadeBy, Scene
from kinpose.settings import DEFAULT_METHOD, EvidenceKind, Method, thread_count


class Estimator:
    """Loads the model once, for any number of photos. Several threads may share one.

    `model` is an ONNX file from `kinpose train network`. `threads` bounds the cores that a call uses, and does
    not change its result.
    """

    def __init__(
        self,
        method: Method = DEFAULT_METHOD,
        evidence: EvidenceKind = "network",
        *,
        model: str | os.PathLike[str] | None = None,
        threads: int | None = None,
    ) -> None:
        for name, given, known in (
            ("method", method, get_args(Method)),
            ("evidence", evidence, get_args(EvidenceKind)),
        ):
            if given not in known:
                raise KinposeError(f"unknown {name} {given!r}: choose from {', '.join(known)}")
        network = models.NETWORK if model is None else Path(model)
        self._source: EvidenceSource = NetworkEvidence(network, thread_count(threads))
        self._calibration = Calibration.of(network, self._source.sha256)
        settings = {"calibrated_for": self._calibration.network_sha256}
        self.made_by = MadeBy(version("kinpose"), method, self._source.name, self._source.sha256, settings)

    def estimate(self, photo: PhotoSource) -> Scene:
        """Everybody in a photo, given as a path, a file's bytes, a PIL image or an RGB array."""
        read = read_photo(photo)
        people, person_image, part_image = solve(self._source.gather(read.image), self._calibration)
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
