"""Photos with part images: recall and IoU for each kind of part, and the F-score of the outline."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.morphology import disk

from kinpose.core.geometry import Floats
from kinpose.core.skeleton import KIND_OF_PART, PART_KINDS
from kinpose.datasets.parts import VOID, read_part_set
from kinpose.evaluation.benchmark import Benchmark, Observations
from kinpose.scene import Scene

EDGE_TOLERANCE = 2  # In pixels.


class PartBenchmark(Benchmark):
    """A set with a part image for each photo, in `parts7`."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.labelled = read_part_set(folder / "parts7", self.images)
        self.photos = [photo.path for photo in self.labelled]

    def measure(self, index: int, scene: Scene) -> Observations:
        wanted = self.labelled[index].kinds((scene.image.width, scene.image.height))
        return {
            "confusion": confusion(wanted, scene.part_image)[None],
            "edges": edge_hits(wanted > 0, scene.part_image > 0)[None],
        }

    def figures(self, observations: Observations) -> dict[str, float]:
        total = observations["confusion"].sum(axis=0)
        recall, iou = recall_and_iou(total)
        person_recall, person_iou = recall_and_iou(two_labels(total))
        hits, counts = observations["edges"].sum(axis=0)
        precision, edge_recall = hits / counts.clip(1)
        return {
            "part_miou": float(np.nanmean(iou)),
            "person_iou": float(person_iou[1]),
            "edge_f": float(200 * precision * edge_recall / max(precision + edge_recall, 1e-9)),
            "person_recall": float(person_recall[1]),
            **{f"{kind}_iou": float(value) for kind, value in zip(PART_KINDS, iou, strict=True)},
            **{f"{kind}_recall": float(value) for kind, value in zip(PART_KINDS, recall, strict=True)},
        }


def confusion(wanted: NDArray[np.uint8], parts: NDArray[np.uint8]) -> NDArray[np.integer]:
    """Return the (7, 7) confusion matrix of pixels: labelled kinds of part in rows, and predicted ones in columns."""
    kinds = len(PART_KINDS)
    pairs = (wanted.astype(int) * kinds + KIND_OF_PART[parts])[wanted != VOID]
    return np.bincount(pairs, minlength=kinds**2).reshape(kinds, kinds)


def edge_hits(wanted: NDArray[np.bool_], given: NDArray[np.bool_]) -> NDArray[np.integer]:
    """Return how many pixels of the given outline, and of the wanted one, lie near the other, above their counts."""
    outlines = [mask & ~ndimage.binary_erosion(mask, border_value=1) for mask in (given, wanted)]
    hits = [
        (own & ndimage.binary_dilation(other, disk(EDGE_TOLERANCE))).sum() for own, other in (outlines, outlines[::-1])
    ]
    return np.array([hits, [outline.sum() for outline in outlines]])


def two_labels(table: NDArray[np.integer]) -> NDArray[np.integer]:
    """Merge a confusion matrix of parts into one of the background and people."""
    return np.asarray(np.add.reduceat(np.add.reduceat(table, [0, 1]), [0, 1], axis=1))


def recall_and_iou(confusion: NDArray[np.integer]) -> tuple[Floats, Floats]:
    """Return each class's recall and IoU in percent, from a confusion matrix."""
    right, wanted, given = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    with np.errstate(invalid="ignore"):
        return 100 * right / wanted, 100 * right / (wanted + given - right)
