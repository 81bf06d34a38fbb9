from itertools import product

import numpy as np
import pytest

from kinpose.segment.crf.expansion import Labelling
from kinpose.segment.crf.field import contrast
from kinpose.segment.crf.selection import Unaries, expand_until_converged

LABELS = [0, 13, 14, 25]


def energy(labels, costs, borders, part_share=0.5):
    def potts(a, b):
        return np.where(a == b, 0, np.where(a // 12 == b // 12, part_share, 1))

    across, down = potts(labels[:, :-1], labels[:, 1:]), potts(labels[:-1], labels[1:])
    return costs.sum(dtype=float) + (across * borders[:, :-1, 1]).sum() + (down * borders[:-1, :, 3]).sum()


def random_borders(rng, shape):
    return contrast(rng.integers(0, 256, (*shape, 3), np.uint8))


@pytest.mark.parametrize("seed", range(25))
def test_a_move_is_the_best_of_all_moves_in_its_window(seed):
    rng, shape, window = np.random.default_rng(seed), (4, 4), np.s_[1:4, 0:3]
    unaries = {label: rng.normal(size=shape).astype(np.float32) for label in LABELS}
    start, label, borders = rng.choice(LABELS, shape), LABELS[seed % 4], random_borders(rng, shape)

    def costs_of(labels):
        return sum(unaries[value] * (labels == value) for value in LABELS)

    options = []
    for moves in product((False, True), repeat=9):
        labels = start.copy()
        labels[window][np.reshape(moves, (3, 3))] = label
        options.append(energy(labels, costs_of(labels), borders))
    labelling = Labelling(start.copy(), costs_of(start), borders, 0.5)
    decrease = labelling.expand(label, unaries[label][window].copy(), window)
    np.testing.assert_array_equal(labelling.costs, costs_of(labelling.labels))
    assert energy(labelling.labels, labelling.costs, borders) == pytest.approx(min(options), abs=1e-4)
    assert decrease == pytest.approx(options[0] - min(options), abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_the_energy_never_rises_and_ends_where_no_move_helps(seed, monkeypatch):
    rng, expand, energies = np.random.default_rng(seed), Labelling.expand, [np.inf]
    labelling = Labelling.empty(random_borders(rng, (20, 30)), 0.5)
    windows = [np.s_[0:20, left : left + 14] for left in (0, 8, 16)]
    people = [Unaries(window, rng.normal(0, 1.5, (11, 20, 14)).astype(np.float32), 0, 0, 0, {}) for window in windows]
    for number, person in enumerate(people, 1):
        labelling.expand(12 * number + 1, person.costs[0], person.window)

    def watched(*arguments):
        decrease = expand(*arguments)
        energies.append(energy(labelling.labels, labelling.costs, labelling.borders))
        return decrease

    monkeypatch.setattr(Labelling, "expand", watched)
    expand_until_converged(people, labelling, range(3))
    assert np.diff(energies).max() < 1e-4
    assert energies[-1] < energies[1] - 10
    before = labelling.labels.copy()
    expand_until_converged(people, labelling, range(3))
    np.testing.assert_array_equal(labelling.labels, before)
