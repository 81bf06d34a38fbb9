"""The positions that each of a person's joints may take: the modes of its heatmap, with the cues at each."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from kinpose._utils.kernels import kernel
from kinpose.core.candidate import VISIBILITY_PRIOR, Candidate, max_mask
from kinpose.core.geometry import Floats, Grid, inside
from kinpose.core.logistic import Cues
from kinpose.core.pose import Pose
from kinpose.core.skeleton import ELBOWS, MIRROR, WRISTS
from kinpose.decode.cues import cues_at, joint_tolerances
from kinpose.decode.heatmaps import gaussian_blur, mean_shift

MAX_MODES = 24
MODE_THRESHOLD = 0.02  # Against a joint's heaviest.
ARM_PEAK_THRESHOLD, MAX_ARM_PEAKS = 0.2, 6  # Of elbows, and of wrists, in one crop.
SPACING = 2  # Between modes, in the joint's tolerances.


@dataclass(frozen=True)
class Modes:
    """Arrays of (19, modes). A joint's first mode is its heaviest, and one with few is padded."""

    xy: Floats
    real: NDArray[np.bool_]  # Not padding.
    cues: Cues
    located: NDArray[np.bool_]  # (19,). Any other joint's map means nothing: its one place is the limb prior's.

    @classmethod
    def of(cls, pose: Pose, neighbours: Sequence[Candidate], pixels: Grid, *, with_arm_peaks: bool) -> "Modes":
        """Find the modes of a decoded pose's heatmaps, and read its own and its neighbours' maps at each.

        `with_arm_peaks` lets the arms also take anybody's seen elbows and wrists.
        """
        candidate, located = pose.candidate, pose.confidence > 0
        cells, real = _find_modes(candidate, located)
        if with_arm_peaks and candidate.arm_joints is not None:
            cells, real = _with_arm_peaks(candidate.arm_joints, located, cells, real)
        joints = np.nonzero(real)[0].copy()
        found = cues_at(candidate, joints, cells[real], pixels)
        xy = np.where(located[:, None, None], candidate.grid.to_photo(cells), pose.xy[:, None])
        found["rival"] = max_mask(neighbours, xy[real])
        found["twin"] = _neighbour_keypoints(neighbours, xy[real], joints)
        found["anybody"] = _arm_peak_heights(candidate, xy[real], joints)
        cues = {name: np.zeros(real.shape) for name in found}
        for name, cue in cues.items():
            cue[real] = found[name]
        return cls(xy, real, cues, located)


def _find_modes(candidate: Candidate, located: NDArray[np.bool_]) -> tuple[Floats, NDArray[np.bool_]]:
    """Return (19, modes, 2) cells, the highest first and spaced apart by NMS, and which of them are no padding."""
    maps, sigmas = candidate.heatmaps, joint_tolerances(candidate)
    # Smoothing spreads even a confident joint over its tolerance, where the map itself says that it is not.
    possible = located[:, None, None] & (maps >= MODE_THRESHOLD * maps.max(axis=(1, 2), keepdims=True))
    spots, kept = _spaced_peaks(gaussian_blur(maps, sigmas), possible, SPACING * sigmas)
    spots, kept = spots[:, kept.any(axis=0)], kept[:, kept.any(axis=0)]
    # Peaks are refined to a fraction of a cell. A mode on a slope would slide off, and stays.
    joints = np.nonzero(kept)[0].copy()
    peaks = mean_shift(maps, joints, spots[kept], sigmas[joints])
    on_peak = (np.abs(peaks - spots[kept]).max(axis=1) <= 1) | (np.nonzero(kept)[1] == 0)
    spots[kept] = np.where(on_peak[:, None], peaks, spots[kept])
    return spots, kept


@kernel
def _spaced_peaks(heights: Floats, possible: NDArray[np.bool_], gaps: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    spots, kept = np.zeros((len(heights), MAX_MODES, 2)), np.zeros((len(heights), MAX_MODES), np.bool_)
    columns = heights.shape[2]
    for joint in range(len(heights)):
        left, allowed = heights[joint].ravel(), possible[joint].ravel()
        best = left.argmax()
        open_cells = np.flatnonzero(allowed & (left > MODE_THRESHOLD * left[best]))
        for mode in range(MAX_MODES):
            row, column = divmod(best, columns)
            spots[joint, mode, 0], spots[joint, mode, 1], kept[joint, mode] = column, row, True
            apart = (open_cells // columns - row) ** 2 + (open_cells % columns - column) ** 2
            open_cells = open_cells[apart >= gaps[joint] ** 2]
            if not len(open_cells):
                break
            best = open_cells[left[open_cells].argmax()]
    return spots, kept


def _with_arm_peaks(
    maps: Floats, located: NDArray[np.bool_], cells: Floats, real: NDArray[np.bool_]
) -> tuple[Floats, NDArray[np.bool_]]:
    """Add anybody's seen elbows and wrists to the modes of both arms, unless a mode is there already."""
    cells, real = np.pad(cells, [(0, 0), (0, MAX_ARM_PEAKS), (0, 0)]), np.pad(real, [(0, 0), (0, MAX_ARM_PEAKS)])
    for heights, pair in zip(maps, (ELBOWS, WRISTS), strict=True):
        is_peak = (heights == ndimage.maximum_filter(heights, 5)) & (heights > ARM_PEAK_THRESHOLD)
        peaks = np.argwhere(is_peak)[np.argsort(-heights[is_peak], kind="stable")[:MAX_ARM_PEAKS], ::-1]
        for joint in compress(pair, located[pair]):
            count = real[joint].sum()
            new = peaks[np.abs(peaks[:, None] - cells[joint, :count]).max(axis=2).min(axis=1) > 1.5]
            cells[joint, count : count + len(new)], real[joint, count : count + len(new)] = new, True
    return cells[:, real.any(axis=0)], real[:, real.any(axis=0)]


def _arm_peak_heights(candidate: Candidate, xy: Floats, joints: NDArray[np.intp]) -> Floats:
    """Return how clearly somebody's seen joint of the same kind is at each point: 0 but for elbows and wrists."""
    found = np.zeros(len(xy))
    if candidate.arm_joints is not None:
        for heights, pair in zip(candidate.arm_joints, (ELBOWS, WRISTS), strict=True):
            own = np.isin(joints, pair)
            found[own] = candidate.grid.read(ndimage.maximum_filter(heights, 3), xy[own])
    return found


def _neighbour_keypoints(neighbours: Sequence[Candidate], xy: Floats, joints: NDArray[np.intp]) -> Floats:
    """Return how confidently a neighbour sees their own keypoint of the same kind, left or right, at each point."""
    confidence = np.zeros(len(xy))
    for other in neighbours:
        column, row = np.rint(other.grid.to_cells(xy)).clip(0, np.subtract(other.grid.size, 1)).astype(int).T
        peaks = other.heatmaps.max(axis=(1, 2))
        for side in (joints, np.array(MIRROR)[joints]):
            height = np.sqrt(other.heatmaps[side, row, column] / peaks[side]) * inside(xy, other.grid.box)
            visibility = VISIBILITY_PRIOR if other.visibility is None else other.visibility[side, row, column]
            confidence = np.maximum(confidence, height * other.presence[side] * visibility)
    return confidence
