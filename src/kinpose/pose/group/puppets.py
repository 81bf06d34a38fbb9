"""One person's candidate poses, and each one's terms in eq. 8 (section 6)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kinpose.core.geometry import OUTWARDS, Floats, Ints, bounds
from kinpose.core.logistic import logit
from kinpose.core.pose import Pose
from kinpose.core.skeleton import ARMS, JOINTS, LEGS
from kinpose.decode.calibration import Calibration
from kinpose.decode.limb_prior import body_axes
from kinpose.pose.group.appearance import appearance
from kinpose.pose.group.kinematics import PARENTS, ROOT_FIRST
from kinpose.pose.group.model import Body, GroupModel
from kinpose.pose.group.modes import ARM_PEAK_THRESHOLD, Modes
from kinpose.pose.group.sticks import LEFT, RIGHT, WIDTHS, Sticks, double_counting
from kinpose.pose.group.tree import Tree

SAMPLES = 1000
TEMPERATURE = 2.0  # Sampling is smoothed, so that a pose which only a neighbour makes necessary is drawn too.
MAX_PRIOR = 0.95
_JOINTS = np.arange(len(JOINTS))
_LIMBS = np.array([ARMS[::2], ARMS[1::2], LEGS[::2], LEGS[1::2]])
_HIDDEN = np.array([0.0, 1.0])
# A sample changes one block of the best puppet, and the best few of each block are kept. Otherwise the puppets would
# differ in the flags of ears and hips, and not in where a limb is.
_BLOCKS = [(ARMS[::2], 12), (ARMS[1::2], 12), (ARMS, 16), (LEGS, 16), (_JOINTS.tolist(), 8)]
_IN_BLOCK = np.array([np.isin(_JOINTS, joints) for joints, _ in _BLOCKS])
_QUOTAS = np.array([quota for _, quota in _BLOCKS])


@dataclass(frozen=True)
class Puppets:
    """Some of one person's puppets. A joint's state is 2 m if it is seen at its mode m, and 2 m + 1 if hidden."""

    modes: Modes
    occlusion: Floats  # (19,): eq. 9.
    torso: float  # Its length in pixels.
    states: Ints  # (puppets, 19)
    terms: Mapping[str, Floats]  # (puppets,) each. More is better. It has only those that the model reads.

    def __getitem__(self, kept: Ints) -> "Puppets":
        return replace(self, states=self.states[kept], terms={name: term[kept] for name, term in self.terms.items()})

    @property
    def xy(self) -> Floats:
        """(puppets, 19, 2) positions."""
        return np.asarray(self.modes.xy[_JOINTS, self.states // 2])

    @property
    def seen(self) -> NDArray[np.bool_]:
        """(puppets, 19) flags."""
        return np.asarray(self.states % 2 == 0)

    @cached_property
    def sticks(self) -> Sticks:
        """Their rectangles."""
        return Sticks.of(self.xy, self.seen, self.modes.located, self.torso)

    @cached_property
    def limbs(self) -> tuple[Floats, NDArray[np.bool_], Ints, Ints]:
        """Their forearms and lower legs without repeats: each one's ends, flags and kind, and each puppet's indices."""
        count, (near, far) = 2 * self.modes.real.shape[1], self.states[:, _LIMBS].transpose(2, 0, 1)
        shape = len(_LIMBS), count, count
        codes, which = np.unique(np.ravel_multi_index((np.arange(len(_LIMBS)), near, far), shape), return_inverse=True)
        limb, *ends = np.unravel_index(codes, shape)
        modes, hidden = np.divmod(np.transpose(ends), 2)
        return self.modes.xy[_LIMBS[limb], modes], hidden == 0, limb // 2, which.reshape(near.shape)

    @cached_property
    def extent(self) -> Floats:
        """A box that holds all their sticks."""
        return np.asarray(
            bounds([self.xy[:, self.modes.located], self.xy[:, :1]]) + WIDTHS.max() / 2 * self.torso * OUTWARDS
        )

    def energies(self, weights: Mapping[str, float]) -> Floats:
        """Return each puppet's energy, without its neighbours. Lower is better."""
        return -_weighted(self.terms, weights)

    def top(self, weights: Mapping[str, float], count: int | None = None) -> "Puppets":
        """Return the `count` puppets of lowest energy, or all, best first."""
        return self[np.argsort(self.energies(weights), kind="stable")[:count]]


def sample_puppets(pose: Pose, modes: Modes, occlusion: Floats, calibration: Calibration, model: GroupModel) -> Puppets:
    """Return one person's best puppet, the best that takes each arm peak, and samples of their kinematic tree."""
    torso, weights = calibration.limbs.torso_of(pose), model.weights
    unaries = {name: term for name, term in _unary_terms(modes, occlusion, calibration).items() if model.reads(name)}
    links = _link_terms(modes.xy @ body_axes(pose.xy, pose.placed).T / torso, pose.placed, model)
    possible = modes.real.repeat(2, axis=1)
    possible[~modes.located, 0] = False
    tree = Tree(
        PARENTS,
        ROOT_FIRST,
        np.where(possible, _weighted(unaries, weights), -np.inf),
        _weighted(links, weights) + np.zeros((*possible.shape, possible.shape[1])),
    )

    def terms_of(states: Ints) -> dict[str, Floats]:
        return {
            **{name: term[_JOINTS, states].sum(axis=1) for name, term in unaries.items()},
            **{name: term[_JOINTS, states[:, PARENTS], states].sum(axis=1) for name, term in links.items()},
        }

    best, blocks = tree.best(), np.arange(SAMPLES) * len(_BLOCKS) // SAMPLES
    samples = np.where(_IN_BLOCK[blocks], tree.sample(SAMPLES, np.random.default_rng(0), TEMPERATURE), best)
    new = _first_of_each(samples)
    new = new[np.lexsort((-_weighted(terms_of(samples[new]), weights), blocks[new]))]
    ranks = np.arange(len(new)) - np.searchsorted(blocks[new], blocks[new])
    joints, peaks = np.nonzero((modes.cues["anybody"] > ARM_PEAK_THRESHOLD) & possible[:, ::2])
    states = np.vstack([best, tree.best_through(joints.copy(), 2 * peaks), samples[new[ranks < _QUOTAS[blocks[new]]]]])
    states = states[_first_of_each(states)]
    puppets = Puppets(modes, occlusion, torso, states, terms := terms_of(states))
    if model.reads("double_counting"):
        terms["double_counting"] = -double_counting(puppets.sticks, model.body.double_counting)
    if model.reads("fill") or model.reads("symmetry"):
        terms |= _colour_terms(pose, puppets.sticks, model.body)
    return puppets


def _first_of_each(states: Ints) -> Ints:
    """Return the index of each distinct row."""
    return np.asarray(np.unique(states.astype(np.uint8).view(f"V{len(JOINTS)}"), return_index=True)[1])


def _unary_terms(modes: Modes, occlusion: Floats, calibration: Calibration) -> dict[str, Floats]:
    """Return (19, states) for each term. With `position` and `shown` alone, the best puppet is the decoded pose."""
    cues = modes.cues
    visibility = calibration.placed.probability(cues) * calibration.visible.probability(cues)
    terms = {
        "position": (cues["near"] - cues["near"][:, :1])[..., None],
        "shown": _flag_scores(logit(visibility) - logit(calibration.thresholds.seen)),
        "occlusion_prior": _flag_scores(-logit(occlusion.clip(1 - MAX_PRIOR, MAX_PRIOR))[:, None]),
        "own_pixels": -cues["rival"][..., None] * (1 - _HIDDEN),
        "own_joints": -cues["twin"][..., None],
        "reward": cues["anybody"][..., None] * (1 - _HIDDEN),
    }
    return {
        name: np.broadcast_to(term, (*modes.real.shape, 2)).reshape(len(JOINTS), -1) for name, term in terms.items()
    }


def _flag_scores(odds_of_seen: Floats) -> Floats:
    """Score both flags so that the likelier gets 0, and no position wins just because its flag is certain."""
    return np.asarray(np.minimum(odds_of_seen[..., None] * (1 - 2 * _HIDDEN), 0))


def _link_terms(upright: Floats, placed: NDArray[np.bool_], model: GroupModel) -> dict[str, Floats]:
    """Return (19, the parent's states, states) for each pairwise term."""
    has_parent, count, kinematics, terms = (PARENTS >= 0)[:, None, None], upright.shape[1], model.body.kinematics, {}
    if model.reads("limbs"):
        limbs = kinematics.plausibility(upright[:, None] - upright[PARENTS, :, None])
        terms["limbs"] = (limbs * has_parent * (placed & placed[PARENTS])[:, None, None]).repeat(2, 1).repeat(2, 2)
    if model.reads("transitions"):
        terms["transitions"] = np.tile(kinematics.transitions * has_parent, (1, count, count))
    return terms


def _colour_terms(pose: Pose, sticks: Sticks, body: Body) -> dict[str, Floats]:
    fill, asymmetry = appearance(pose.candidate, sticks)
    return {
        "fill": ((fill - body.middle_fill) * sticks.seen).sum(axis=1),
        "symmetry": ((body.middle_asymmetry - asymmetry) * sticks.seen[:, LEFT] * sticks.seen[:, RIGHT]).sum(axis=1),
    }


def _weighted(terms: Mapping[str, Floats], weights: Mapping[str, float]) -> Floats:
    return np.asarray(sum(weights[name] * term for name, term in terms.items()))
