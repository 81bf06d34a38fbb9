"""Asking the source again: about each person, with the box that their pixels give, and about pixels that nobody has."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np
from scipy import ndimage

from kinpose.assembly.pose import Pose
from kinpose.evidence.base import Candidate, Evidence, claims
from kinpose.grid import Floats, Grid, area, inside

OWNED = 0.4
SURELY_SOMEBODY = 0.7
SMALLEST_BLOB = 40  # In cells of the part map.
MOST_BLOBS = 4


def look_again(evidence: Evidence, poses: Sequence[Pose], pool: Executor) -> Evidence:
    """One more call for each of these people, and a few for people who may have been missed.

    Where there are too few calls for all, they go to those whose size and doubt are greatest.
    """
    if not (look := evidence.second_look) or not poses:
        return evidence
    people = [pose.candidate for pose in poses]
    boxes = np.array([person.grid.box for person in people])

    def revised(person: Candidate) -> Candidate:
        meets = ((boxes[:, :2] < person.grid.box[2:]) & (boxes[:, 2:] > person.grid.box[:2])).all(axis=1)
        rivals = [people[index] for index in np.flatnonzero(meets) if people[index] is not person]
        return merged(person, look(_box_of_pixels(person, rivals, evidence.pixels), person.anchor))

    doubtful = sorted(poses, key=lambda pose: (pose.score - 1) * float(np.sqrt(area(pose.candidate.box))))
    chosen = [pose.candidate for pose in doubtful[: evidence.most_looks]]
    new = dict(zip(map(id, chosen), pool.map(revised, chosen), strict=True))
    left = 0 if people[0].id else evidence.most_looks - len(chosen)  # People who were given are all.
    blobs = _unexplained(evidence, list(new.values()))[:left] if left else []
    candidates = [*(new.get(id(c), c) for c in evidence.candidates), *pool.map(lambda box: look(box, None), blobs)]
    return replace(evidence, candidates=candidates, second_look=None)


def _box_of_pixels(person: Candidate, rivals: Sequence[Candidate], pixels: Grid) -> Floats:
    xy = person.grid.centres()
    won = xy[(person.own > np.maximum(claims(rivals, xy), OWNED)) & inside(xy, pixels.box)]
    if not len(won):
        return person.box
    return np.asarray(np.r_[won.min(axis=0) - person.grid.step / 2, won.max(axis=0) + person.grid.step / 2])


def merged(first: Candidate, second: Candidate) -> Candidate:
    """The mean of two opinions, on the second's grid. Beyond the first's, the second's stands alone."""
    if not (shared := second.grid.within(first.grid.box)):
        return first
    window, cells = shared

    def mean(name: str) -> Floats:
        ours, theirs = (getattr(c, name).reshape(-1, c.grid.rows, c.grid.columns) for c in (second, first))
        both = ours.copy()
        density = cells.step.prod() / first.grid.step.prod() if name == "joints" else 1
        both[:, *window] = (ours[:, *window] + density * first.grid.resample(theirs, cells)) / 2
        return np.asarray(both.reshape(getattr(second, name).shape))

    joints = mean("joints")
    return replace(
        second,
        id=first.id,
        detection=first.detection,
        quality=(first.quality + second.quality) / 2,
        placed=(first.placed + second.placed) / 2,
        joints=joints / joints.sum(axis=(1, 2), keepdims=True),
        shown=mean("shown"),
        own=mean("own"),
        front=mean("front"),
        parts=mean("parts"),
    )


def _unexplained(evidence: Evidence, people: Sequence[Candidate]) -> list[Floats]:
    """Boxes round the largest blobs that surely show somebody, and that are more than a rim round these people."""
    free = evidence.parts[0] < 1 - SURELY_SOMEBODY
    for person in people:
        if found := evidence.grid.within(person.grid.box):
            free[found[0]] &= person.grid.resample(person.own[None], found[1])[0] < OWNED / 2
    blobs, _ = ndimage.label(ndimage.binary_opening(free, iterations=2))
    sizes, windows = np.bincount(blobs.ravel())[1:], ndimage.find_objects(blobs)
    largest = [
        windows[index] for index in np.argsort(-sizes, kind="stable")[:MOST_BLOBS] if sizes[index] >= SMALLEST_BLOB
    ]
    return [evidence.grid.box_of(window) for window in largest]
