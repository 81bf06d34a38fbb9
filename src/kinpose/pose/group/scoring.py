"""From a chosen puppet to a pose with a calibrated score and visibility."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinpose.core.geometry import Floats
from kinpose.core.logistic import Logistic, logit
from kinpose.core.pose import Pose
from kinpose.core.skeleton import JOINTS, MIRROR, without_side
from kinpose.decode.calibration import Calibration
from kinpose.pose.group.kinematics import PARENTS
from kinpose.pose.group.model import GroupModel
from kinpose.pose.group.pairwise import taken_by
from kinpose.pose.group.puppets import Puppets

COVERED_THRESHOLD = 0.3  # On a neighbour's mask, above which they may be what hides a joint.
YIELDED_THRESHOLD = 0.5  # On the closeness to a neighbour's joint, for one that the solver has given up to them.

_CHILDREN = PARENTS[None] == np.arange(len(JOINTS))[:, None]
_IS_KIND = {
    f"is_{kind}": np.equal(list(map(without_side, JOINTS)), kind) * 1.0
    for kind in ("ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
}


@dataclass(frozen=True)
class VisibilityModel:
    """Decides which joints are seen, and which unseen ones still have a position."""

    visible: Logistic
    threshold: float
    placed: Logistic

    def apply(self, pose: Pose, covered: Floats) -> Pose:
        """Return a copy judged by its joint cues. `covered` is (19,): that each joint's place shows somebody else."""
        located, visibility = pose.confidence > 0, self.visible.probability(pose.joint_cues)
        seen = located & (visibility >= self.threshold) & (pose.joint_cues["yielded"] < YIELDED_THRESHOLD)
        # Annotators skip most joints that lie behind somebody, but there the peak has a reason to be unseen.
        hidden = located & ((self.placed.probability(pose.joint_cues) >= 0.5) | (covered > COVERED_THRESHOLD))
        return replace(pose, visibility=visibility * located, placed=seen | hidden, seen=seen).constrained()


def apply_puppet(member: Pose, puppet: Puppets, neighbours: Sequence[Puppets], calibration: Calibration) -> Pose:
    """Return `member` with the joints of one puppet, and the cues that `score_pose` reads. Each neighbour has one."""
    cues = {name: cue[np.arange(len(JOINTS)), puppet.states[0] // 2] for name, cue in puppet.modes.cues.items()}
    presence = calibration.placed.probability(cues)
    alone = logit(presence * calibration.visible.probability(cues))
    joint_cues = cues | {
        **_IS_KIND,
        "alone": alone,
        "parent": np.where(PARENTS < 0, alone, alone[PARENTS]),
        "child": np.where(_CHILDREN.any(axis=1), np.where(_CHILDREN, alone, -np.inf).max(axis=1), alone),
        "opposite": alone[MIRROR],
        "prior": logit(puppet.occlusion.clip(0.02, 0.98)),
        "flag": puppet.seen[0] * 1.0,
        "yielded": taken_by(neighbours, puppet) * ~puppet.seen[0],
        "quality": np.full(len(JOINTS), member.cues["quality"]),
    }
    summary = {name: np.average(cues[name], weights=presence + 1e-6) for name in ("rival", "twin")}
    summary["trust"] = np.average(calibration.confidence.log_odds(cues), weights=presence + 1e-6)
    summary |= {name: puppet.terms.get(name, [0])[0] for name in ("double_counting", "fill", "symmetry")}
    confidence = presence * calibration.confidence.probability(cues) * puppet.modes.located
    pose = replace(member, xy=puppet.xy[0], confidence=confidence, joint_cues=joint_cues)
    return pose.with_cues({f"puppet_{name}": value for name, value in summary.items()})


def score_pose(pose: Pose, calibration: Calibration, model: GroupModel) -> Pose:
    """Give a pose from `apply_puppet` the group model's score and visibility."""
    pose = replace(pose, score=float(model.score.probability(pose.cues)))
    visibility = VisibilityModel(model.visibility, model.visibility_threshold, calibration.placed)
    return visibility.apply(pose, pose.joint_cues["rival"])
