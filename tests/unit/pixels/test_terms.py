from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from dolls import CALIBRATION, PIXEL_MODEL, Group, doll
from PIL import Image
from scipy.stats import multivariate_normal

from kinpose.body import joints
from kinpose.grid import Grid
from kinpose.pixels.colour import Mixture
from kinpose.pixels.cut import Problem, Proposal
from kinpose.pixels.field import Field
from kinpose.pixels.islands import drop_specks
from kinpose.pixels.method import propose
from kinpose.pixels.selection import Hypothesis
from kinpose.pixels.snap import snap
from kinpose.pixels.terms import Terms

ENERGY = PIXEL_MODEL.energy


def terms_of(group, index):
    evidence = group.evidence([group.candidate(index)])
    (proposal,) = propose(evidence, CALIBRATION)
    return Terms.of(proposal.poses[0], Field.of(evidence, evidence.candidates), ENERGY.mask, CALIBRATION.limbs)


def alone(*names):
    return replace(ENERGY, weights={name: 0.7 * (name in names) for name in ENERGY.weights})


@pytest.mark.parametrize("names", [("mask", "mask_part"), ("colour",)])
def test_each_balancing_cost_cancels_the_best_gain_of_an_unoccluded_person(names):
    hypothesis = Hypothesis.of(terms_of(Group([doll(150, 20, 200)]), 0), alone(*names), {})
    assert hypothesis.balance > 1000
    assert hypothesis.promise() == pytest.approx(hypothesis.balance, rel=0.03)


def test_the_back_row_does_not_pay_for_what_the_front_row_covers():
    hypothesis = Hypothesis.of(terms_of(Group([doll(150, 45, 200), doll(162, 15, 200)]), 1), alone("mask"), {})
    assert hypothesis.balance < 0.8 * hypothesis.promise()


def test_the_pixels_choose_between_a_candidates_puppets():
    evidence = Group([doll(150, 20, 200)]).evidence()
    (right,) = propose(evidence, CALIBRATION)[0].poses
    wrong = replace(right, xy=right.xy.copy())
    wrong.xy[joints("left_elbow", "left_wrist")] = (200, 50), (225, 35)
    for regret, expected in ((0.01, right), (50, wrong)):
        proposals = [Proposal([wrong, right], [0, regret], {})]
        assert (
            Problem.of(evidence, proposals, ENERGY, CALIBRATION.limbs, ThreadPoolExecutor(1)).choices[0][2] is expected
        )


def test_a_mixture_has_scipys_density_and_finds_two_colours_of_one_brightness():
    rng = np.random.default_rng(0)
    colours = rng.normal(0, 8, (600, 3)) + rng.choice([(200, 50, 50), (50, 50, 200)], 600)
    mixture, probes = Mixture.fit(colours), np.array([(200.0, 50, 50), (50, 50, 200), (50, 200, 50)])
    bells = [multivariate_normal(m, np.linalg.inv(p)) for m, p in zip(mixture.means, mixture.precisions, strict=True)]
    shares = np.exp(mixture.log_heights) / [bell.pdf(bell.mean) for bell in bells]
    assert shares.sum() == pytest.approx(1)
    red, blue, green = densities = mixture.densities(probes).sum(axis=1)
    np.testing.assert_allclose(densities, shares @ [bell.pdf(probes) for bell in bells], atol=1e-300)
    assert min(red, blue) > 1000 * green


def test_blocky_labels_snap_to_the_photos_edge():
    rows, columns = np.mgrid[:600, :400]
    disc = np.hypot(rows - 290, columns - 205) < 150
    photo, pixels = (
        Image.fromarray(np.where(disc[..., None], (200, 40, 40), (90, 160, 220)).astype(np.uint8)),
        Grid.of_pixels(400, 600),
    )
    grid = pixels.divided(40, 60)
    labels = 14 * pixels.read(disc, grid.centres()).astype(np.int64)
    owners, parts = snap(labels, Field(grid, np.asarray(pixels.resize(photo, grid)), *[None] * 4), photo)
    blocky = labels.repeat(10, axis=0).repeat(10, axis=1) > 0
    assert ((owners == 1) != disc).sum() < 0.1 * (blocky != disc).sum()
    np.testing.assert_array_equal(parts, 2 * owners)


def test_a_speck_goes_to_its_surroundings_but_a_hand_stays():
    labels = np.zeros((40, 60), np.int64)
    labels[:, :20], labels[:, 40:] = 14, 26
    labels[5, 25] = labels[20, 50] = labels[30, 30] = 18
    drop_specks(labels, 1, np.s_[0:40, 0:60], np.array([[30, 30]]))
    assert (labels[5, 25], labels[20, 50], labels[30, 30], labels[0, 0]) == (0, 26, 18, 14)
