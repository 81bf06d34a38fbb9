"""Poses and their pixels -> the people of a scene, numbered from the front unless they came with ids."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from kinpose.assembly.decrees import enforce
from kinpose.assembly.occlusion import joints_of, sticks_of
from kinpose.assembly.order import Pair, touching
from kinpose.assembly.pose import Pose
from kinpose.evidence.base import Evidence
from kinpose.scene import Person

# The people from front to back, the person image and the part image.
Assembled: TypeAlias = tuple[tuple[Person, ...], NDArray[np.uint16], NDArray[np.uint8]]
Ordering: TypeAlias = Callable[[Sequence[float], Mapping[Pair, float]], list[int]]

DECREED = 1e6  # A lead that no evidence outweighs.


def assemble(
    poses: Sequence[Pose],
    owners: NDArray[np.uint16],
    parts: NDArray[np.uint8],
    lead: Callable[[Pair], float],
    front_to_back: Ordering,
    evidence: Evidence,
) -> Assembled:
    """A pose that won no pixel is nobody. `owners` holds each pose's index + 1, and is renumbered to the ids.

    `lead` gives the log odds that the first is in front, for a pair who touch.
    """
    if not poses:
        return (), owners, parts
    enforce(poses, evidence.gifts, owners, parts)
    windows, contacts = ndimage.find_objects(owners, len(poses)), touching(owners)
    leads = {pair: lead(pair) for pair in contacts} | _decreed(poses, evidence.orders)
    # Of people who do not touch, the one who reaches lower in the photo is the nearer, and then the taller.
    nearness = [window[0].stop - 0.1 * window[0].start if window else 0 for window in windows]
    order = [index for index in front_to_back(nearness, leads) if windows[index]]

    places = {index: place for place, index in enumerate(order)}
    ids = np.zeros(len(poses) + 1, np.uint16)
    ids[1:][order] = [poses[index].candidate.id or place + 1 for index, place in places.items()]
    for row in owners:  # Row by row, as indexing makes a 64-bit copy.
        row[:] = ids[row]
    behind: dict[int, list[int]] = {index: [] for index in order}
    for front, back in sorted(sorted(places[index] for index in pair) for pair in contacts):
        behind[order[back]].append(int(ids[order[front] + 1]))

    people = []
    for index in order:
        joints, (rows, columns) = joints_of(poses[index], id := int(ids[index + 1]), owners), windows[index]
        box = columns.start, rows.start, columns.stop, rows.stop
        people.append(Person(id, round(poses[index].score, 4), box, tuple(behind[index]), joints, sticks_of(joints)))
    return tuple(people), owners, parts


def _decreed(poses: Sequence[Pose], orders: Sequence[tuple[int, int]]) -> dict[Pair, float]:
    index = {pose.candidate.id: place for place, pose in enumerate(poses)}
    pairs = [(index[front], index[back]) for front, back in orders if front in index and back in index]
    return {(min(a, b), max(a, b)): DECREED * rank * (1 if a < b else -1) for rank, (a, b) in enumerate(pairs, 1)}
