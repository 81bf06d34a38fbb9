"""The numbers that `kinpose train pixels` fits to one network, for the methods `pixels` and `joint`."""

from collections.abc import Mapping
from dataclasses import dataclass

from kinpose.fitted import Fitted
from kinpose.grid import Floats
from kinpose.logistic import Logistic
from kinpose.stumps import Stumps


@dataclass(frozen=True)
class Energy:
    mask: Stumps
    weights: Mapping[str, float]  # The λ of eq. 1, by the names of `Terms.gains`.
    biases: Floats  # (6,): a gain for each kind of part.
    potts: float


@dataclass(frozen=True)
class Judgement:
    keep: Logistic  # That a candidate is somebody new. With `explains` taken out, it is the label cost.
    score: Logistic  # The mean of the pose's OKS and the mask's IoU.


@dataclass(frozen=True)
class PixelModel(Fitted):
    method = "pixels"

    pixels: Judgement
    joint: Judgement
    visibility: Logistic  # These three are for `joint`, and also read the pixels.
    least_visibility: float
    in_front: Logistic
    energy: Energy
