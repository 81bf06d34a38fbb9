"""The classifiers and thresholds that `kinpose train independent` fits to one model."""

from dataclasses import dataclass

import msgspec

from kinpose.core.geometry import Floats
from kinpose.core.logistic import Logistic
from kinpose.decode.limb_prior import LimbPrior
from kinpose.models.fitted import Fitted


@dataclass(frozen=True)
class Thresholds:
    """Of detection, NMS and joint states."""

    first: float  # On the probability of being a person: the best candidate must reach it, or the photo has nobody.
    further: float  # The same, for the other candidates.
    duplicate: float  # On the OKS with a better pose.
    fragment: float  # On the share of the mask that better people cover.
    face: float  # On `distinct_face_score`, which keeps a duplicate or a fragment.
    hinted: float  # On the probability of having a position, from which a heatmap still beats the limb prior.
    seen: float  # On visibility.
    label: float = 0.15  # On a hidden joint's score. Below it, its place is more often wrong than right: it is unknown.


@dataclass(frozen=True)
class ArgmaxSettings:
    """Of the argmax segmenter."""

    threshold: float  # On the mask probability.
    scene_weight: float  # Of the whole photo's part map, against the crop's.


class Calibration(Fitted, frozen=True, omit_defaults=True):
    """Turns a source's raw numbers into probabilities. Every method uses it."""

    step = "independent"

    person: Logistic = msgspec.field(name="real")  # That a candidate is a person.
    score: Logistic  # The OKS of their pose.
    placed: Logistic  # That an annotator would place a joint,
    visible: Logistic = msgspec.field(name="shown")  # and then call it visible.
    confidence: Logistic = msgspec.field(name="trust")  # A joint's own term of OKS.
    in_front: Logistic  # That the first of two touching people is in front.
    thresholds: Thresholds
    argmax: ArgmaxSettings = msgspec.field(name="paint")
    limbs: LimbPrior
    coupling: Floats | None = None  # (19, 19): the share of one joint's error that another has too.
