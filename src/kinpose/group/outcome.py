"""From the chosen puppets to poses: calibrated visibility and scores, and the cues of the order."""

from dataclasses import dataclass

import numpy as np

from kinpose.assembly.pose import Pose
from kinpose.body import JOINTS, MIRROR
from kinpose.grid import Floats
from kinpose.group.kinematics import PARENTS
from kinpose.group.members import Member
from kinpose.group.model import GroupModel
from kinpose.group.puppets import Puppets
from kinpose.independent.calibration import Calibration
from kinpose.logistic import Cues, logit

COVERED = 0.3  # A neighbour's claim on a place, above which they may be what hides a joint there.
_CHILDREN = PARENTS[None] == np.arange(len(JOINTS))[:, None]
_KINDS = [name.removeprefix("left_").removeprefix("right_") for name in JOINTS]
_IS_KIND = {
    f"is_{kind}": np.equal(_KINDS, kind) * 1.0 for kind in ("ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
}


@dataclass(frozen=True)
class Outcome:
    """A member's chosen puppet, and all that is known about it."""

    member: Member
    puppet: Puppets
    joint_cues: Cues
    person_cues: Cues

    @classmethod
    def of(cls, member: Member, puppet: Puppets, calibration: Calibration) -> "Outcome":
        cues = {name: cue[np.arange(len(JOINTS)), puppet.states[0] // 2] for name, cue in puppet.modes.cues.items()}
        has_place = calibration.placed.chance(cues)
        alone = logit(has_place * calibration.shown.chance(cues))
        joint_cues = cues | {
            **_IS_KIND,
            "alone": alone,
            "parent": np.where(PARENTS < 0, alone, alone[PARENTS]),
            "child": np.where(_CHILDREN.any(axis=1), np.where(_CHILDREN, alone, -np.inf).max(axis=1), alone),
            "opposite": alone[MIRROR],
            "prior": logit(puppet.occlusion.clip(0.02, 0.98)),
            "flag": puppet.seen[0] * 1.0,
            "quality": np.full(len(JOINTS), member.cues["quality"]),
        }
        shared = {name: np.average(cues[name], weights=has_place + 1e-6) for name in ("rival", "twin")}
        shared["trust"] = np.average(calibration.trust.log_odds(cues), weights=has_place + 1e-6)
        shared |= {name: puppet.terms[name][0] for name in ("double_counting", "fill", "symmetry")}
        about_person = dict(member.cues)
        return cls(member, puppet, joint_cues, about_person | {f"puppet_{k}": np.asarray(v) for k, v in shared.items()})

    def pose(self, calibration: Calibration, model: GroupModel) -> Pose:
        score, visibility = float(model.score.chance(self.person_cues)), model.visibility.chance(self.joint_cues)
        return self.judged(score, visibility, model.least_visibility, self.joint_cues["rival"], calibration)

    def judged(
        self, score: float, visibility: Floats, least_visibility: float, covered: Floats, calibration: Calibration
    ) -> Pose:
        """`covered` is how surely each joint's place shows somebody else."""
        cues, located = self.joint_cues, self.puppet.modes.located
        has_place = calibration.placed.chance(cues)
        seen = located & (visibility >= least_visibility)
        return Pose(
            candidate=self.member.pose.candidate,
            score=score,
            xy=self.puppet.xy[0],
            trust=has_place * calibration.trust.chance(cues) * located,
            visibility=visibility * located,
            # Annotators skip most joints that lie behind somebody, but there the map's place has a reason to be unseen.
            placed=seen | (located & ((has_place >= 0.5) | (covered > COVERED))),
            seen=seen,
        ).pinned()
