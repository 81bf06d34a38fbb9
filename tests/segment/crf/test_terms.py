from dataclasses import replace

import numpy as np
import pytest
from dolls import CALIBRATION, PIXEL_MODEL, POOL, Group, decoded, doll
from PIL import Image
from scipy.stats import multivariate_normal

from kinpose.core.geometry import Grid
from kinpose.core.logistic import Logistic
from kinpose.core.skeleton import joints
from kinpose.segment.crf.colour import Mixture
from kinpose.segment.crf.edges import COLOUR_SCALE, REACH, upsample_labels
from kinpose.segment.crf.field import Field
from kinpose.segment.crf.islands import remove_islands
from kinpose.segment.crf.segmenter import Crf
from kinpose.segment.crf.selection import Unaries
from kinpose.segment.crf.terms import Terms

ENERGY = PIXEL_MODEL.energy


def terms_of(group, index):
    evidence = group.evidence([group.candidate(index)])
    return Terms.of(*decoded(evidence), Field.of(evidence, evidence.candidates), ENERGY.mask, CALIBRATION.limbs)


def alone(*names):
    return replace(ENERGY, weights={name: 0.7 * (name in names) for name in ENERGY.weights})


@pytest.mark.parametrize("names", [("mask", "mask_part"), ("colour",)])
def test_each_balancing_cost_cancels_the_best_gain_of_an_unoccluded_person(names):
    unaries = Unaries.of(terms_of(Group([doll(150, 20, 200)]), 0), alone(*names), {})
    assert unaries.balance > 1000
    assert unaries.unary_gain() == pytest.approx(unaries.balance, rel=0.03)


def test_the_back_row_does_not_pay_for_what_the_front_row_covers():
    unaries = Unaries.of(terms_of(Group([doll(150, 45, 200), doll(162, 15, 200)]), 1), alone("mask"), {})
    assert unaries.balance < 0.8 * unaries.unary_gain()


def test_the_pixels_choose_between_a_poses_alternatives():
    evidence = Group([doll(150, 20, 200)]).evidence()
    (right,) = decoded(evidence)
    wrong = replace(right, xy=right.xy.copy())
    wrong.xy[joints("left_elbow", "left_wrist")] = (200, 50), (225, 35)
    for energy_gap, expected in ((0.01, right), (50, wrong)):
        proposal = replace(wrong, alternatives=[replace(right, energy_gap=energy_gap)])
        assert Crf.of(evidence, [proposal], ENERGY, CALIBRATION.limbs, POOL).poses[0].xy is expected.xy


def test_only_the_first_person_is_let_off_the_label_cost():
    evidence = Group([doll(80, 20, 200), doll(240, 20, 200)]).evidence()
    crf = Crf.of(evidence, decoded(evidence), ENERGY, CALIBRATION.limbs, POOL)
    kept = [len(crf.solve(ENERGY.potts, Logistic({"first": first}, bias=-5)).poses) for first in (0, 10)]
    assert kept == [0, 1]


def test_a_mixture_has_scipys_density_and_finds_two_colours_of_one_brightness():
    rng = np.random.default_rng(0)
    colours = rng.normal(0, 8, (600, 3)) + rng.choice([(200, 50, 50), (50, 50, 200)], 600)
    mixture, probes = Mixture.fit(colours), np.array([(200.0, 50, 50), (50, 50, 200), (50, 200, 50)])
    bells = [multivariate_normal(m, np.linalg.inv(p)) for m, p in zip(mixture.means, mixture.precisions, strict=True)]
    shares = np.exp(mixture.log_heights) / [bell.pdf(bell.mean) for bell in bells]
    assert shares.sum() == pytest.approx(1)
    red, blue, green = densities = mixture.density(probes)
    np.testing.assert_allclose(densities, shares @ [bell.pdf(probes) for bell in bells], atol=1e-100)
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
    owners, parts = upsample_labels(labels, Field(grid, np.asarray(pixels.resize(photo, grid)), *[None] * 4), photo)
    blocky = labels.repeat(10, axis=0).repeat(10, axis=1) > 0
    assert ((owners == 1) != disc).sum() < 0.1 * (blocky != disc).sum()
    np.testing.assert_array_equal(parts, 2 * owners)


@pytest.mark.parametrize("seed", range(3))
def test_each_pixel_gets_the_label_that_a_plain_vote_gives(seed):
    rng = np.random.default_rng(seed)
    labels, colours = rng.choice([0, 13, 14, 25], (40, 4)), rng.integers(0, 120, (40, 4, 3), np.uint8)
    photo, grid = rng.integers(0, 120, (261, 9, 3), np.uint8), Grid.of_pixels(9, 261).divided(4, 40)
    owners, parts = upsample_labels(labels, Field(grid, colours, *[None] * 4), Image.fromarray(photo))
    cells = np.indices(labels.shape)[::-1].transpose(1, 2, 0)
    for y, x in np.ndindex(owners.shape):
        near = (1 - ((cells - grid.to_cells(np.array([x, y]))) ** 2).sum(axis=2) / (REACH + 0.5) ** 2).clip(0) ** 2
        alike = near / (1 + ((colours - photo[y, x] * 1.0) ** 2).sum(axis=2) / COLOUR_SCALE**2) ** 2
        best = max(np.unique(labels), key=lambda n: (alike[labels // 12 == n // 12].sum(), near[labels == n].sum()))
        assert (owners[y, x], parts[y, x]) == divmod(best, 12)


def test_a_speck_goes_to_its_surroundings_but_a_hand_stays():
    labels = np.zeros((40, 60), np.int64)
    labels[:, :20], labels[:, 40:] = 14, 26
    labels[5, 25] = labels[20, 50] = labels[30, 30] = 18
    remove_islands(labels, 1, np.s_[0:40, 0:60], np.array([[30, 30]]))
    assert (labels[5, 25], labels[20, 50], labels[30, 30], labels[0, 0]) == (0, 26, 18, 14)
