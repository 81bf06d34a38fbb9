"""What each correction does to the evidence of the people concerned."""

from dataclasses import replace

import numpy as np

from kinpose.assembly.decrees import region
from kinpose.body import JOINTS, MIRROR, Flag, both
from kinpose.evidence.base import Candidate, Gift, claims
from kinpose.evidence.pinning import pinned
from kinpose.given import Pins
from kinpose.grid import Floats

FLAGS = {"visible": Flag.VISIBLE, "hidden": Flag.HIDDEN, "unknown": Flag.ABSENT}
_LIMBS = {
    "all": range(len(JOINTS)),
    "arms": both("shoulder") + both("elbow") + both("wrist"),
    "legs": both("hip") + both("knee") + both("ankle"),
}
CONTESTED = 0.15  # The least claim of the front person that takes a cell from the one behind.


def with_joint(
    candidate: Candidate, joint: str, xy: tuple[float, float] | None = None, flag: Flag | None = None
) -> Candidate:
    before, index = candidate.pins or Pins.none(), JOINTS.index(joint)
    pins = Pins(before.xy.copy(), before.flags.copy(), before.trust.copy())
    if xy is not None:
        pins.xy[index], pins.trust[index] = xy, 1
        pins.flags[index] = Flag.UNLABELLED if pins.flags[index] == Flag.ABSENT else pins.flags[index]
    if flag is not None:
        pins.flags[index] = flag
    return pinned(candidate, pins)


def swapped(candidate: Candidate, limbs: str) -> Candidate:
    order = [MIRROR[joint] if joint in _LIMBS[limbs] else joint for joint in range(len(JOINTS))]
    pins = candidate.pins and Pins(candidate.pins.xy[order], candidate.pins.flags[order], candidate.pins.trust[order])
    maps = {name: getattr(candidate, name)[order] for name in ("joints", "shown", "placed")}
    return replace(candidate, pins=pins, **maps)


def ordered(front: Candidate, back: Candidate) -> tuple[Candidate, Candidate]:
    """Cells that both claim go to the one in front."""
    gained = claims([back], front.grid.centres()) * (front.own > CONTESTED)
    lost = claims([front], back.grid.centres()) > CONTESTED
    return _owning(front, (front.own + gained).clip(0, 1)), _owning(back, back.own * ~lost)


def after_gift(candidate: Candidate, gift: Gift) -> Candidate:
    within = region(gift.outline, candidate.grid)
    if gift.to != candidate.id:
        return _owning(candidate, candidate.own * ~within)
    return _owning(candidate, np.where(within, 1 if gift.with_background else 1 - candidate.parts[0], candidate.own))


def _owning(candidate: Candidate, own: Floats) -> Candidate:
    return replace(candidate, own=own.astype(np.float32))
