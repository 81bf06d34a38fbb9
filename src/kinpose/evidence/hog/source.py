"""The stages of HOG evidence in order."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from kinpose.errors import KinposeError
from kinpose.evidence.base import Candidate, Evidence
from kinpose.evidence.hog.detector import Root, find_roots
from kinpose.evidence.hog.model import HogModel
from kinpose.evidence.hog.person import Close, Sharpened
from kinpose.files import sha256_of
from kinpose.given import Given
from kinpose.grid import Floats, Grid


class HogEvidence:
    name = "hog"

    def __init__(self, model: Path, threads: int) -> None:
        self._model, self._threads = HogModel.load(model), threads
        self.sha256 = sha256_of(model)
        self.settings: dict[str, str] = {}

    def gather(self, photo: Image.Image, given: Sequence[Given] | None = None) -> Evidence:
        if given is not None:
            raise KinposeError("your own boxes or poses need the evidence `network`")
        model, pixels = self._model, Grid.of_pixels(*photo.size)

        def described(root: Root) -> Candidate:
            sharpened = Sharpened.of(Close.of(photo, root), model.colour_weight)
            return sharpened.candidate(model.own, texture_on(sharpened.close.grid, grid, parts), pixels, best)

        with ThreadPoolExecutor(self._threads) as pool:
            texture = pool.submit(model.texture.parts, photo)
            roots = find_roots(photo, (model.upper, model.full), pool)
            (grid, parts), best = texture.result(), max((root.sureness for root in roots), default=0)
            return Evidence(pixels, grid, parts, list(pool.map(described, roots)), photo)


def texture_on(window: Grid, grid: Grid, parts: Floats) -> Floats:
    return np.asarray(grid.read(parts.transpose(1, 2, 0), window.centres()).transpose(2, 0, 1))
