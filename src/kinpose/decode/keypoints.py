"""Decoding each candidate alone: the peak of each heatmap, then calibrated probabilities and the limb prior."""

from concurrent.futures import Executor
from dataclasses import replace
from itertools import count

import numpy as np
from scipy.special import expit

from kinpose.core.candidate import Candidate
from kinpose.core.constraints import Constraints, FixedJoints, GivenPerson
from kinpose.core.evidence import Evidence
from kinpose.core.geometry import Floats, Grid, inside
from kinpose.core.logistic import Cues
from kinpose.core.pose import Pose
from kinpose.core.skeleton import JOINTS
from kinpose.decode.calibration import Calibration
from kinpose.decode.constrain import constrain_maps
from kinpose.decode.cues import cues_at, joint_tolerances, person_cues
from kinpose.decode.heatmaps import find_peaks


class Decoder:
    """Decodes the evidence for one photo. When that is refined, the candidates that stay are not decoded again."""

    def __init__(self, constraints: Constraints, calibration: Calibration, pool: Executor) -> None:
        self._given, self._calibration, self._pool = constraints.people, calibration, pool
        self._known: dict[tuple[int, int], tuple[Candidate, Pose]] = {}  # It keeps them alive, and so their ids apart.

    def __call__(self, evidence: Evidence) -> list[Pose]:
        """Return a calibrated pose for each candidate, in their order. None is dropped yet."""

        def decode(place: int, candidate: Candidate) -> Pose:
            if (key := (place, id(candidate))) not in self._known:
                peaks = decode_peaks(candidate, evidence.pixels, self._given[place] if self._given else None)
                self._known[key] = candidate, calibrate(peaks, evidence.pixels, self._calibration)
            return self._known[key][1]

        return list(self._pool.map(decode, count(), evidence.candidates))


def decode_poses(evidence: Evidence, constraints: Constraints, calibration: Calibration, pool: Executor) -> list[Pose]:
    """Run a new `Decoder` once."""
    return Decoder(constraints, calibration, pool)(evidence)


def decode_peaks(candidate: Candidate, pixels: Grid, given: GivenPerson | None = None) -> Pose:
    """Return the pose at the heatmaps' peaks, with its cues and the source's own uncalibrated probabilities."""
    if given and given.joints:
        candidate = constrain_maps(candidate, given.joints)
    cells, cues = _peaks(candidate, pixels)
    about_person = person_cues(candidate, cues)  # From our own maps, for which the classifiers were fitted.
    if candidate.external and (fixed := FixedJoints.of(given, candidate.external)):
        cells, cues = _peaks(candidate := constrain_maps(candidate, fixed), pixels)
    visibility = candidate.presence * expit(cues["shown"])
    return Pose(
        candidate=candidate,
        score=candidate.quality,
        xy=candidate.grid.to_photo(cells),
        confidence=candidate.presence,
        visibility=visibility,
        placed=candidate.presence >= 0.5,
        seen=visibility >= 0.5,
        cues=about_person,
        joint_cues=cues,
        given=given,
    )


def _peaks(candidate: Candidate, pixels: Grid) -> tuple[Floats, Cues]:
    cells = find_peaks(candidate.heatmaps, joint_tolerances(candidate))
    return cells, cues_at(candidate, np.arange(len(JOINTS)), cells, pixels)


def calibrate(peaks: Pose, pixels: Grid, calibration: Calibration) -> Pose:
    """Calibrate a pose from `decode_peaks`, and fill in the joints that have no evidence from the limb prior."""
    cues, thresholds = peaks.joint_cues, calibration.thresholds
    presence = calibration.placed.probability(cues) * (peaks.candidate.presence > 0)
    placed = presence >= 0.5
    completed = calibration.limbs.complete(peaks.xy, placed, peaks.candidate.box)
    # A faint peak still beats the prior, unless the joint is likely past the edge, where heatmaps pile up.
    from_heatmap = placed | ((presence >= thresholds.hinted) & inside(completed, pixels.box))
    visibility = presence * calibration.visible.probability(cues)
    return replace(
        peaks,
        score=float(calibration.score.probability(peaks.cues)),
        xy=np.where(from_heatmap[:, None], peaks.xy, completed),
        confidence=presence * calibration.confidence.probability(cues) * from_heatmap,
        visibility=visibility,
        placed=placed,
        seen=placed & (visibility >= thresholds.seen),
    ).constrained()
