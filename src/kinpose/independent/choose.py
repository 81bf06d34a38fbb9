"""Which candidates are people, and the pose of each."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial.distance import pdist

from kinpose.assembly.pose import Pose
from kinpose.body import BODY_SHARE_OF_BOX, FACE, HEAD_TOP, joint_likeness
from kinpose.grid import Grid, area, inside, intersection
from kinpose.independent.calibration import Calibration
from kinpose.independent.reading import Reading

FAINTEST_CLAIM = 0.3
FACE_ROOM = 0.8  # The least distance between two heads, in the span of one.


def choose(readings: Iterable[Reading], pixels: Grid, calibration: Calibration) -> list[Pose]:
    """The poses of the real people, best first, without duplicates."""
    real = plausible(readings, calibration, calibration.thresholds.further)
    poses = sorted((pose_of(reading, pixels, calibration) for reading in real), key=lambda pose: -pose.score)
    kept: list[Pose] = []
    boxes = np.empty((len(poses), 4))
    for pose in poses:
        rivals = [kept[i] for i in np.flatnonzero(area(intersection(boxes[: len(kept)], pose.candidate.box)))]
        new_pose = all(likeness(pose, rival) < calibration.thresholds.duplicate for rival in rivals)
        new_body = new_pose and taken_share(pose, rivals) < calibration.thresholds.fragment
        if pose.candidate.id or new_body or own_face(pose, rivals) >= calibration.thresholds.face:
            boxes[len(kept)] = pose.candidate.box
            kept.append(pose)
    return kept


def plausible(readings: Iterable[Reading], calibration: Calibration, least: float) -> list[Reading]:
    """If the likeliest passes the bar for a first person: them, and those with at least this chance."""
    chances = [(calibration.real.chance(reading.person_cues), reading) for reading in readings]
    best = max((float(chance) for chance, _ in chances), default=0)
    least = min(least, best) if best >= calibration.thresholds.first else np.inf
    return [reading for chance, reading in chances if reading.candidate.id or chance >= least]


def pose_of(reading: Reading, pixels: Grid, calibration: Calibration) -> Pose:
    cues, thresholds = reading.joint_cues, calibration.thresholds
    has_place = calibration.placed.chance(cues) * (reading.candidate.placed > 0)
    placed = has_place >= 0.5
    carried = calibration.limbs.complete(reading.xy, placed, reading.candidate.box)
    # A faint map still beats the prior, unless the joint is likely past the edge, where maps pile up.
    from_map = placed | ((has_place >= thresholds.hinted) & inside(carried, pixels.box))
    visibility = has_place * calibration.shown.chance(cues)
    return Pose(
        candidate=reading.candidate,
        score=float(calibration.score.chance(reading.person_cues)),
        xy=np.where(from_map[:, None], reading.xy, carried),
        trust=has_place * calibration.trust.chance(cues) * from_map,
        visibility=visibility,
        placed=placed,
        seen=placed & (visibility >= thresholds.seen),
    ).pinned()


def likeness(pose: Pose, better: Pose) -> float:
    """How much of a pose repeats a better one: over its joints, or over the face, as no two people share one."""
    body_area = BODY_SHARE_OF_BOX * float(area(pose.candidate.box) + area(better.candidate.box)) / 2
    alike = joint_likeness(pose.xy, better.xy, body_area)
    face = (pose.seen & better.seen)[FACE]
    same_face = alike[FACE][face].mean() if face.sum() >= 2 else 0.0
    return float(max(np.average(alike, weights=pose.trust + 1e-6), same_face))


def own_face(pose: Pose, better: list[Pose]) -> float:
    """How surely a face shows where no better person has their head. The back row often borrows the front's body."""
    nose_and_eyes = FACE[:3]
    face = pose.xy[nose_and_eyes].mean(axis=0)
    for other in better:
        head = other.xy[[*FACE, HEAD_TOP]]
        if np.linalg.norm(face - head.mean(axis=0)) < FACE_ROOM * pdist(head).max():
            return 0.0
    return float((pose.trust * pose.visibility)[nose_and_eyes].mean())


def taken_share(pose: Pose, better: list[Pose]) -> float:
    """The share of a candidate's claim to pixels that better people make too. A stray arm has none of its own."""
    claimed = pose.candidate.own > FAINTEST_CLAIM
    xy, claim = pose.candidate.grid.centres()[claimed], pose.candidate.own[claimed]
    rival_claim = np.zeros_like(claim)
    for rival in (other.candidate for other in better):
        rival_claim += rival.grid.read(rival.own, xy) * inside(xy, rival.grid.box)
    return float(np.minimum(claim, rival_claim).sum() / max(claim.sum(), 1e-9))
