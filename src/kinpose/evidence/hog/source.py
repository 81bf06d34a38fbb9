"""The HOG source of evidence."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from PIL import Image

from kinpose.core.candidate import Candidate
from kinpose.core.constraints import GivenPerson
from kinpose.core.evidence import Evidence
from kinpose.core.geometry import Grid
from kinpose.core.options import SourceOptions
from kinpose.errors import KinposeError
from kinpose.evidence.hog.detector import Root, find_roots
from kinpose.evidence.hog.model import HogModel
from kinpose.evidence.hog.roi import Roi
from kinpose.models.manifest import Model


class HogSource:
    """An `EvidenceSource` that detects roots, and makes a candidate of each."""

    def __init__(self, model: Model, options: SourceOptions) -> None:
        if (options.device, options.joints, options.masks) != ("cpu", None, None):
            raise KinposeError("a device, a joint model or a mask model needs the evidence `network`")
        self._model, self._threads = HogModel.load(model.path), options.threads
        self.settings: dict[str, str] = {}

    def gather(self, photo: Image.Image, given: Sequence[GivenPerson] | None = None) -> Evidence:
        """Return the evidence. Raises `KinposeError` if people are given."""
        if given is not None:
            raise KinposeError("your own boxes or poses need the evidence `network`")
        model, pixels = self._model, Grid.of_pixels(*photo.size)

        def described(root: Root) -> Candidate:
            return Roi.of(photo, root).candidate(model, parts, pixels)

        parts = model.texture.parts(photo)
        with ThreadPoolExecutor(self._threads) as pool:
            candidates = list(pool.map(described, find_roots(photo, model, parts, pool)))
        return Evidence(photo, parts.grid, parts.probabilities, candidates)
