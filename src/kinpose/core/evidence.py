"""`Evidence`, the only form in which the later stages know a photo, and the interfaces of its sources."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, TypeAlias, runtime_checkable

from PIL import Image

from kinpose.core.candidate import Candidate, ExternalMask, ExternalPose
from kinpose.core.constraints import GivenPerson
from kinpose.core.geometry import Floats, Grid
from kinpose.core.pose import Pose
from kinpose.core.prompt import Prompt

# From (n, 4, side, side) tiles of colours and a rough mask to (n, side, side) logits of a better mask.
EdgeModel: TypeAlias = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Refiner:
    """A way to ask the source again about the same photo."""

    query: Callable[[Prompt], Candidate]
    budget: int  # The most queries for one photo.


@dataclass(frozen=True)
class Evidence:
    """A photo, a part map of all of it, and its candidates."""

    photo: Image.Image
    grid: Grid  # Of bounded size, however large the photo is.
    parts: Floats  # (7, rows, columns) probabilities on `grid`.
    candidates: list[Candidate]
    refiner: Refiner | None = None
    joint_model: Callable[[Floats], ExternalPose] | None = None  # Takes a box. It too is asked only once.
    mask_model: Callable[[Sequence[Pose]], Sequence[ExternalMask | None]] | None = None  # So is this, for all people.
    edge_model: EdgeModel | None = None

    @cached_property
    def pixels(self) -> Grid:
        """The grid of the photo's own pixels."""
        return Grid.of_pixels(*self.photo.size)


class EvidenceSource(Protocol):
    """A model that turns photos into evidence."""

    settings: dict[str, str]  # What its evidence depends on, beside the model file. Results record these.

    def gather(self, photo: Image.Image, given: Sequence[GivenPerson] | None = None) -> Evidence:
        """Return a candidate for each of the `given` people, in their order, or else for whoever is detected."""


@runtime_checkable
class FollowingSource(EvidenceSource, Protocol):
    """A source that saves work in a video, by being told whom to expect."""

    def follow(self, photo: Image.Image, prompts: Sequence[Prompt], *, thorough: bool) -> Evidence:
        """Return a candidate for each prompt, and for newcomers. Unless it is `thorough`, it may miss small ones."""


@runtime_checkable
class PromptableSource(EvidenceSource, Protocol):
    """A source that can be pointed at somebody, which corrections need."""

    def prompt(self, photo: Image.Image, prompt: Prompt) -> Candidate:
        """Return the candidate whom a prompt is about. Its box may be rough."""
