"""The numbers that `kinpose train independent` fits to one network, and their file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from kinpose.assembly.limbs import LimbPrior
from kinpose.assembly.paint import PaintSettings
from kinpose.errors import ModelError
from kinpose.files import write_text
from kinpose.logistic import Logistic


@dataclass(frozen=True)
class Thresholds:
    real: float  # The least chance of being a person.
    duplicate: float  # The most that two people's poses may be alike.
    fragment: float  # The greatest share of somebody's pixels that better people may claim too.
    hinted: float  # The least chance of having a position at which a joint's map still beats the limb prior.
    seen: float  # The least visibility of a visible joint.


@dataclass(frozen=True)
class Calibration:
    network_sha256: str
    real: Logistic  # That a candidate is somebody.
    score: Logistic  # The OKS of their pose.
    placed: Logistic  # That an annotator would place a joint,
    shown: Logistic  # and then call it visible.
    trust: Logistic  # A joint's own share of OKS.
    in_front: Logistic
    thresholds: Thresholds
    paint: PaintSettings
    limbs: LimbPrior

    def save(self, path: Path) -> None:
        write_text(path, json.dumps(asdict(self) | {"limbs": self.limbs.template.tolist()}, indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> "Calibration":
        try:
            saved = json.loads(path.read_bytes())
            return cls(
                network_sha256=saved["network_sha256"],
                **{name: Logistic(**saved[name]) for name in ("real", "score", "placed", "shown", "trust", "in_front")},
                thresholds=Thresholds(**saved["thresholds"]),
                paint=PaintSettings(**saved["paint"]),
                limbs=LimbPrior(np.array(saved["limbs"], float)),
            )
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ModelError(f"{path} is not a file that `kinpose train independent` made: {error!r}") from error
