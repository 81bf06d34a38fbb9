"""Building each person's prompt from what the search found round them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinpose.core.constraints import GivenPerson
from kinpose.core.geometry import OUTWARDS, Floats, Grid, area, box_iou, inside, intersection
from kinpose.core.prompt import APPROXIMATE, EXACT, Prompt
from kinpose.errors import KinposeError
from kinpose.evidence.network.search import CONFIDENT_PEAK, SAME_ANCHOR_GAP, Detection

MIN_BOX = 4  # In pixels.
SAME_BOX_IOU = 0.6


class Crowd:
    """The detections of one photo. The confident ones are each other's neighbours."""

    def __init__(self, detections: Sequence[Detection]) -> None:
        self._boxes = np.reshape([detection.box for detection in detections], (-1, 4))
        self._anchors = np.reshape([detection.anchor for detection in detections], (-1, 2))
        self._confident = np.array([detection.score > CONFIDENT_PEAK for detection in detections], bool)

    def prompt(self, box: Floats, anchor: Floats | None) -> Prompt:
        """Return the prompt for the person in a box, with the neighbours whom their crop may show."""
        centre, sides = (box[:2] + box[2:]) / 2, np.maximum(box[2:] - box[:2], MIN_BOX)
        box = np.r_[centre - sides / 2, centre + sides / 2]
        near = self._confident & (area(intersection(box + sides.max() * OUTWARDS, self._boxes)) > 0)
        if anchor is None:  # Any anchor in the box may be their own.
            anchor, others = np.full(2, np.nan), near & ~inside(self._anchors, box)
        else:
            sizes = np.sqrt(np.minimum(area(self._boxes), area(box)))
            others = near & (np.hypot(*(self._anchors - anchor).T) >= SAME_ANCHOR_GAP * sizes)
        return Prompt(box, anchor, neighbour_boxes=self._boxes[others], neighbour_anchors=self._anchors[others])

    def given_prompt(self, person: GivenPerson, pixels: Grid) -> Prompt:
        """Return the prompt for a given person, with their joints. Raises `KinposeError` if they are off the photo.

        Their face, or else that of our detection of the same box, tells them from others in it.
        """
        if not area(box := intersection(person.box, pixels.box)):
            raise KinposeError(
                f"given person {person.id} is outside the upright photo of {pixels.columns} x {pixels.rows} pixels"
            )
        ious = box_iou(self._boxes, box)
        if (anchor := person.anchor) is None and ious.max(initial=0) > SAME_BOX_IOU:
            anchor = self._anchors[ious.argmax()]
        if not person.joints:
            return self.prompt(box, anchor)
        strength = np.where(person.joints.confidence < 1, APPROXIMATE, EXACT)
        return replace(self.prompt(box, anchor), joints=person.joints.xy, strength=strength)
