"""The argmax segmenter: each pixel goes to the person whose mask is highest there."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from kinpose.core.evidence import Evidence
from kinpose.core.geometry import OUTWARDS, Floats, Grid, bounds, intersection
from kinpose.core.pose import Pose, Segmentation
from kinpose.core.resampling import resample
from kinpose.decode.calibration import ArgmaxSettings
from kinpose.segment.parts import assign_sides, joint_mask

PART_DETAIL = 8  # The borders between parts are found on a grid at most this many times as fine as the maps.


@dataclass(frozen=True)
class ArgmaxSegmenter:
    """A `Segmenter` that keeps every pose."""

    selects_people: ClassVar[bool] = False

    settings: ArgmaxSettings

    def segment(self, poses: Sequence[Pose], evidence: Evidence, pool: Executor | None = None) -> Segmentation:
        """Give each pixel to the pose with the highest mask probability above the threshold, or the first of equals."""
        result, threshold = Segmentation.blank(poses, evidence.pixels), self.settings.threshold
        best = np.full(result.owners.shape, round(255 * threshold), np.uint8)
        for number, pose in enumerate(poses, 1):
            cells = pose.candidate.grid
            mask, kinds = _mask_and_parts(pose, evidence, self.settings.scene_weight)
            if not len(foreground := cells.centres()[mask > threshold]):
                continue
            box = bounds([foreground]) + np.tile(cells.step, 2) * OUTWARDS
            if not (found := evidence.pixels.within(intersection(box, cells.box))):
                continue
            window, pixels = found
            value = np.asarray(cells.resize(Image.fromarray((255 * mask).astype(np.uint8)), pixels))
            won = value > best[window]
            np.copyto(best[window], value, where=won)
            np.copyto(result.owners[window], number, where=won)
            np.copyto(result.parts[window], _parts(pose, kinds, pixels), where=won)
        return result


def _mask_and_parts(pose: Pose, evidence: Evidence, scene_weight: float) -> tuple[Floats, Floats]:
    """Return a pose's mask and part probabilities on its own grid, blended with the whole photo's part map."""
    candidate, kinds = pose.candidate, pose.candidate.parts.copy()
    share = candidate.mask / np.maximum(1 - kinds[0], 1e-4)
    if found := candidate.grid.within(evidence.grid.box):
        window, cells = found
        kinds[:, *window] += scene_weight * (resample(evidence.parts, evidence.grid, cells) - kinds[:, *window])
    mask = (share * (1 - kinds[0])).clip(0, 1)
    return np.maximum(mask, joint_mask(pose)), kinds


def _parts(pose: Pose, kinds: Floats, pixels: Grid) -> NDArray[np.uint8]:
    cells = pose.candidate.grid
    fine = pixels.divided(*np.ceil(np.minimum(PART_DETAIL / cells.step, 1) * pixels.size).astype(int).tolist())
    parts = assign_sides(1 + resample(kinds[1:], cells, fine).argmax(axis=0), fine.centres(), pose)
    return np.asarray(Image.fromarray(parts).resize(pixels.size, Image.Resampling.NEAREST))
