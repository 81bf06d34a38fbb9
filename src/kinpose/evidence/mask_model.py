"""Another model's masks of our people, from windows that each hold a few of them at a good size."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec

import numpy as np
from PIL import Image

from kinpose.core.candidate import ExternalMask
from kinpose.core.geometry import OUTWARDS, Floats, Grid, bounds, inside
from kinpose.core.pose import Pose
from kinpose.core.skeleton import FACE, HEAD_TOP, JOINTS, NOSE
from kinpose.errors import KinposeError, ModelError
from kinpose.evidence.refine import mask_box

SAM2 = "sam2"
MIN_SIDE = 64  # Of a person, in pixels. Our own maps of somebody smaller are as fine as the photo.
MAX_WINDOW = 3.0  # Its longer side, against that of each person in it.
MARGIN = 0.1  # Of the same.
POINT_THRESHOLD = 0.6  # On a joint's score times its visibility.
_POINTS = np.setdiff1d(range(len(JOINTS)), [*set(FACE) - {NOSE}, HEAD_TOP])  # Those that lie well inside a body.


class MaskModel:
    """SAM 2.1, named as `sam2` or `sam2:MODEL`. Raises `KinposeError` for another name, and `ModelError`."""

    def __init__(self, name: str, threads: int) -> None:
        kind, _, model = name.partition(":")
        if kind != SAM2:
            raise KinposeError(f"unknown masks {name!r}: give {SAM2}, or {SAM2}:MODEL for another size of it")
        if missing := [module for module in ("torch", "transformers") if not find_spec(module)]:
            raise ModelError(f"the masks {SAM2} need kinpose's `sam` extra: pip install {' '.join(missing)}")
        import torch

        from kinpose.evidence.sam import DEFAULT_SAM, Sam

        torch.set_num_threads(threads)
        self.name = model or DEFAULT_SAM
        self._sam = Sam(self.name)

    def predict(self, photo: Image.Image, people: Sequence[Pose]) -> list[ExternalMask | None]:
        """Return each person's mask. Their sure joints are its positive points, and others' its negative ones."""
        pixels, candidates = Grid.of_pixels(*photo.size), [person.candidate for person in people]
        boxes = np.reshape([mask_box(candidate, candidates, pixels) for candidate in candidates], (-1, 4))
        sure = [p.xy[_POINTS][(p.seen & (p.confidence * p.visibility > POINT_THRESHOLD))[_POINTS]] for p in people]
        xy, owners = np.vstack([np.empty((0, 2)), *sure]), np.repeat(range(len(people)), list(map(len, sure)))
        masks: list[ExternalMask | None] = [None] * len(people)
        for box, members in windows(boxes):
            (rows, columns), region = pixels.within(box) or (np.s_[0 : pixels.rows, 0 : pixels.columns], pixels)
            points = [np.c_[xy - region.box[:2], owners == own][inside(xy, boxes[own])] for own in members]
            image = photo.crop((columns.start, rows.start, columns.stop, rows.stop))
            logits = self._sam.segment(image, boxes[members] - np.tile(region.box[:2], 2), points)
            for member, own in zip(members, logits, strict=True):
                masks[member] = ExternalMask(region.divided(*own.shape[::-1]), own)
        return masks


def windows(boxes: Floats) -> Iterator[tuple[Floats, list[int]]]:
    """Group the (n, 4) boxes that are large enough, largest first. Yields each group's window and indices."""
    sides = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
    padded = boxes + MARGIN * sides[:, None] * OUTWARDS
    left = np.argsort(-sides, kind="stable")[: (sides >= MIN_SIDE).sum()].tolist()
    while left:
        window, members = padded[left[0]], []
        for index in left:
            wider = bounds([window, padded[index]])
            if (wider[2:] - wider[:2]).max() <= MAX_WINDOW * sides[index]:
                window = wider
                members.append(index)
        left = [index for index in left if index not in members]
        yield window, members
