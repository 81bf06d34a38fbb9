"""Querying the source again: for each person with the box of their own pixels, and for pixels that nobody explains."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np
from scipy import ndimage

from kinpose.core.candidate import Candidate, max_mask
from kinpose.core.evidence import Evidence, Refiner
from kinpose.core.geometry import OUTWARDS, Floats, Grid, area, bounds, inside, intersection
from kinpose.core.pose import Pose
from kinpose.core.prompt import Prompt
from kinpose.core.resampling import resample
from kinpose.core.skeleton import ARMS

BOX_MASK_THRESHOLD, BOX_JOINT_THRESHOLD = 0.4, 0.3
BOX_MODE_THRESHOLD = 0.4  # Against the peak of an arm's heatmap.
FOREGROUND_THRESHOLD = 0.7
MIN_UNEXPLAINED_CELLS = 40  # In cells of the part map.
MAX_BLOBS = 4


def query_again(
    evidence: Evidence, refiner: Refiner, poses: Sequence[Pose], pool: Executor, *, find_missed: bool
) -> Evidence:
    """Return final evidence, in which the candidates of `poses` are averaged with a second answer.

    Candidates keep their order. If the budget is short, it goes to the largest and most doubtful people. With
    `find_missed`, what is left of it adds candidates for blobs that nobody explains.
    """
    if not poses:
        return replace(evidence, refiner=None)

    def refined(pose: Pose) -> Candidate:
        return average_candidates(pose.candidate, refiner.query(_prompt_for(pose, poses, evidence.pixels)))

    doubtful = sorted(poses, key=lambda pose: (pose.score - 1) * float(np.sqrt(area(pose.candidate.box))))
    chosen = doubtful[: refiner.budget]
    new = {id(pose.candidate): answer for pose, answer in zip(chosen, pool.map(refined, chosen), strict=True)}
    candidates = [new.get(id(candidate), candidate) for candidate in evidence.candidates]
    if find_missed and (left := refiner.budget - len(chosen)):
        boxes = _unexplained_boxes(evidence, list(new.values()))[:left]
        candidates += pool.map(lambda box: refiner.query(Prompt(box)), boxes)
    return replace(evidence, candidates=candidates, refiner=None)


def _prompt_for(pose: Pose, poses: Sequence[Pose], pixels: Grid) -> Prompt:
    """Return a prompt with the neighbours' poses, and a box round the person's pixels, joints and possible arms.

    It names no neighbour's box, so the crop is a close one: the first, wide crop has shown how far the arms reach.
    """
    person = pose.candidate
    others = [
        other for other in poses if other is not pose and area(intersection(other.candidate.box, person.grid.box))
    ]
    box = mask_box(person, [other.candidate for other in others], pixels)
    arms = person.heatmaps[ARMS][person.presence[ARMS] > BOX_JOINT_THRESHOLD]
    possible = person.grid.centres()[(arms > BOX_MODE_THRESHOLD * arms.max(axis=(1, 2), keepdims=True)).any(axis=0)]
    box = intersection(bounds([box, pose.xy[pose.confidence > BOX_JOINT_THRESHOLD], possible]), pixels.box)
    seen = np.reshape([np.where(other.seen[:, None], other.xy, np.nan) for other in others], (-1, *pose.xy.shape))
    return replace(Prompt.about(person, box, [other.candidate for other in others]), neighbour_joints=seen)


def mask_box(person: Candidate, people: Sequence[Candidate], pixels: Grid) -> Floats:
    """Return the box of the cells where this person's mask beats those of all other `people`."""
    near = area(intersection(np.reshape([other.grid.box for other in people], (-1, 4)), person.grid.box))
    others = [people[index] for index in np.flatnonzero(near) if people[index] is not person]
    xy = person.grid.centres()
    won = xy[(person.mask > np.maximum(max_mask(others, xy), BOX_MASK_THRESHOLD)) & inside(xy, pixels.box)]
    if not len(won):
        return person.box
    return np.asarray(bounds([won]) + np.tile(person.grid.step / 2, 2) * OUTWARDS)


def average_candidates(first: Candidate, second: Candidate) -> Candidate:
    """Average two answers about one person, on the second's grid. Beyond the first's grid, the second stands alone."""
    if not (shared := second.grid.within(first.grid.box)):
        return first
    window, cells = shared

    def mean(old: Floats, new: Floats, scale: float = 1) -> Floats:
        planes = new.reshape(-1, *new.shape[-2:]).copy()
        resampled = resample(old.reshape(-1, *old.shape[-2:]), first.grid, cells)
        planes[:, *window] = (planes[:, *window] + scale * resampled) / 2
        return planes.reshape(new.shape)

    def optional_mean(old: Floats | None, new: Floats | None) -> Floats | None:
        return new if old is None or new is None else mean(old, new)

    heatmaps = mean(first.heatmaps, second.heatmaps, cells.step.prod() / first.grid.step.prod())
    return replace(
        second,
        detection_score=first.detection_score,
        quality=(first.quality + second.quality) / 2,
        presence=(first.presence + second.presence) / 2,
        heatmaps=heatmaps / heatmaps.sum(axis=(1, 2), keepdims=True),
        mask=mean(first.mask, second.mask),
        parts=mean(first.parts, second.parts),
        visibility=optional_mean(first.visibility, second.visibility),
        in_front=optional_mean(first.in_front, second.in_front),
    )


def _unexplained_boxes(evidence: Evidence, people: Sequence[Candidate]) -> list[Floats]:
    """Return the boxes of the largest foreground blobs that are more than a rim round these people."""
    free = evidence.parts[0] < 1 - FOREGROUND_THRESHOLD
    for person in people:
        if found := evidence.grid.within(person.grid.box):
            free[found[0]] &= resample(person.mask[None], person.grid, found[1])[0] < BOX_MASK_THRESHOLD / 2
    blobs, _ = ndimage.label(ndimage.binary_opening(free, iterations=2))
    sizes, windows = np.bincount(blobs.ravel())[1:], ndimage.find_objects(blobs)
    largest = np.argsort(-sizes, kind="stable")[:MAX_BLOBS]
    return [evidence.grid.box_of(windows[index]) for index in largest if sizes[index] >= MIN_UNEXPLAINED_CELLS]
