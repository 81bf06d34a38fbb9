"""Finding the candidates for the people of a finished scene, and for somebody whom it missed."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from kinpose.core.candidate import Candidate, max_mask
from kinpose.core.constraints import FixedJoints, GivenPerson
from kinpose.core.evidence import Evidence, PromptableSource
from kinpose.core.geometry import Floats, Grid, area, bounds, inside, intersection
from kinpose.core.prompt import Prompt
from kinpose.core.skeleton import BODY_SHARE_OF_BOX, JOINTS, NOSE, Flag, keypoint_oks
from kinpose.decode.keypoints import decode_peaks
from kinpose.editing.ledger import PLACED, has_place, is_fixed, is_marked
from kinpose.editing.pixels import Area, positions, spot_radius
from kinpose.scene import Person, Point, Scene

MATCH_OKS = 0.6
MIN_NEWCOMER_SCORE = 0.3
SCALES = (0.5, 1, 2)  # Tried for an added person, against the nearest person's size.


def as_given(person: Person, seen: Collection[str] = ()) -> GivenPerson:
    """Return a constraint that holds a person's joints where they are.

    It has the states that a user set, those in `seen` are visible, and no joint without a place gains one.
    """
    fixed = FixedJoints.none()
    for index, name in enumerate(JOINTS):
        joint = person.joints[name]
        if has_place(joint):
            fixed.xy[index], fixed.confidence[index] = (joint.x, joint.y), joint.score
        if joint.state not in PLACED:
            fixed.flags[index] = Flag.ABSENT
        elif name in seen:
            fixed.flags[index] = Flag.VISIBLE
        elif is_marked(joint):
            fixed.flags[index] = Flag.VISIBLE if joint.state == "visible" else Flag.HIDDEN
    return GivenPerson(person.id, np.array(person.box) - 0.5, fixed)


def user_positions(person: Person) -> Floats:
    """Return the (19, 2) positions that a user gave, with NaN for the others."""
    return np.where([[is_fixed(person.joints[name])] for name in JOINTS], positions(person), np.nan)


def prompt_with(xy: Floats, candidate: Candidate, others: Sequence[Candidate], pixels: Grid) -> Prompt:
    """Return the prompt for a candidate with a user's (19, 2) joints, which are NaN where none is given."""
    box = bounds([candidate.box, xy[inside(xy, pixels.box)]])
    near = [other for other in others if other is not candidate and area(intersection(other.box, box))]
    return replace(Prompt.about(candidate, box, near), joints=xy)


def match_candidates(scene: Scene, evidence: Evidence) -> list[Candidate] | None:
    """Return the candidate that each person came from, by Hungarian matching on OKS. None if one has no match."""
    poses = np.reshape([decode_peaks(c, evidence.pixels).xy for c in evidence.candidates], (-1, len(JOINTS), 2))
    oks = np.zeros((len(scene), len(poses)))
    for row, person in zip(oks, scene, strict=True):
        row[:] = _likeness(poses, person)
    people, chosen = linear_sum_assignment(oks, maximize=True)
    if len(people) < len(scene) or (oks[people, chosen] < MATCH_OKS).any():
        return None
    return [evidence.candidates[index] for index in chosen]


def candidate_at(face: Floats, source: PromptableSource, evidence: Evidence) -> Candidate:
    """Return the best candidate with their face at this point. A click gives no size, so a few are tried."""
    others = evidence.candidates
    nearest = min((c.box for c in others), key=lambda box: np.hypot(*((box[:2] + box[2:]) / 2 - face)), default=None)
    width = min(evidence.photo.size) / 4 if nearest is None else np.sqrt(area(nearest) / 2.5)
    boxes = (np.tile(face, 2) + width * scale * np.array([-0.5, -0.25, 0.5, 2]) for scale in SCALES)

    def fit(candidate: Candidate) -> float:
        uncovered = 1 - np.average(max_mask(others, candidate.grid.centres()), weights=candidate.mask + 1e-9)
        return float(candidate.quality * uncovered * candidate.mask_at(face))

    return max(
        (source.prompt(evidence.photo, Prompt(intersection(box, evidence.pixels.box), face)) for box in boxes), key=fit
    )


def is_somebody_new(scene: Scene, id: int, click: Point) -> bool:
    """Return whether an added person is real: under the click, likely enough, and not somebody else over again."""
    person = scene.person(id)
    if id not in scene.person_image[Area.around(scene, [(click, click)], spot_radius(person)).window]:
        return False
    others = np.reshape([positions(other) for other in scene if other.id != id], (-1, len(JOINTS), 2))
    same_face = np.hypot(*(others[:, NOSE] - positions(person)[NOSE]).T) < spot_radius(person)
    return person.score >= MIN_NEWCOMER_SCORE and not (same_face | (_likeness(others, person) >= MATCH_OKS)).any()


def _likeness(poses: Floats, person: Person) -> Floats:
    """Return the OKS of (n, 19, 2) poses with a person's, at a third of the usual tolerance, to tell duplicates."""
    oks = keypoint_oks(poses, np.array(positions(person)), BODY_SHARE_OF_BOX * float(area(np.array(person.box))) / 9)
    return np.asarray(np.average(oks, 1, [person.joints[name].score + 1e-6 for name in JOINTS]))
