"""Evidence from the network: one search of the whole photo, then a crop of each person found."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.special import expit, softmax

from kinpose.errors import KinposeError
from kinpose.evidence import contract
from kinpose.evidence.base import Candidate, Evidence
from kinpose.evidence.effort import EFFORTS
from kinpose.evidence.external import JointModel
from kinpose.evidence.pinning import pinned
from kinpose.evidence.runtime import Runtime
from kinpose.evidence.search import FAINTEST_PEAK, SURE_PEAK, Detection, Findings, search
from kinpose.given import Given
from kinpose.grid import OUTWARDS, Floats, Grid, area, box_iou, intersection
from kinpose.settings import DEFAULT_PRESET, Device, Preset

SAME_BOX_IOU = 0.6
AGREEING_IOU = 0.78
PROMISING_QUALITY = 0.2
SMALLEST_BOX = 4  # In pixels.
SMALLEST_BLOB = 150  # In cells of the part map.
CLAIMED_SHARE = 0.1


class NetworkEvidence:
    name = "network"

    def __init__(
        self,
        model: Path,
        threads: int,
        preset: Preset = DEFAULT_PRESET,
        device: Device = "cpu",
        joints: str | None = None,
    ) -> None:
        self._runtime, self._threads, self._effort = Runtime(model, device), threads, EFFORTS[preset]
        self._joints = None if joints is None else JointModel(joints, device)
        self.sha256, self.settings = self._runtime.sha256, {"preset": str(preset), "device": str(device)}
        if self._joints:
            self.settings["joints_sha256"] = self._joints.sha256

    def gather(self, photo: Image.Image, given: Sequence[Given] | None = None) -> Evidence:
        pixels, look = Grid.of_pixels(*photo.size), partial(self._runtime.look, photo)
        with ThreadPoolExecutor(self._threads) as pool:
            if given is None:
                found = search(look, pixels, pool, self._effort)
                candidates = list(pool.map(lambda d: self.describe(photo, d.box, d.anchor, d.score), found.detections))
                missed = _unclaimed_blobs(found, candidates)
                candidates += pool.map(lambda box: self.describe(photo, box, None, FAINTEST_PEAK), missed)
            else:
                found = search(look, pixels, pool, replace(self._effort, finest_step=np.inf))
                candidates = list(pool.map(partial(self._as_given, photo, found.detections), given))
        looks = 0 if any(candidate.pins for candidate in candidates) else self._effort.second_looks
        again = partial(self._second_look, photo) if looks else None
        return Evidence(pixels, found.grid, found.parts, candidates, photo, again, looks)

    def describe(self, photo: Image.Image, box: Floats, anchor: Floats | None, detection: float) -> Candidate:
        """Each crop says where the box really is, and a crop that was far off is taken again."""
        for _ in range(self._effort.most_crops):
            candidate, box = self._crop(photo, box, anchor, detection)
            if candidate.quality < PROMISING_QUALITY or box_iou(box, candidate.box) > AGREEING_IOU:
                break
        return self._with_joints(candidate, photo)

    def _as_given(self, photo: Image.Image, detections: list[Detection], person: Given) -> Candidate:
        """Where two people share a box, a face tells them apart: the pose's, or that of our detection of the box."""
        if not area(box := intersection(person.box, Grid.of_pixels(*photo.size).box)):
            raise KinposeError(
                f"given person {person.id} is outside the upright photo of {photo.width} x {photo.height} pixels"
            )
        same = max(detections, key=lambda detection: float(box_iou(detection.box, box)), default=None)
        if (anchor := person.anchor) is None and same and box_iou(same.box, box) > SAME_BOX_IOU:
            anchor = same.anchor
        candidate = self._with_joints(self._crop(photo, box, anchor, SURE_PEAK)[0], photo)
        return pinned(replace(candidate, id=person.id), person.pins)

    def _second_look(self, photo: Image.Image, box: Floats, anchor: Floats | None) -> Candidate:
        """In a mirror, the network makes other mistakes."""
        return self._with_joints(self._crop(photo, box, anchor, FAINTEST_PEAK, mirrored=True)[0], photo)

    def _with_joints(self, candidate: Candidate, photo: Image.Image) -> Candidate:
        return self._joints.improve(candidate, photo) if self._joints else candidate

    def _crop(
        self, photo: Image.Image, box: Floats, anchor: Floats | None, detection: float, mirrored: bool = False
    ) -> tuple[Candidate, Floats]:
        middle, sides = (box[:2] + box[2:]) / 2, np.maximum(box[2:] - box[:2], SMALLEST_BOX)
        box = np.r_[middle - sides / 2, middle + sides / 2]
        size = contract.crop_size(sides[0] / sides[1], self._effort.crop_patches)
        half = contract.crop_step(box, size) * np.array(size) / 2
        canvas = Grid(np.r_[middle - half, middle + half], *size)
        corners = canvas.to_cells(box.reshape(2, 2)) + 0.5
        spot = None if anchor is None else canvas.to_cells(anchor) + 0.5
        grid, maps, whole = self._runtime.look(
            photo, canvas, contract.prompt_for(corners.ravel(), spot, size), mirrored
        )
        candidate = Candidate(
            box=box,
            anchor=anchor,
            detection=detection,
            quality=float(expit(whole[-1])),
            grid=grid,
            joints=softmax(maps["joints"], axis=(1, 2)),
            shown=expit(maps["shown"]),
            placed=expit(whole[:-1]),
            own=softmax(maps["owner"], axis=0)[1],
            front=expit(maps["front"][0]),
            parts=softmax(maps["parts"], axis=0),
            colours=maps["colours"].transpose(1, 2, 0).round().astype(np.uint8),
        )
        return candidate, intersection(_agreed_box(candidate, maps["box"]), Grid.of_pixels(*photo.size).box)


def _agreed_box(candidate: Candidate, log_reach: Floats) -> Floats:
    """All of a person's cells vote on each edge, and the nearest know best."""
    votes, reach = candidate.grid.centres(), contract.reach_in_cells(log_reach)
    edges = np.tile(votes, 2) + reach * np.tile(candidate.grid.step, 2) * OUTWARDS
    return np.asarray(np.average(edges, (0, 1), (candidate.own[..., None] ** 2 + 1e-9) / (reach + 3) ** 2))


def _unclaimed_blobs(found: Findings, candidates: list[Candidate]) -> list[Floats]:
    """Boxes round people whom the part map shows but no anchor marks. Most have no face in the photo."""
    claimed = np.zeros(found.parts.shape[1:], bool)
    for candidate in candidates:
        if seen := found.grid.within(candidate.grid.box):
            claimed[seen[0]] |= candidate.grid.resample(candidate.own[None], seen[1])[0] > 0.5
    blobs, _ = ndimage.label(found.parts[0] < 0.5)
    boxes = []
    for number, (rows, columns) in enumerate(ndimage.find_objects(blobs), 1):
        claims = claimed[rows, columns][blobs[rows, columns] == number]
        if len(claims) >= SMALLEST_BLOB and claims.mean() < CLAIMED_SHARE:
            boxes.append(found.grid.box_of((rows, columns)))
    return boxes
