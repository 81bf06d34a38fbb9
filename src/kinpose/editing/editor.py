"""`Editor`: a scene's evidence, kept so that the model can follow up a correction with one crop at most."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import cast

import numpy as np
from numpy.typing import NDArray

from kinpose.core.arguments import several
from kinpose.core.candidate import Candidate, max_mask
from kinpose.core.constraints import Constraints, GivenPerson
from kinpose.core.evidence import PromptableSource
from kinpose.core.geometry import Floats
from kinpose.core.prompt import Prompt
from kinpose.core.skeleton import JOINTS
from kinpose.corrections import AddPerson, Correction, MoveJoint, RemovePerson
from kinpose.editing.direct import apply_directly
from kinpose.editing.followers import Followers
from kinpose.editing.history import History
from kinpose.editing.ledger import given_orders, uncorrected
from kinpose.editing.matching import as_given, candidate_at, match_candidates, prompt_with, user_positions
from kinpose.editing.pixels import is_nudge
from kinpose.editing.reach import Reach, reach_of, take_within
from kinpose.pipeline import Pipeline
from kinpose.scene import Person, Point, Scene

CACHED_CANDIDATES = 32  # Of about a megabyte each.
CONTESTED_THRESHOLD = 0.15  # On the front person's mask, from which they take a cell from the one behind.


class Editor:
    """Corrects one scene. Get one from `Estimator.edit`.

    If the scene is what this source and pipeline give (`reproducible`), its own candidates are found again. Any other
    scene's people are given to the source.
    """

    def __init__(self, scene: Scene, source: PromptableSource, pipeline: Pipeline, *, reproducible: bool) -> None:
        self._source, self._pipeline = source, pipeline
        original, photo, matches = uncorrected(scene), scene.open_photo(), None
        if reproducible and not original.edited:
            evidence = pipeline.refine(source.gather(photo), Constraints())
            matches = match_candidates(original, evidence)
        if matches is None:
            evidence = source.gather(photo, list(map(as_given, original)))
            matches = evidence.candidates
        self._evidence = replace(evidence, refiner=None, joint_model=None, mask_model=None)
        self._candidates = dict(zip(original.front_to_back, matches, strict=True))
        self._added = lru_cache(CACHED_CANDIDATES)(self._newcomer)
        self._prompted = lru_cache(CACHED_CANDIDATES)(self._with_joints)
        self._given = {person.id: _user_joints(person) for person in original}
        self._followers = Followers(self._candidate, evidence.pixels, pipeline.calibration)
        self._painted = self._unexplained_pixels(original) if original.edited else None
        if scene.provisional:
            scene = History(original).solve(scene.corrections, self.step).as_reviewed(scene.reviewed)
        self.scene, self._history = scene, History(scene)

    def solve(self, corrections: Correction | Iterable[Correction]) -> Scene:
        """Return the scene under all of these corrections, applied in order. To undo one, leave it out.

        Each changes only what it bears on, and what earlier ones settled holds, the scene's own included.
        Raises `CorrectionError` if one names nobody or a point outside the photo, or if there are more than 2,000.
        """
        return self._history.solve(cast(list[Correction], several(corrections)), self.step)

    def step(self, scene: Scene, correction: Correction) -> Scene:
        """Return any scene of this photo with one more checked correction, which has spread as far as it reaches."""
        after, seen = apply_directly(scene, correction), []
        match correction:
            case MoveJoint(id, name, x, y) if not is_nudge(scene.person(id), name, x, y):
                after, is_seen = self._followers.apply(scene, after, id, JOINTS.index(name))
                seen = [name] * is_seen
        reach = reach_of(correction, scene, after)
        if reach and self._painted is not None and not isinstance(correction, AddPerson):
            reach = replace(reach, area=reach.area.where(~self._painted[reach.area.window]))
        if reach is None or not reach.area.mask.any():
            return after
        return take_within(reach, after, self._propose(scene, after, correction, reach, seen))

    def _propose(self, before: Scene, scene: Scene, correction: Correction, reach: Reach, seen: list[str]) -> Scene:
        """Solve the people within reach again, with their joints held. Its owner's joints in `seen` are visible."""
        people, orders = reach.people(scene), given_orders(scene)
        if isinstance(correction, RemovePerson):
            # They stay in, behind everybody. Or else a bystander's whole body would go to their neighbour.
            orders += [(person.id, correction.person) for person in people]
            people.append(before.person(correction.person))
        given = [as_given(person, seen if person.id == reach.owner else ()) for person in people]
        candidates = {person.id: self._candidate(person) for person in people}
        if isinstance(correction, AddPerson):
            others = replace(self._evidence, candidates=list(candidates.values()))
            candidates[reach.owner] = candidate_at(np.array([correction.x, correction.y]), self._source, others)
            given.append(GivenPerson(reach.owner, candidates[reach.owner].box))
        for front, back in orders:
            if front in candidates and back in candidates:
                candidates[front], candidates[back] = _contested(candidates[front], candidates[back])
        evidence = replace(self._evidence, candidates=list(candidates.values()))
        return self._pipeline.run(evidence, Constraints(given), scene.image, scene.made_by)

    def _unexplained_pixels(self, scene: Scene) -> NDArray[np.bool_]:
        """Return where a scene differs from the model's. With no list of its corrections, those may be the user's."""
        evidence = replace(self._evidence, candidates=list(self._candidates.values()))
        own = self._pipeline.run(evidence, Constraints(list(map(as_given, scene))), scene.image, scene.made_by)
        return np.asarray(own.person_image != scene.person_image)

    def _candidate(self, person: Person) -> Candidate:
        """Return a person's maps: the scene's own, or new ones if a user has since placed any of their joints."""
        if person.id not in self._candidates:
            return self._added(person.box, (person.joints["nose"].x, person.joints["nose"].y), _user_joints(person))
        joints = _user_joints(person)
        return self._candidates[person.id] if joints == self._given[person.id] else self._prompted(person.id, joints)

    def _newcomer(self, box: tuple[int, ...], face: Point, joints: bytes) -> Candidate:
        return self._source.prompt(self._evidence.photo, Prompt(np.array(box) - 0.5, np.array(face), _unpacked(joints)))

    def _with_joints(self, id: int, joints: bytes) -> Candidate:
        prompt = prompt_with(_unpacked(joints), self._candidates[id], self._evidence.candidates, self._evidence.pixels)
        return self._source.prompt(self._evidence.photo, prompt)


def _user_joints(person: Person) -> bytes:
    """Return the positions that a user gave, in a form that can be a key."""
    return user_positions(person).tobytes()


def _unpacked(joints: bytes) -> Floats:
    return np.frombuffer(joints).reshape(-1, 2)


def _contested(front: Candidate, back: Candidate) -> tuple[Candidate, Candidate]:
    """Return two candidates after the front one has taken the cells that both masks cover."""
    gained = max_mask([back], front.grid.centres()) * (front.mask > CONTESTED_THRESHOLD)
    kept = back.mask * (max_mask([front], back.grid.centres()) <= CONTESTED_THRESHOLD)
    return replace(front, mask=(front.mask + gained).clip(0, 1).astype(np.float32)), replace(back, mask=kept)
