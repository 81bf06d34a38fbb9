"""Training tiles: a piece of a photo round an outline that the pipeline drew, with the true mask."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter
from scipy import ndimage

from kinpose.core.constraints import Constraints
from kinpose.estimator import Estimator
from kinpose.scene import ImageInfo
from kinpose.segment.outlines import TILE
from kinpose.training.network.affine import Affine
from kinpose.training.network.packs import Record
from kinpose.training.network.photometric import jitter

MIN_SIDE = 400  # Of a photo's longer side. Smaller copies have blurred edges.
MIN_IOU, MIN_PIXELS = 0.6, 2500
SCALES = (0.45, 1.3)
SLIP_SHARE = 0.7  # The pipeline has trained on these photos, so its outlines are better than they will be.
_KNOWN, _TRUE, _ROUGH = 1, 2, 4


@dataclass(frozen=True)
class Outline:
    """A rough mask with its truth."""

    photo: Image.Image
    labels: Image.Image  # Each pixel's sum of `_KNOWN`, `_TRUE` and `_ROUGH`.
    points: NDArray[np.intp]  # (n, 2): where the rough outline is.

    def tile(self, rng: np.random.Generator) -> NDArray[np.uint8]:
        """Return (6, `TILE`, `TILE`) planes up to 255: colours, the rough mask, the truth, and where it is known."""
        scale, size = float(np.exp(rng.uniform(*np.log(SCALES)))), (TILE, TILE)
        half = round(0.7 * TILE / scale)
        corner = rng.choice(self.points) + (rng.uniform(-16, 16, 2) / scale).astype(int) - half
        photo, labels = (image.crop((*corner, *corner + 2 * half)) for image in (self.photo, self.labels))
        to_tile = Affine.between(np.full(2, half), np.divide(size, 2), scale, 0.15 * rng.normal(), rng.random() < 0.5)
        bits = to_tile.warp_labels(labels, size)
        rough, truth, known = (np.uint8(255) * (bits & bit > 0) for bit in (_ROUGH, _TRUE, _KNOWN))
        if rng.random() < SLIP_SHARE:
            rough = _slipped(rough, rng)
        colours = jitter(Image.fromarray(to_tile.warp_photo(photo, size)), rng)
        return np.dstack([np.asarray(colours), rough, truth, known]).transpose(2, 0, 1)


def _slipped(mask: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[np.uint8]:
    """Round a mask off and move its outline here and there, more often outwards, as masks are fat before a crowd."""
    noise = Image.fromarray(rng.normal(20, 55, (5, 5)).astype(np.float32)).resize(
        (TILE, TILE), Image.Resampling.BICUBIC
    )
    blurred = np.asarray(Image.fromarray(mask).filter(ImageFilter.GaussianBlur(rng.uniform(1, 7))))
    return np.asarray(np.uint8(255) * (blurred + np.asarray(noise).clip(-100, 115) > 127))


def is_sharp(record: Record) -> bool:
    """Return whether a record has masks that are exact enough to teach edges. Part images have cracks, and slip."""
    return bool(record.masked.any() and not record.polygons and max(record.open_photo().size) >= MIN_SIDE)


def outlines_of(record: Record, estimator: Estimator) -> Iterator[Outline]:
    """Run the pipeline without an edge model, and pair its masks with the true ones."""
    photo, plane = record.open_photo().convert("RGB"), np.asarray(record.open_plane())
    evidence = replace(estimator.source.gather(photo), edge_model=None)
    scene = estimator.pipeline.run(evidence, Constraints(), ImageInfo(None, "", *photo.size), estimator.made_by())
    masks = [plane == person + 1 for person in np.flatnonzero(record.masked)]
    for rough in map(scene.mask, scene):
        truth = max(masks, key=partial(_iou, rough))
        points = np.argwhere(rough & ~ndimage.binary_erosion(rough, border_value=1))[::4, ::-1]
        if rough.sum() >= MIN_PIXELS and len(points) and _iou(truth, rough) >= MIN_IOU:
            yield Outline(photo, Image.fromarray((_KNOWN + _TRUE * truth + _ROUGH * rough).astype(np.uint8)), points)


def _iou(mask: NDArray[np.bool_], other: NDArray[np.bool_]) -> float:
    return float((mask & other).sum() / max((mask | other).sum(), 1))
