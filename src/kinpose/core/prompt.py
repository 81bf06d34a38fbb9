"""`Prompt`: what a source of evidence is told of one person and of their neighbours."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from kinpose.core.candidate import Candidate
from kinpose.core.geometry import Floats
from kinpose.core.skeleton import JOINTS

EXACT, APPROXIMATE = 1.0, 0.5  # Strengths of a named joint: placed by a user, or estimated.


@dataclass(frozen=True)
class Prompt:
    """Whom a crop is about. NaN marks a point that is not given.

    Attributes:
        box: (4,) the person's box. It may leave out their arms.
        anchor: (2,) their anchor.
        joints: (19, 2) positions of their own joints.
        strength: `EXACT` or `APPROXIMATE`, for all of `joints` or for each.
        neighbour_boxes: (k, 4) other people's boxes. They are not drawn: they widen the crop.
        neighbour_anchors: (n, 2) other people's anchors.
        neighbour_joints: (m, 19, 2) other people's visible joints.
    """

    box: Floats
    anchor: Floats = field(default_factory=partial(np.full, 2, np.nan))
    joints: Floats = field(default_factory=partial(np.full, (len(JOINTS), 2), np.nan))
    strength: float | Floats = EXACT
    neighbour_boxes: Floats = field(default_factory=partial(np.empty, (0, 4)))
    neighbour_anchors: Floats = field(default_factory=partial(np.empty, (0, 2)))
    neighbour_joints: Floats = field(default_factory=partial(np.empty, (0, len(JOINTS), 2)))

    @classmethod
    def about(cls, person: Candidate, box: Floats, neighbours: Sequence[Candidate]) -> "Prompt":
        """Return a prompt for a known candidate in a new box, with the anchors that they and their neighbours have."""
        anchors = np.reshape([other.anchor for other in neighbours if other.anchor is not None], (-1, 2))
        return cls(box, np.full(2, np.nan) if person.anchor is None else person.anchor, neighbour_anchors=anchors)

    def transformed(self, transform: Callable[[Floats], Floats]) -> "Prompt":
        """Return the prompt with all its (..., 2) points scaled and shifted by `transform`."""
        return Prompt(
            transform(self.box.reshape(2, 2)).ravel(),
            transform(self.anchor),
            transform(self.joints),
            self.strength,
            transform(self.neighbour_boxes.reshape(-1, 2, 2)).reshape(-1, 4),
            transform(self.neighbour_anchors),
            transform(self.neighbour_joints),
        )
