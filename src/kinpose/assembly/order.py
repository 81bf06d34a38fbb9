"""Who stands in front of whom."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from kinpose.assembly.pose import Pose
from kinpose.body import FACE
from kinpose.grid import Floats, Grid, area
from kinpose.logistic import Cues, Logistic, logit

Pair = tuple[int, int]

CONTACT_GRID = 512  # Along the photo's longer side.
CONTACT_CELLS = 2


def touching(owners: NDArray[np.uint16]) -> list[Pair]:
    """The indices, lower first, of people whose pixels meet or nearly do."""
    stride = max(max(owners.shape) // CONTACT_GRID, 1)
    coarse, pairs = owners[::stride, ::stride], set()
    for index, window in enumerate(ndimage.find_objects(coarse)):
        if window:
            around = coarse[tuple(slice(max(s.start - CONTACT_CELLS, 0), s.stop + CONTACT_CELLS) for s in window)]
            beside = around[ndimage.maximum_filter(around == index + 1, 2 * CONTACT_CELLS + 1)]
            pairs |= {(index, other - 1) for other in np.unique(beside).tolist() if other > index + 1}
    return sorted(pairs)


def leads_by(in_front: Logistic, poses: Sequence[Pose], owners: NDArray[np.uint16]) -> Callable[[Pair], float]:
    return lambda pair: float(in_front.log_odds(depth_cues(poses, pair, owners)))


def depth_cues(poses: Sequence[Pose], pair: Pair, owners: NDArray[np.uint16]) -> Cues:
    """Signs that the pair's first person is in front. Swapping the pair negates each."""
    first, second = (_signs(poses[a], poses[b], a + 1, b + 1, owners) for a, b in (pair, pair[::-1]))
    return {name: np.asarray(first[name] - second[name]) for name in first}


def _signs(pose: Pose, other: Pose, number: int, other_number: int, owners: NDArray[np.uint16]) -> dict[str, float]:
    pixels = Grid.of_pixels(*owners.shape[::-1])
    under_other = pixels.read(owners, other.candidate.grid.centres())
    contact = (under_other == number) & ndimage.maximum_filter(under_other == other_number, 9)
    covered = (pixels.read(owners, other.xy) == number) & other.placed
    size = np.sqrt(area(pose.candidate.box) + area(other.candidate.box))
    return {
        "front": float(logit(other.candidate.front[contact].mean())) if contact.any() else 0.0,
        "covers": float(np.log1p((covered * (1 - other.visibility)).sum())),
        "lower": float(np.tanh(4 * (pose.candidate.box[3] - other.candidate.box[3]) / size) / 2),
        "lower_face": float(np.tanh(4 * _face_height(pose, other) / size) / 2),
        "larger": float(np.log(area(pose.candidate.box)) / 2),
    }


def _face_height(pose: Pose, other: Pose) -> Floats:
    return np.asarray(pose.xy[FACE, 1].mean() - other.xy[FACE, 1].mean())


def front_to_back(nearness: Sequence[float], leads: Mapping[Pair, float]) -> list[int]:
    """All people in one order. `leads[a, b]` is positive where a seems to stand in front of b.

    The surest pairs are fixed first, and one that would close a cycle gives way (Tideman's ranked pairs).
    `nearness` settles whatever the pairs leave open.
    """
    followers: dict[int, list[int]] = defaultdict(list)
    waiting = [0] * len(nearness)
    for pair, lead in sorted(leads.items(), key=lambda item: -abs(item[1])):
        front, back = pair if lead >= 0 else pair[::-1]
        if front not in _reachable(back, followers):
            followers[front].append(back)
            waiting[back] += 1
    ready = sorted((-nearness[person], person) for person, count in enumerate(waiting) if not count)
    order = []
    while ready:
        order.append(person := heapq.heappop(ready)[1])
        for follower in followers[person]:
            waiting[follower] -= 1
            if not waiting[follower]:
                heapq.heappush(ready, (-nearness[follower], follower))
    return order


def _reachable(start: int, followers: dict[int, list[int]]) -> Iterator[int]:
    seen, stack = {start}, [start]
    while stack:
        yield (person := stack.pop())
        fresh = set(followers[person]) - seen
        seen |= fresh
        stack += fresh
