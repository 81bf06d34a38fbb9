from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from dolls import CALIBRATION, GROUP_MODEL, POOL, Group, decoded, doll

from kinpose.core.skeleton import JOINTS, SIDES, joints
from kinpose.evaluation.benchmark import keypoints_of
from kinpose.models.manifest import Model
from kinpose.pose.group import inference
from kinpose.pose.group.membership import select_members
from kinpose.pose.group.model import GroupModel
from kinpose.pose.group.pairwise import PAIRWISE_TERMS, SHARED_SIGMA, pairwise_costs
from kinpose.pose.group.solver import GroupSolver
from kinpose.pose.group.sticks import exclusion


def graph_of(evidence):
    solver = GroupSolver(CALIBRATION, GROUP_MODEL)
    return solver.graph(solver.select(decoded(evidence)))


LEFT_ARM, RIGHT_ARM = joints("left_elbow", "left_wrist"), joints("right_elbow", "right_wrist")


def tempted(group, index, arm, place, share):
    """A candidate whose maps put this share of an arm somewhere else."""
    candidate = group.candidate(index)
    elsewhere = np.exp(
        -(((candidate.grid.centres() - place[:, None, None]) / candidate.grid.step) ** 2).sum(axis=3) / 3
    )
    maps = candidate.heatmaps.copy()
    maps[arm] = (1 - share) * maps[arm] + share * elsewhere / elsewhere.sum(axis=(1, 2), keepdims=True)
    return replace(candidate, heatmaps=maps)


SHIPPED_WEIGHTS = GroupModel.of(Model.shipped("network")).weights


@pytest.mark.parametrize(
    ("method", "without", "moved_back"),
    [
        ("independent", [], False),
        ("group", [*PAIRWISE_TERMS, "own_joints", "own_pixels", "symmetry", "fill"], False),
        ("group", [], True),
        ("joint", [], True),
    ],
)
def test_with_the_shipped_weights_a_stolen_arm_goes_back_to_its_owner(method, without, moved_back, monkeypatch):
    """The thief's own arm is bent to their belly, and their maps prefer the neighbour's, which hangs beside them."""
    for term, weight in SHIPPED_WEIGHTS.items():
        monkeypatch.setitem(GROUP_MODEL.weights, term, 0 if term in without else weight)
    owner, thief = doll(100, 30, 200), doll(180, 30, 200)
    thief[RIGHT_ARM] = (158, 104), (172, 130)
    group = Group([owner, thief])
    scene = group.scene([group.candidate(0), tempted(group, 1, RIGHT_ARM, owner[LEFT_ARM], 0.7)], method)
    np.testing.assert_allclose(keypoints_of(group.found(scene, 0)), owner, atol=1)
    expected = thief[RIGHT_ARM] if moved_back else owner[LEFT_ARM]
    np.testing.assert_allclose(keypoints_of(group.found(scene, 1))[RIGHT_ARM], expected, atol=5)  # They are 25 apart.
    assert group.found(scene, 1).joints["right_wrist"].state == ("visible" if moved_back else "hidden")


def test_a_wrist_that_nobody_explains_goes_to_the_arm_that_can_reach_it():
    group, hand = Group([doll(100, 30, 200), doll(160, 30, 200)]), np.array([[150.0, 118]])
    candidate = tempted(group, 0, LEFT_ARM[1:], hand, 0.01)
    peak = 0.6 * np.exp(-(((candidate.grid.centres() - hand) / candidate.grid.step) ** 2).sum(axis=2) / 3)
    graph = graph_of(group.evidence([replace(candidate, arm_joints=np.array([0 * peak, peak])), group.candidate(1)]))
    for reward, expected in ((0, group.dolls[0][LEFT_ARM[1]]), (10, hand[0])):
        model = GROUP_MODEL.replace(weights=GROUP_MODEL.weights | {"reward": reward})
        puppets = inference.person_puppets(0, graph, group.pixels, CALIBRATION, model)
        np.testing.assert_allclose(puppets.top(model.weights, 1).xy[0, LEFT_ARM[1]], expected, atol=2.5)


def test_a_term_without_weight_is_not_computed():
    group = Group([doll(150, 30, 200)])
    puppets = inference.person_puppets(0, graph_of(group.evidence()), group.pixels, CALIBRATION, GROUP_MODEL)
    assert set(puppets.terms) == {"position", "shown", "limbs"}


@pytest.mark.parametrize("seed", range(3))
def test_shared_joints_are_counted_as_a_plain_loop_counts_them(seed):
    rng, group = np.random.default_rng(seed), Group([doll(100, 30, 200), doll(150, 30, 200)])
    places = group.dolls[1][RIGHT_ARM] + rng.normal(0, 4, (2, 2)), group.dolls[0][LEFT_ARM] + rng.normal(0, 4, (2, 2))
    candidates = [tempted(group, n, arm, places[n], 0.5) for n, arm in enumerate((LEFT_ARM, RIGHT_ARM))]
    graph = graph_of(group.evidence([replace(c, visibility=0 * c.visibility + 0.6) for c in candidates]))
    a, b = (inference.person_puppets(n, graph, group.pixels, CALIBRATION, GROUP_MODEL) for n in range(2))
    legs, sigma = [joints(f"{side}_knee", f"{side}_ankle") for side in SIDES], SHARED_SIGMA * (a.torso + b.torso) / 2
    expected, xy, seen = np.zeros((len(a.states), len(b.states))), (a.xy, b.xy), (a.seen, b.seen)
    for i, j in np.ndindex(expected.shape):
        for ours, theirs in (*product([LEFT_ARM, RIGHT_ARM], repeat=2), *product(legs, repeat=2)):
            near = np.exp(-((xy[0][i, ours] - xy[1][j, theirs]) ** 2).sum(axis=1) / (2 * sigma**2))
            flags = seen[0][i, ours].tolist(), seen[1][j, theirs].tolist()
            split = sorted(flags) == [[False, True], [True, False]]
            expected[i, j] += (near * flags[0] * flags[1]).sum() + near.prod() * split
    assert expected.max() > 1
    np.testing.assert_allclose(PAIRWISE_TERMS["shared_joints"](a, b, GROUP_MODEL.body), expected, atol=1e-5)


def test_two_arms_do_not_share_one_sleeve():
    group = Group([doll(150, 30, 200)])
    evidence = group.evidence([tempted(group, 0, RIGHT_ARM, group.dolls[0][LEFT_ARM], 0.7)])
    for weight, expected in ((0, LEFT_ARM), (1, RIGHT_ARM)):
        model = GROUP_MODEL.replace(weights=GROUP_MODEL.weights | {"double_counting": weight, "limbs": 0.2})
        puppets = inference.person_puppets(0, graph_of(evidence), group.pixels, CALIBRATION, model)
        best = puppets.top(model.weights, 1).xy[0]
        np.testing.assert_allclose(best[RIGHT_ARM], group.dolls[0][expected], atol=0.5)
        assert len(JOINTS) < len(puppets.states) == len(np.unique(puppets.states, axis=0)) <= 1000


@pytest.mark.parametrize("seed", range(5))
def test_dropping_hopeless_puppets_never_loses_the_best_choice(seed):
    rng, group = np.random.default_rng(seed), Group([doll(100 + 45 * n, 30, 200) for n in range(3)])
    candidates = [
        tempted(
            group, n, RIGHT_ARM, group.dolls[n - 1][LEFT_ARM] if n else group.dolls[0][LEFT_ARM], rng.uniform(0.4, 0.9)
        )
        for n in range(3)
    ]
    graph = graph_of(group.evidence(candidates))
    everybody = [inference.person_puppets(n, graph, group.pixels, CALIBRATION, GROUP_MODEL) for n in range(3)]
    puppets = [own.top(GROUP_MODEL.weights, 20) for own in everybody]

    def energies(people):
        alone = [own.energies(GROUP_MODEL.weights) for own in people]
        pairs = {
            (a, b): exclusion(people[a].sticks, people[b].sticks, GROUP_MODEL.body.exclusion) for a, b in graph.edges
        }
        for labels in product(*(range(len(own)) for own in alone)):
            exclusions = sum(table[labels[a], labels[b]] for (a, b), table in pairs.items())
            yield exclusions + sum(own[label] for own, label in zip(alone, labels, strict=True))

    (found,) = energies(inference.choose_puppets(graph, puppets, GROUP_MODEL, POOL))
    assert found == pytest.approx(min(energies(puppets)), abs=0.02)


def test_the_work_in_a_crowd_of_100_follows_its_edges(monkeypatch):
    crowd, calls = Group([doll(25 + 19 * (n % 20), 130 - 30 * (n // 20), 80) for n in range(100)], (420, 220)), []
    monkeypatch.setattr(inference, "pairwise_costs", lambda *pair: calls.append(None) or pairwise_costs(*pair))
    edges = graph_of(crowd.evidence()).edges
    assert len(crowd.scene(method="group")) == 100
    assert 100 < len(edges) <= len(calls) <= 3 * len(edges) < 100 * 99 / 2


def test_however_confident_a_duplicate_is_it_is_no_second_member():
    group = Group([doll(100, 30, 200), doll(135, 20, 200)])
    poses = decoded(group.evidence([group.candidate(0), group.candidate(1), group.candidate(0, quality=0.85)]))
    members = select_members(poses, CALIBRATION, lambda *_: True)
    assert {id(member.candidate) for member in members} == {id(pose.candidate) for pose in poses[:2]}
