"""A scene's evidence, kept so that corrections cost no new look at the photo."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from kinpose.correcting import constraints
from kinpose.correcting.people import as_given, matched, newcomer
from kinpose.corrections import (
    MOST_CORRECTIONS,
    AddPerson,
    Correction,
    GiveRegion,
    MarkJoint,
    MoveJoint,
    PutInFront,
    RemovePerson,
    SwapSides,
)
from kinpose.errors import CorrectionError
from kinpose.evidence.base import Candidate, Evidence, Gift
from kinpose.evidence.network import NetworkEvidence
from kinpose.grid import inside
from kinpose.photo import Photo
from kinpose.scene import Scene

if TYPE_CHECKING:
    from kinpose.estimator import Estimator


class Editor:
    """From `Estimator.edit`. A scene that this estimator did not make keeps its joints until they are corrected."""

    def __init__(self, estimator: "Estimator", scene: Scene) -> None:
        if not isinstance(source := estimator.source, NetworkEvidence):
            raise CorrectionError("corrections need the evidence `network`")
        self.scene, self._estimator, self._source = scene, estimator, source
        self._photo = Photo(scene.open_photo(), scene.image.sha256, scene.image.path)
        self._newcomers: dict[AddPerson, Candidate] = {}
        self._evidence = self._own_evidence() or source.gather(self._photo.image, list(map(as_given, scene)))

    def solve(self, corrections: Sequence[Correction]) -> Scene:
        """The scene under all of these, in their order. To undo one, leave it out."""
        if len(corrections) > MOST_CORRECTIONS:
            raise CorrectionError(f"{len(corrections):,} corrections are above the limit of {MOST_CORRECTIONS:,}")
        if not corrections:
            return self.scene
        draft = _Draft(self._evidence, {person.id for person in self.scene if person.edited})
        for correction in corrections:
            self._apply(correction, draft)
        evidence = replace(
            self._evidence, candidates=list(draft.people.values()), gifts=draft.gifts, orders=draft.orders
        )
        solved = self._estimator.scene_of(self._photo, evidence, self.scene.made_by)
        people = tuple(replace(person, edited=person.id in draft.edited) for person in solved)
        return replace(solved, people=people, image=self.scene.image)

    def _own_evidence(self) -> Evidence | None:
        if self.scene.made_by != self._estimator.made_by() or any(person.edited for person in self.scene):
            return None
        evidence = self._estimator.solver.reconsider(self._source.gather(self._photo.image))
        people = matched(self.scene, evidence)
        return None if people is None else replace(evidence, candidates=people, second_look=None)

    def _apply(self, correction: Correction, draft: "_Draft") -> None:
        match correction:
            case MoveJoint(person, joint, x, y):
                draft[person] = constraints.with_joint(draft[person], joint, (x, y))
            case MarkJoint(person, joint, state):
                draft[person] = constraints.with_joint(draft[person], joint, flag=constraints.FLAGS[state])
            case SwapSides(person, limbs):
                draft[person] = constraints.swapped(draft[person], limbs)
            case PutInFront(person, other):
                draft[person], draft[other] = constraints.ordered(draft[person], draft[other])
                draft.orders.append((person, other))
            case GiveRegion(person, outline, with_background):
                draft.give(Gift(person, np.array(outline), with_background))
            case RemovePerson(person):
                del draft[person]
            case AddPerson(x, y):
                if not inside(at := np.array([x, y]), self._evidence.pixels.box):
                    raise CorrectionError(f"({x:g}, {y:g}) is outside the photo")
                if correction not in self._newcomers:
                    self._newcomers[correction] = newcomer(
                        self._source, self._photo.image, at, self._evidence.candidates
                    )
                draft.add(self._newcomers[correction])
            case _:
                raise CorrectionError(f"expected a correction, got {type(correction).__name__}")


class _Draft:
    """The people by id, while corrections are applied."""

    def __init__(self, evidence: Evidence, edited: set[int]) -> None:
        self.people = {candidate.id: candidate for candidate in evidence.candidates if candidate.id}
        self._last_id = max(self.people, default=0)
        self.edited = edited
        self.gifts: list[Gift] = []
        self.orders: list[tuple[int, int]] = []

    def __getitem__(self, id: int) -> Candidate:
        return self.people[self._known(id)]

    def __setitem__(self, id: int, candidate: Candidate) -> None:
        self.people[id] = candidate
        self.edited.add(id)

    def __delitem__(self, id: int) -> None:
        del self.people[self._known(id)]

    def _known(self, id: int) -> int:
        if id not in list(self.people):  # A list, as an id from outside may be of any type.
            raise CorrectionError(f"nobody has the id {id!r}; the ids are {sorted(self.people)}")
        return id

    def add(self, candidate: Candidate) -> None:
        self._last_id += 1
        self[self._last_id] = replace(candidate, id=self._last_id)

    def give(self, gift: Gift) -> None:
        if gift.to is not None:
            self.edited.add(self._known(gift.to))
        self.people = {id: constraints.after_gift(candidate, gift) for id, candidate in self.people.items()}
        self.gifts.append(gift)
