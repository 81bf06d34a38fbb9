"""The numbers that `kinpose train independent` fits to one network."""

from dataclasses import dataclass

from kinpose.assembly.limbs import LimbPrior
from kinpose.assembly.paint import PaintSettings
from kinpose.fitted import Fitted
from kinpose.logistic import Logistic


@dataclass(frozen=True)
class Thresholds:
    first: float  # The least chance of being a person that shows that the photo has anybody,
    further: float  # and then the least for the others.
    duplicate: float  # The most that two people's poses may be alike.
    fragment: float  # The greatest share of somebody's pixels that better people may claim too.
    face: float  # The least `own_face` that keeps a duplicate or a fragment.
    hinted: float  # The least chance of having a position at which a joint's map still beats the limb prior.
    seen: float  # The least visibility of a visible joint.


@dataclass(frozen=True)
class Calibration(Fitted):
    method = "independent"

    real: Logistic  # That a candidate is somebody.
    score: Logistic  # The OKS of their pose.
    placed: Logistic  # That an annotator would place a joint,
    shown: Logistic  # and then call it visible.
    trust: Logistic  # A joint's own share of OKS.
    in_front: Logistic
    thresholds: Thresholds
    paint: PaintSettings
    limbs: LimbPrior
