"""`Pose`, one choice of joints from a candidate's maps, and `Segmentation`, poses with their pixels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kinpose.core.candidate import Candidate
from kinpose.core.constraints import FixedJoints, GivenPerson
from kinpose.core.geometry import Floats, Grid
from kinpose.core.logistic import Cues
from kinpose.core.skeleton import MIN_JOINT_SCORE, Flag, Keypoint
from kinpose.core.window import BodyWindow


@dataclass(frozen=True)
class Pose:
    """A person on the way through the pipeline. Each stage returns copies with what it has found out."""

    candidate: Candidate
    score: float
    xy: Floats  # (19, 2) in the photo. The next four are (19,).
    confidence: Floats  # In each position. 0 where it comes from the limb prior.
    visibility: Floats  # The probability of being seen.
    placed: NDArray[np.bool_]  # The evidence gives the position, where otherwise it is a guess.
    seen: NDArray[np.bool_]
    cues: Cues  # Scalar features of the person, for the fitted classifiers.
    joint_cues: Cues  # (19,) features of the joints.
    given: GivenPerson | None = None
    window: BodyWindow | None = None  # From the group solver.
    alternatives: Sequence["Pose"] = ()  # Runners-up, among which a segmenter may choose.
    energy_gap: float = 0.0  # Of a runner-up: its energy above the solver's choice.

    @property
    def extra_keypoints(self) -> Mapping[str, Keypoint]:
        """The hands, face and feet that were given, or that an external model found."""
        external = self.candidate.external
        return {**(external.extras if external else {}), **(self.given.extra_keypoints if self.given else {})}

    @property
    def final_score(self) -> float:
        """`score`, or with an external pose the geometric mean of it and that model's own."""
        if not (external := self.candidate.external):
            return self.score
        confident = external.scores[external.scores >= MIN_JOINT_SCORE]
        return float(np.sqrt(self.score * (confident.mean() if len(confident) else MIN_JOINT_SCORE)))

    def with_cues(self, cues: Mapping[str, Floats | float]) -> Self:
        """Return a copy with these cues of the person added."""
        return replace(self, cues={**self.cues, **{name: np.asarray(cue) for name, cue in cues.items()}})

    def constrained(self) -> Self:
        """Return a copy that has the given joints exactly, which the heatmaps hold only roughly."""
        if not (given := FixedJoints.of(self.given, self.candidate.external)):
            return self
        fixed, flags = given.has_position, given.flags
        visible, unseen = flags == Flag.VISIBLE, np.isin(flags, (Flag.HIDDEN, Flag.ABSENT))
        return replace(
            self,
            xy=np.where(fixed[:, None], given.xy, self.xy),
            confidence=np.where(fixed, given.confidence, self.confidence),
            visibility=np.where(visible | unseen, visible, self.visibility),
            placed=(self.placed | fixed | (flags > Flag.ABSENT)) & (flags != Flag.ABSENT),
            seen=(self.seen | visible) & ~unseen,
        )


@dataclass(frozen=True)
class Segmentation:
    """Poses with their pixels, at the photo's full size."""

    poses: Sequence[Pose]
    owners: NDArray[np.uint16]  # (height, width): the index of each pixel's pose plus 1, or 0.
    parts: NDArray[np.uint8]  # (height, width): each pixel's `Part`.

    @classmethod
    def blank(cls, poses: Sequence[Pose], pixels: Grid) -> Self:
        """Return one in which every pixel is background."""
        shape = pixels.rows, pixels.columns
        return cls(poses, np.zeros(shape, np.uint16), np.zeros(shape, np.uint8))

    def only(self, indices: Sequence[int]) -> "Segmentation":
        """Return one with just these poses, in this order. The others' pixels become background."""
        numbers = np.zeros(len(self.poses) + 1, np.uint16)
        numbers[1:][list(indices)] = np.arange(1, len(indices) + 1)
        return Segmentation(
            [self.poses[index] for index in indices], owners := numbers[self.owners], self.parts * (owners > 0)
        )

    @cached_property
    def pixels(self) -> Grid:
        """The grid of the label images."""
        return Grid.of_pixels(*self.owners.shape[::-1])
