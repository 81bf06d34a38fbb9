"""Finding the evidence for the people of a finished scene, and for somebody whom it missed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image
from scipy.optimize import linear_sum_assignment

from kinpose.body import BODY_SHARE_OF_BOX, JOINTS, joint_likeness
from kinpose.correcting.constraints import FLAGS
from kinpose.evidence.base import Candidate, Evidence, claims
from kinpose.evidence.network import NetworkEvidence
from kinpose.evidence.search import SURE_PEAK
from kinpose.given import Given, Pins
from kinpose.grid import Floats, Grid, area, intersection
from kinpose.independent.reading import read
from kinpose.scene import Person, Scene

SAME_POSE = 0.6
SIZES = (0.5, 1, 2)  # Tried for a newcomer, against the nearest person's.


def as_given(person: Person) -> Given:
    """With their joints held where they are, and the states that may be the user's word."""
    joints, pins = [person.joints[name] for name in JOINTS], Pins.none()
    for index, joint in enumerate(joints):
        if joint.state in ("visible", "hidden"):
            pins.xy[index], pins.trust[index] = (joint.x, joint.y), joint.score
        if joint.state in FLAGS and (person.edited or (joint.score, joint.state) == (1, "hidden")):
            pins.flags[index] = FLAGS[joint.state]
    return Given(person.id, np.array(person.box) - 0.5, pins)


def matched(scene: Scene, evidence: Evidence) -> list[Candidate] | None:
    """The candidates that these people came from, with their ids. None if one is not among them."""
    poses = np.reshape([read(c, evidence.pixels).xy for c in evidence.candidates], (-1, len(JOINTS), 2))
    likeness = np.zeros((len(scene), len(poses)))
    for row, person in zip(likeness, scene, strict=True):
        joints = [person.joints[name] for name in JOINTS]
        xy, trust = np.array([(joint.x, joint.y) for joint in joints]), [joint.score + 1e-6 for joint in joints]
        # Narrow, as a duplicate candidate has nearly the same pose.
        row[:] = np.average(
            joint_likeness(poses, xy, BODY_SHARE_OF_BOX * float(area(np.array(person.box))) / 9), 1, trust
        )
    people, chosen = linear_sum_assignment(likeness, maximize=True)
    if len(people) < len(scene) or (likeness[people, chosen] < SAME_POSE).any():
        return None
    return [replace(evidence.candidates[index], id=person.id) for person, index in zip(scene, chosen, strict=True)]


def newcomer(source: NetworkEvidence, photo: Image.Image, at: Floats, others: Sequence[Candidate]) -> Candidate:
    """The click says where, but not how large, so a few sizes are tried."""
    whole = Grid.of_pixels(*photo.size).box
    nearest = min(
        (other.box for other in others), key=lambda box: np.hypot(*((box[:2] + box[2:]) / 2 - at)), default=None
    )
    width = min(photo.size) / 4 if nearest is None else np.sqrt(area(nearest) / 2.5)
    boxes = (intersection(np.tile(at, 2) + width * size * np.array([-0.5, -0.25, 0.5, 2]), whole) for size in SIZES)

    def fit(candidate: Candidate) -> float:
        unclaimed = 1 - np.average(claims(others, candidate.grid.centres()), weights=candidate.own + 1e-9)
        return float(candidate.quality * unclaimed * claims([candidate], at))

    return max((source.describe(photo, box, at, SURE_PEAK) for box in boxes), key=fit)
