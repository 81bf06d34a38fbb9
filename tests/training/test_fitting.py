"""Training `group` and `pixels`, on dolls."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from dolls import CALIBRATION, GROUP_MODEL, Group, doll, scene_of, write_set
from rich.progress import Progress

from kinpose.pipeline import Pipeline

pytest.importorskip("pycocotools")

from kinpose.core.geometry import Grid, inside
from kinpose.core.skeleton import JOINTS, KIND_OF_PART, WRISTS, Flag
from kinpose.core.window import BodyWindow
from kinpose.datasets.coco import read_coco
from kinpose.evaluation.occlusion import known_order
from kinpose.pose.group.model import GroupModel
from kinpose.segment.crf.model import PixelModel
from kinpose.training.boosting import boost
from kinpose.training.group import weights
from kinpose.training.group.fit import fit
from kinpose.training.pixels.fit import EVERYBODY, Trainer, climb

GROUPS = [
    Group([doll(110 + 3 * n, 40 - n, 190), doll(140 + 5 * n, 12, 180), doll(185 + 6 * n, 25, 190)]) for n in range(6)
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("dolls"), GROUPS)


@pytest.fixture(scope="module")
def labelled(folder):
    """Each doll is found twice."""
    twice = [g.evidence([g.candidate(index, quality) for quality in (0.9, 0.8) for index in g.seen]) for g in GROUPS]
    return list(zip(read_coco(folder / "labels.json", folder / "images"), twice, strict=True))


def test_the_group_model_learns_duplicates_order_and_priors(labelled, tmp_path):
    fit("hash", labelled, CALIBRATION, ThreadPoolExecutor(2), Progress(disable=True)).save(tmp_path / "group.json")
    model = GroupModel.load(tmp_path / "group.json")
    people = scene_of(labelled[0][1], Pipeline(CALIBRATION, model))
    assert [round(person.joints["nose"].x) for person in people] == [110, 140, 185]

    wrist, ankle = JOINTS.index("right_wrist"), JOINTS.index("left_ankle")
    back, front = (
        BodyWindow.of(xy, np.ones(19, bool), None, CALIBRATION.limbs.template) for xy in GROUPS[0].dolls[1::-1]
    )
    behind = model.body.people_prior.behind(back, [front])[0]
    assert behind[wrist] > 0.25 > max(behind[JOINTS.index("left_wrist")], model.body.people_prior.alone[wrist])
    cut_at_waist, whole = (model.body.border_prior.probabilities(back, np.array([0, 0, 320, y])) for y in (105, 240))
    assert cut_at_waist[ankle] > 0.9 > 0.1 > max(whole[ankle], cut_at_waist[0])


def test_constraint_generation_weighs_the_terms_that_help_and_no_other():
    """`fill` tells the right puppet, `symmetry` is noise, and only exclusion settles who yields in each pair."""
    rng, column = np.random.default_rng(0), weights.TERMS.index
    terms = np.zeros((120, 2, weights.UNARY))
    terms[:, 1, column("position")] = rng.uniform(0.1, 1, 120)  # The wrong puppet leads.
    terms[:60, 0, column("fill")], terms[:, :, column("symmetry")] = 1, rng.normal(size=(120, 2))
    exclusions = {(n, n + 1): np.array([[[0.0, 1], [1, 2]], [[0, 0], [0, 0]]]) for n in range(60, 120, 2)}
    problem = weights.Problem(terms, [np.array([0.0, 0.2])] * 120, exclusions)
    found = weights.best_of(problem, [weights.generate_constraints(problem, start) for start in weights.grid_points()])
    assert problem.loss(weights.grid_points()[0]) == pytest.approx(0.2)
    assert problem.loss(np.array(list(found.values()))) == 0
    assert {name for name, weight in found.items() if weight} == {"position", "fill", "exclusion"}


def test_boosting_learns_thresholds_and_tells_a_hidden_joint_from_any_distance():
    features = np.random.default_rng(0).uniform(-1, 1, (3000, 3)).astype(np.float32)
    features[::5, 1] = np.nan
    parts = np.where(np.isnan(features[:, 1]), 7, (features[:, 0] > 0.2) + 2 * (features[:, 1] > -0.3))
    stumps = boost(features[:2000], parts[:2000], 12, 40)
    assert (stumps.scores(features[2000:]).argmax(axis=1) == parts[2000:]).mean() > 0.95


def test_the_pixel_model_learns_masks_and_sides(labelled, tmp_path):
    trainer = Trainer(CALIBRATION, GROUP_MODEL, 2, Progress(disable=True))
    people = [(photo, trainer.example(evidence)) for photo, evidence in labelled[1:]]
    parts = [
        (KIND_OF_PART[g.parts].astype(np.uint8), example) for g, (_, example) in zip(GROUPS[1:], people, strict=True)
    ]
    trainer.fit("hash", people, parts).save(tmp_path / "pixels.json")
    model, truth = PixelModel.load(tmp_path / "pixels.json"), GROUPS[0]
    scene = scene_of(labelled[0][1], Pipeline(CALIBRATION, GROUP_MODEL, model))
    owners, painted = scene.person_image, scene.part_image
    somebody = (owners > 0) | (truth.owners > 0)
    assert (owners == truth.owners)[somebody].mean() > 0.85
    assert (painted == truth.parts)[somebody].mean() > 0.75


def test_the_model_of_two_labels_has_weights_of_its_own_and_no_parts(labelled):
    trainer = Trainer(CALIBRATION, GROUP_MODEL, 1, Progress(disable=True), with_parts=False)
    people = [(photo, trainer.example(evidence)) for photo, evidence in labelled[:1]]
    energy = trainer.energy(people, [(KIND_OF_PART[GROUPS[0].parts].astype(np.uint8), people[0][1])])
    crf = trainer.crf(labelled[0][1], people[0][1].members, energy)
    assert all((own.costs == own.costs[0]).all() for own in crf.unaries)
    assert ((crf.solve(energy.potts, EVERYBODY).owners > 0) == (GROUPS[0].owners > 0)).mean() > 0.97


def test_the_search_for_smoothing_has_no_edge_and_ignores_small_gains():
    assert climb(lambda steps: -abs(steps[0] + 2) - abs(steps[1] - 7)) == (-2, 7)
    assert climb(lambda steps: 0.1 * steps[1]) == (0, 0)


def test_composed_hugs_have_a_seen_wrist_on_the_other_person(command, tmp_path):
    source = write_set(tmp_path / "source", [Group([doll(150, 20, 200)]), Group([doll(170, 30, 180)])])
    assert "either" in command("train", "compose", source, "--out", tmp_path / "hugs").stderr
    assert command("train", "compose", source, "--hugs", "--out", tmp_path / "hugs", "--count", 4).returncode == 0
    for photo in (photos := read_coco(tmp_path / "hugs/labels.json", tmp_path / "hugs/images")):
        pixels, reaching = Grid.of_pixels(*photo.open().size), 0
        for person, other in permutations(photo.people):
            wrists = person.joints[WRISTS][person.joints[WRISTS, 2] == Flag.VISIBLE, :2]
            reaching += (inside(wrists, other.box) & pixels.read(person.mask(), wrists)).sum()
        assert (len(photo.people), reaching > 0) == (2, True)
    assert len(photos) == 4


def test_composed_groups_know_their_order_and_their_hidden_joints(command, tmp_path):
    source = write_set(tmp_path / "source", [Group([doll(150, 20, 200)])])
    arguments = "train", "compose", source, "--no-people", source, "--out", tmp_path / "groups", "--count", 5
    assert command(*arguments).returncode == 0
    assert "exists" in command(*arguments).stderr
    hidden = 0
    for photo in read_coco(tmp_path / "groups/labels.json", tmp_path / "groups/images"):
        masks, pixels = np.array([person.mask() for person in photo.people]), Grid.of_pixels(*photo.open().size)
        assert masks.sum(axis=0).max() == 1
        for person in photo.people:
            covered = pixels.read(masks[: person.depth].any(axis=0), person.joints[:, :2])
            labelled = person.joints[:, 2] > Flag.ABSENT
            np.testing.assert_array_equal(covered[labelled], person.joints[labelled, 2] == Flag.HIDDEN)
            hidden += covered[labelled].sum()
        assert known_order((replace(photo.people[0], depth=9), photo.people[1]), masks[:2]) is not True
    assert hidden > 10
