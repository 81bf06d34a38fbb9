"""The pixels that the user's word settles, whatever the method made of them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

from kinpose.assembly.paint import nearest_parts, sided
from kinpose.assembly.pose import Pose
from kinpose.body import KIND_OF_PART, Flag
from kinpose.evidence.base import Gift
from kinpose.grid import OUTWARDS, Floats, Grid, inside

SPOT = 1.2  # The radius of the least that a person is given, in cells of their maps.


def enforce(poses: Sequence[Pose], gifts: Sequence[Gift], owners: NDArray[np.uint16], parts: NDArray[np.uint8]) -> None:
    """Regions go where they were given. Somebody who was given keeps some pixels, also under a joint called visible."""
    pixels, numbers = Grid.of_pixels(*owners.shape[::-1]), {p.candidate.id: n for n, p in enumerate(poses, 1)}

    def give(number: int, outline: Floats, with_background: bool) -> None:
        if not (found := pixels.within(np.r_[outline.min(axis=0), outline.max(axis=0)] + OUTWARDS)):
            return
        window, cells = found
        taken = region(outline, cells) & (owners[window] != number) & ((owners[window] > 0) | with_background)
        owners[window][taken] = number
        if number:
            xy, kinds, pose = (
                cells.to_photo(np.argwhere(taken)[:, ::-1] * 1.0),
                KIND_OF_PART[parts[window][taken]],
                poses[number - 1],
            )
            kinds[kinds == 0] = KIND_OF_PART[nearest_parts(xy[kinds == 0], pose)]
        parts[window][taken] = sided(kinds, xy, pose) if number else 0

    def spot(number: int, xy: Floats) -> None:
        turns = np.linspace(0, 2 * np.pi, 16, endpoint=False)
        radius = max(SPOT * poses[number - 1].candidate.grid.step[0], 2)
        give(number, xy + radius * np.c_[np.cos(turns), np.sin(turns)], with_background=True)

    for gift in gifts:
        if gift.to is None or gift.to in numbers:
            give(0 if gift.to is None else numbers[gift.to], gift.outline, gift.with_background)
    if not (given := [(number, pose) for number, pose in enumerate(poses, 1) if pose.candidate.id]):
        return
    for number, pose in given:
        if pins := pose.candidate.pins:
            for xy in pose.xy[(pins.flags == Flag.VISIBLE) & inside(pose.xy, pixels.box)]:
                if pixels.read(owners, xy) != number:
                    spot(number, xy)
    windows = ndimage.find_objects(owners, len(poses))
    for number, pose in given:
        if not windows[number - 1]:
            spot(
                number,
                pose.xy[np.argmax(pose.visibility + inside(pose.xy, pixels.box))].clip(0, np.subtract(pixels.size, 1)),
            )


def region(outline: Floats, cells: Grid) -> NDArray[np.bool_]:
    """The cells within a polygon."""
    picture = Image.new("1", cells.size)
    ImageDraw.Draw(picture).polygon(cells.to_cells(outline).round().ravel().tolist(), 1)
    return np.asarray(picture)
