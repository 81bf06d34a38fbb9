"""The joints that follow a dragged one: its own limb's, and those of a neighbour who had taken that limb."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from kinpose.core.candidate import Candidate
from kinpose.core.constraints import FixedJoints, GivenPerson
from kinpose.core.geometry import Floats, Grid, area
from kinpose.core.pose import Pose
from kinpose.core.skeleton import (
    ARMS,
    BODY_SHARE_OF_BOX,
    BONES,
    FACE,
    HEAD_TOP,
    JOINTS,
    KIND_OF_PART,
    LEGS,
    MIRROR,
    PARENT,
    Part,
    keypoint_oks,
)
from kinpose.corrections import MarkJoint
from kinpose.decode.calibration import Calibration
from kinpose.decode.keypoints import calibrate, decode_peaks
from kinpose.editing.coupling import coupled_shifts
from kinpose.editing.ledger import PLACED, is_fixed, is_marked, uncorrected
from kinpose.editing.matching import as_given, user_positions
from kinpose.editing.merge import carry_attached, hidden, judged, with_joints, with_person
from kinpose.editing.pixels import in_photo, positions
from kinpose.pose.group.pairwise import SHARED_SIGMA
from kinpose.scene import Joint, Person, Scene

OWN_THRESHOLD = 0.3  # On the mask.
MOVED_OKS = 0.7  # Two places of a joint that are more alike than this are one.
_GROUPS = [ARMS, LEGS, [*FACE, HEAD_TOP]]  # A drag can bear on these joints, for one of them. For any other, on all.


@dataclass(frozen=True)
class Followers:
    """Lets a scene's joints follow a drag. `candidate_of` gives a person's maps, prompted with a user's joints."""

    candidate_of: Callable[[Person], Candidate]
    pixels: Grid
    calibration: Calibration

    def apply(self, before: Scene, after: Scene, id: int, joint: int) -> tuple[Scene, bool]:
        """Return the scene `after` a drag with its followers moved, and whether the model sees the joint there."""
        person = after.person(id)
        old, new = self._decode(before.person(id)), self._decode(person)
        # Only where the drag has changed the model's mind. The scene's joints may come from a better model.
        moved = _apart(new.xy, old.xy, person) & _apart(new.xy, np.array(positions(person)), person) & new.placed
        group = next((group for group in _GROUPS if joint in group), range(len(JOINTS)))
        scene = self._take(self._shifted_along(before, after, id, joint), id, new, [k for k in group if moved[k]])
        scene = self._with_guesses(scene, id, joint)
        seen = _is_plain(new, joint) and not (is_marked(own := person.joints[JOINTS[joint]]) and own.state == "hidden")
        if seen and joint in ARMS + LEGS:
            torso = self.calibration.limbs.torso_of(new)
            for other in after:
                if other.id != id:
                    scene = self._given_up(scene, other, scene.person(id), joint, torso)
        return scene, seen

    def _decode(self, person: Person, candidate: Candidate | None = None) -> Pose:
        told = GivenPerson(person.id, np.array(person.box), replace(FixedJoints.none(), xy=user_positions(person)))
        peaks = decode_peaks(replace(candidate or self.candidate_of(person), external=None), self.pixels, told)
        return calibrate(peaks, self.pixels, self.calibration)

    def _shifted_along(self, before: Scene, after: Scene, id: int, joint: int) -> Scene:
        """Shift the joints whose errors go with the dragged one's. Dragging it back brings them back."""
        if self.calibration.coupling is None:
            return after
        first, person = uncorrected(before), after.person(id)
        guess = (first if id in first.front_to_back else before).person(id)
        errors = np.subtract([positions(before.person(id))[joint], positions(person)[joint]], positions(guess)[joint])
        old, new = (coupled_shifts(self.calibration.coupling, guess, joint, error) for error in errors)
        for name, (x, y) in zip(JOINTS, (positions(person) + new - old).round(2).tolist(), strict=True):
            own = person.joints[name]
            if own.state in PLACED and (x, y) != (own.x, own.y) and in_photo(after, x, y) and _is_free(after, id, name):
                moved = (judged if own.state == "visible" else hidden)(replace(own, x=x, y=y), id, after)
                moved = replace(moved, visibility=own.visibility) if moved.state == own.state else moved
                person = with_joints(carry_attached(person, name, moved), {name: moved})
        return with_person(after, person)

    def _take(self, scene: Scene, id: int, pose: Pose, joints: list[int]) -> Scene:
        """Return the scene with these joints of a person as `pose` has them, but for those that a user settled."""
        person = scene.person(id)
        for index in joints:
            if _is_free(scene, id, name := JOINTS[index]):
                new = self._joint(pose, index, id, scene)
                person = with_joints(carry_attached(person, name, new), {name: new})
        return with_person(scene, person)

    def _joint(self, pose: Pose, index: int, id: int, scene: Scene) -> Joint:
        x, y = pose.xy[index].round(2).tolist()
        score, visibility = (
            min(round(float(values[index]), 4), 0.9999) for values in (pose.confidence, pose.visibility)
        )
        joint = Joint(x, y, score, max(visibility, 0.0001), "unknown")
        if not in_photo(scene, x, y):
            return replace(joint, state="outside", visibility=0.0)
        if pose.seen[index]:
            return judged(joint, id, scene)
        return hidden(joint, id, scene) if pose.placed[index] and score >= self.calibration.thresholds.label else joint

    def _with_guesses(self, scene: Scene, id: int, joint: int) -> Scene:
        """Carry on, by the limb prior, the joints without a place that hang from this one."""
        person, held = scene.person(id), as_given(scene.person(id))
        assert held.joints
        guessed = self.calibration.limbs.complete(held.joints.xy, held.joints.has_position, held.box).round(2)
        beyond, guesses = [joint], {}
        for child, parent in PARENT.items():
            if parent in beyond and not held.joints.has_position[child]:
                beyond.append(child)
                x, y = guessed[child].tolist()
                guesses[JOINTS[child]] = Joint(x, y, 0.0, 0.0, "unknown" if in_photo(scene, x, y) else "outside")
        return with_person(scene, with_joints(person, guesses))

    def _given_up(self, scene: Scene, other: Person, owner: Person, joint: int, torso: float) -> Scene:
        """Return the scene after a neighbour has looked elsewhere for a limb that lay on the owner's."""
        limbs = ARMS if joint in ARMS else LEGS
        theirs, ours, reach = np.array(positions(other)), np.array(positions(owner)), SHARED_SIGMA * torso
        for side in (joint, MIRROR[joint]):
            pairs = zip(_limb(limbs, side), _limb(limbs, joint), strict=True)
            shared = {own: ours[twin] for own, twin in pairs if np.hypot(*(theirs[own] - ours[twin])) < reach}
            if side in shared and other.joints[JOINTS[side]].state in PLACED:
                elsewhere = _without_places(self.candidate_of(other), shared, reach)
                scene = self._take(scene, other.id, self._decode(other, elsewhere), list(shared))
        return scene


def _is_free(scene: Scene, id: int, name: str) -> bool:
    """Return whether a user has said nothing about a joint."""
    joint = scene.person(id).joints[name]
    return not (is_fixed(joint) or is_marked(joint) or MarkJoint(id, name, "unknown") in scene.corrections)


def _is_plain(pose: Pose, joint: int) -> bool:
    """Return whether the photo plainly shows a joint where it is. A prompt makes the model too ready to see it."""
    candidate, parts = pose.candidate, [part for part, ends in BONES.items() if joint in ends] or [Part.HEAD]
    shown = candidate.grid.read(candidate.parts[np.unique(KIND_OF_PART[parts])].sum(axis=0), pose.xy[joint])
    return bool(pose.seen[joint] and shown > 0.5 and candidate.mask_at(pose.xy[joint]) > OWN_THRESHOLD)


def _limb(limbs: list[int], joint: int) -> list[int]:
    """Return the near and the far joint of the arm or leg that has this one."""
    return limbs[limbs.index(joint) % 2 :: 2]


def _apart(xy: Floats, other: Floats, person: Person) -> NDArray[np.bool_]:
    return keypoint_oks(xy, other, BODY_SHARE_OF_BOX * float(area(np.array(person.box)))) < MOVED_OKS


def _without_places(candidate: Candidate, places: dict[int, Floats], radius: float) -> Candidate:
    """Return a copy whose heatmaps are empty round these places. The less is left, the less a joint is present."""
    heatmaps, presence = candidate.heatmaps.copy(), candidate.presence.copy()
    for joint, xy in places.items():
        left = (heatmaps[joint] + 1e-12) * (np.linalg.norm(candidate.grid.centres() - xy, axis=2) > 2 * radius) + 1e-15
        heatmaps[joint], presence[joint] = left / left.sum(), presence[joint] * np.sqrt(left.sum())
    return replace(candidate, heatmaps=heatmaps, presence=presence)
