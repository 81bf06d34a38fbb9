"""Copy-paste augmentation that makes tangles: rows, hands on shoulders, linked arms and carried children."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinpose.core.geometry import Floats, inside, segment_distance
from kinpose.core.skeleton import BONES, ELBOWS, FACE, HIPS, SHOULDERS, SIDES, WRISTS, Flag, Part, both
from kinpose.evidence.network.contract import touching
from kinpose.training.network.affine import Affine
from kinpose.training.network.packs import UNKNOWN, Record
from kinpose.training.network.targets import anchor_of
from kinpose.training.network.view import Mask, View

# Lengths are in torsos, from shoulder to hip.
_TYPICAL_LENGTHS: dict[tuple[int, ...], float] = {
    tuple(SHOULDERS): 0.68,
    tuple(both("ear")): 0.31,
} | {
    BONES[Part[f"{side}_{kind}".upper()]]: length
    for kind, length in {"torso": 1.0, "upper_arm": 0.56, "thigh": 0.76}.items()
    for side in SIDES
}
FOREARM_RADIUS, HAND_LENGTH = 0.11, 0.25
FACE_GAP = (0.45, 2.2)  # Faces neither coincide, nor are further apart than those of people who touch.
MIN_GUEST_TORSO, MIN_GUEST_JOINTS = 35, 9  # The torso in pixels.
ROW_SHARE, CHILD_SHARE, LOOKALIKE_SHARE = 0.3, 0.25, 0.25
TRIES = 12


@dataclass(frozen=True)
class Guest:
    """A person to paste beside a host.

    Attributes:
        record, person: Where they come from.
        to_host: From their photo to the host's.
        behind: Whether their body is behind the host's.
        forearm_from: The share of the rear person's forearms, from the elbow, past which those lie in front.
            None if they stay behind.
    """

    record: Record
    person: int
    to_host: Affine
    behind: bool
    forearm_from: float | None

    @property
    def box(self) -> Floats:
        """Their box in the host's photo."""
        return self.to_host.boxes(self.record.boxes[self.person])

    def paste(self, view: View, host: int, to_canvas: Affine) -> None:
        """Paste them into a view of the host's photo."""
        source = View.of(self.record, to_canvas @ self.to_host, view.size)
        rear = (source, self.person) if self.behind else (view, host)
        forearms = np.zeros_like(view.in_photo) if self.forearm_from is None else _forearms(*rear, self.forearm_from)
        allowed = (view.owners == 0) | (view.owners == UNKNOWN) | forearms if self.behind else ~forearms
        view.paste(source, self.person, allowed)


class GuestPool:
    """All the `pasteable` people of some photos."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._people = [(record, person) for record in records for person in pasteable(record)]

    def draw(self, record: Record, host: int, rng: np.random.Generator) -> Guest | None:
        """Choose somebody, and a place where they touch the host. Returns None if none is found."""
        host_joints, masked = record.continuous_joints[host], bool(record.masked[host])
        if not self._people or not (torso := torso_length(host_joints)):
            return None
        # People of one photo share its light, and often its clothes, so colour cannot tell them apart.
        lookalikes = pasteable(record) if rng.random() < LOOKALIKE_SHARE else []
        in_a_row, child = rng.random() < ROW_SHARE, rng.random() < CHILD_SHARE
        for _ in range(TRIES):
            source, person = (
                (record, rng.choice(lookalikes)) if lookalikes else self._people[rng.integers(len(self._people))]
            )
            host_reaches = masked and rng.random() < 0.6
            size = (rng.uniform(0.5, 0.75) ** (1 if host_reaches else -1) if child else 1) * np.exp(0.1 * rng.normal())
            scale = size * torso / torso_length(source.joints[person])
            pose = Affine.between(np.zeros(2), np.zeros(2), scale, 0.12 * rng.normal(), rng.random() < 0.5)
            joints = pose.joints(source.continuous_joints[person])
            if in_a_row:
                behind, forearm_from = masked and rng.random() < 0.5, None
                shift = _beside(host_joints, joints, behind, torso, rng)
            else:
                reacher_behind = rng.random() < 0.75 and masked
                behind = reacher_behind != host_reaches and masked
                forearm_from = rng.uniform(-0.2, 0.9) if reacher_behind else None
                shift = -_reach(host_joints, joints, rng) if host_reaches else _reach(joints, host_joints, rng)
            gap = (anchor_of(joints) + shift - anchor_of(host_joints)) / (torso * max(size, 1))
            if FACE_GAP[0] < np.hypot(*gap) < FACE_GAP[1] and abs(gap[1]) < 1.3:
                return Guest(source, int(person), Affine(pose.linear, shift), behind, forearm_from)
        return None


def torso_length(joints: Floats) -> float:
    """Estimate a person's torso length from their least foreshortened bones. Returns 0 if too few are labelled."""
    ends = joints[np.array(list(_TYPICAL_LENGTHS))]
    sizes = np.linalg.norm(ends[:, 0, :2] - ends[:, 1, :2], axis=1) / list(_TYPICAL_LENGTHS.values())
    sizes = np.sort(sizes[(ends[..., 2] > Flag.ABSENT).all(axis=1)])
    return float(sizes[-2:].mean()) if len(sizes) >= 2 else 0.0


def tangled_wrists(boxes: Floats, joints: Floats, person: int) -> Mask:
    """Return which of a person's two wrists are visible, and nearer to a neighbour's torso than to their own."""
    wrists, neighbours = joints[person, WRISTS], touching(boxes[person], boxes)
    neighbours[person] = False
    tangled = np.zeros(2, bool)
    for other in np.flatnonzero(neighbours):
        own_gap, gap = (np.linalg.norm(wrists[:, :2] - _chest(joints[who]), axis=1) for who in (person, other))
        tangled |= inside(wrists[:, :2], boxes[other]) & (gap < own_gap)
    return np.asarray(tangled & (wrists[:, 2] == Flag.VISIBLE))


def _chest(joints: Floats) -> Floats:
    """Return the middle of the labelled torso joints, or NaN."""
    weights = (joints[[*SHOULDERS, *HIPS], 2] > Flag.ABSENT) * np.array([2, 2, 1, 1])
    return weights @ joints[[*SHOULDERS, *HIPS], :2] / weights.sum() if weights.any() else np.full(2, np.nan)


def pasteable(record: Record) -> list[int]:
    """Return the masked people who are large and whole enough to paste."""
    visible = record.joints[..., 2] == Flag.VISIBLE
    whole = visible[:, SHOULDERS].all(axis=1) & visible[:, FACE].any(axis=1) & (visible.sum(axis=1) >= MIN_GUEST_JOINTS)
    return [int(i) for i in np.flatnonzero(whole & record.masked) if torso_length(record.joints[i]) > MIN_GUEST_TORSO]


def _beside(host: Floats, guest: Floats, behind: bool, torso: float, rng: np.random.Generator) -> Floats:
    """Return the shift that stands the guest beside the host, as in a group photo."""
    gap = [rng.choice([-1, 1]) * rng.uniform(0.25, 1.1), (-1 if behind else 1) * rng.uniform(-0.15, 0.9)]
    return np.asarray(anchor_of(host) + torso * np.array(gap) - anchor_of(guest))


def _reach(reacher: Floats, target: Floats, rng: np.random.Generator) -> Floats:
    """Return the shift that puts a wrist of the reacher on the target's shoulder, arm or side; NaN if none can."""
    wrists = reacher[WRISTS][(reacher[WRISTS, 2] == Flag.VISIBLE) & (reacher[ELBOWS, 2] > Flag.ABSENT), :2]
    side = rng.integers(2)
    near, far = target[[SHOULDERS[side], rng.choice([SHOULDERS[side], ELBOWS[side], HIPS[side], HIPS[1 - side]])]]
    if not len(wrists) or min(near[2], far[2]) <= Flag.ABSENT:
        return np.full(2, np.nan)
    # An arm that is clear of its own body is cut out best, and reaches furthest.
    wrist = wrists[np.argmax(np.abs(wrists[:, 0] - _chest(reacher)[0]) * rng.uniform(0.4, 1, len(wrists)))]
    return np.asarray(near[:2] + rng.random() * (far - near)[:2] - wrist)


def _forearms(view: View, person: int, start_share: float) -> Mask:
    """Return the pixels of a person's visible hands and forearms, from a share of the way from the elbow."""
    joints, (xs, ys) = view.joints[person], (np.arange(side, dtype=np.float32) + 0.5 for side in view.size)
    near, torso = np.zeros_like(view.in_photo), torso_length(joints)
    for elbow, wrist in zip(joints[ELBOWS], joints[WRISTS], strict=True):
        if elbow[2] > Flag.ABSENT and wrist[2] == Flag.VISIBLE:
            bone = (wrist - elbow)[:2]
            tip = wrist[:2] + HAND_LENGTH * bone / max(np.hypot(*bone) / max(torso, 1), 0.4)
            near |= segment_distance(xs, ys[:, None], elbow[:2] + start_share * bone, tip) < FOREARM_RADIUS * torso
    return np.asarray(near & (view.owners == person + 1))
