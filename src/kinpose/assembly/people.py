"""Poses and their pixels -> the people of a scene, numbered from the front."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from kinpose.assembly.occlusion import joints_of, sticks_of
from kinpose.assembly.order import Pair
from kinpose.assembly.pose import Pose
from kinpose.scene import Person

# The people from front to back, the person image and the part image.
Assembled: TypeAlias = tuple[tuple[Person, ...], NDArray[np.uint16], NDArray[np.uint8]]
Ordering: TypeAlias = Callable[[Sequence[float], Mapping[Pair, float]], list[int]]


def assemble(
    poses: Sequence[Pose], owners: NDArray[np.uint16], leads: Mapping[Pair, float], front_to_back: Ordering
) -> tuple[Person, ...]:
    """A pose that won no pixel is nobody. `owners` holds each pose's index + 1, and is renumbered to the ids.

    `leads` has the log odds that the first is in front, for each pair who touch.
    """
    if not poses:
        return ()
    windows = ndimage.find_objects(owners, len(poses))
    # Of people who do not touch, the one who reaches lower in the photo is the nearer, and then the taller.
    nearness = [window[0].stop - 0.1 * window[0].start if window else 0 for window in windows]
    order = [index for index in front_to_back(nearness, leads) if windows[index]]

    ids = np.zeros(len(poses) + 1, np.uint16)
    ids[1:][order] = np.arange(1, len(order) + 1)
    for row in owners:  # Row by row, as indexing makes a 64-bit copy.
        row[:] = ids[row]
    behind: dict[int, list[int]] = {id: [] for id in range(1, len(order) + 1)}
    for front, back in sorted(sorted(ids[1:][list(pair)].tolist()) for pair in leads):
        behind[back].append(front)

    people = []
    for id, index in enumerate(order, 1):
        joints, (rows, columns) = joints_of(poses[index], id, owners), windows[index]
        box = columns.start, rows.start, columns.stop, rows.stop
        people.append(Person(id, round(poses[index].score, 4), box, tuple(behind[id]), joints, sticks_of(joints)))
    return tuple(people)
