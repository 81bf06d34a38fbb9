"""Giving each pixel of the full-size photo to one person, and to one of their parts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from kinpose.assembly.pose import Pose
from kinpose.body import BONES, KIND_OF_PART, Part
from kinpose.evidence.base import Evidence
from kinpose.grid import Floats, Grid

PART_DETAIL = 8  # The borders between parts are found on a grid at most this many times as fine as the maps.
JOINT_CLAIM = 0.75


@dataclass(frozen=True)
class PaintSettings:
    threshold: float  # The least claim that makes a pixel a person's.
    scene_weight: float  # The whole photo's say in the part map, against the crop's.


def paint(
    poses: Sequence[Pose], evidence: Evidence, settings: PaintSettings
) -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
    """Each pixel's owner (the pose's index + 1) and part. The strongest claim wins, and the first of equal ones."""
    shape = evidence.pixels.rows, evidence.pixels.columns
    owners, parts = np.zeros(shape, np.uint16), np.zeros(shape, np.uint8)
    strongest = np.full(shape, round(255 * settings.threshold), np.uint8)
    for number, pose in enumerate(poses, 1):
        cells = pose.candidate.grid
        claim, kinds = _claim(pose, evidence, settings.scene_weight)
        claimed = cells.centres()[claim > settings.threshold]
        if not len(claimed):
            continue
        bounds = np.r_[claimed.min(axis=0) - cells.step, claimed.max(axis=0) + cells.step]
        if not (found := evidence.pixels.within(bounds.clip(np.tile(cells.box[:2], 2), np.tile(cells.box[2:], 2)))):
            continue
        window, pixels = found
        strength = np.asarray(cells.resize(Image.fromarray((255 * claim).astype(np.uint8)), pixels))
        won = strength > strongest[window]
        np.copyto(strongest[window], strength, where=won)
        np.copyto(owners[window], number, where=won)
        np.copyto(parts[window], _parts(pose, kinds, pixels), where=won)
    return owners, parts


def _claim(pose: Pose, evidence: Evidence, scene_weight: float) -> tuple[Floats, Floats]:
    """On the candidate's grid: the chance that a cell is this person's, and of each kind of part."""
    candidate, kinds = pose.candidate, pose.candidate.parts.copy()
    share = candidate.own / np.maximum(1 - kinds[0], 1e-4)
    if found := candidate.grid.within(evidence.grid.box):
        window, cells = found
        kinds[:, *window] += scene_weight * (evidence.grid.resample(evidence.parts, cells) - kinds[:, *window])
    claim = (share * (1 - kinds[0])).clip(0, 1)
    return np.maximum(claim, joint_spots(pose)), kinds


def joint_spots(pose: Pose) -> Floats:
    """A claim on the cells of the seen joints, as the maps can lose a thin wrist that the pose is sure of."""
    cells, spots = pose.candidate.grid, np.zeros_like(pose.candidate.own)
    at = np.rint(cells.to_cells(pose.xy[pose.seen])).astype(int).clip(0, np.subtract(cells.size, 1))
    spots[at[:, 1], at[:, 0]] = JOINT_CLAIM * pose.visibility[pose.seen]
    return np.asarray(ndimage.maximum_filter(spots, footprint=ndimage.generate_binary_structure(2, 1)))


def _parts(pose: Pose, kinds: Floats, pixels: Grid) -> NDArray[np.uint8]:
    cells = pose.candidate.grid
    fine = pixels.divided(*np.ceil(np.minimum(PART_DETAIL / cells.step, 1) * pixels.size).astype(int).tolist())
    parts = sided(1 + cells.resample(kinds[1:], fine).argmax(axis=0), fine.centres(), pose)
    return np.asarray(Image.fromarray(parts).resize(pixels.size, Image.Resampling.NEAREST))


def sided(kind: NDArray[np.integer], xy: Floats, pose: Pose) -> NDArray[np.uint8]:
    """Kinds of part at these points -> parts, on the side whose bone is nearer."""
    parts = kind.astype(np.uint8)  # The background and the head keep their numbers.
    for left in range(Part.LEFT_TORSO, len(Part), 2):
        here = kind == KIND_OF_PART[left]
        to_left, to_right = (_distance_to_bone(xy[here], pose, Part(side)) for side in (left, left + 1))
        parts[here] = left + (to_right < to_left)
    return parts


def nearest_parts(xy: Floats, pose: Pose) -> NDArray[np.intp]:
    return np.asarray(1 + np.argmin([_distance_to_bone(xy, pose, part) for part in BONES], axis=0))


def _distance_to_bone(xy: Floats, pose: Pose, part: Part) -> Floats:
    """A limb that is probably hidden counts as further away: the pixel more likely shows its twin."""
    ends = list(BONES[part])
    start, end = pose.xy[ends]
    bone, offset = end - start, xy - start
    along = ((offset * bone).sum(axis=1) / max((bone**2).sum(), 1e-9)).clip(0, 1)
    distance = np.hypot(*(offset - along[:, None] * bone).T)
    if part in (Part.LEFT_TORSO, Part.RIGHT_TORSO):
        return np.asarray(distance)
    return np.asarray(distance + 3 * pose.candidate.grid.step[0] * (1 - pose.visibility[ends].mean()))
