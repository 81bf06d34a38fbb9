from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("pycocotools")

from kinpose.core.skeleton import both
from kinpose.training.coupling import SHRINKAGE, fit_coupling


def test_the_coupling_finds_the_errors_that_go_together_on_either_side():
    rng, person = np.random.default_rng(0), SimpleNamespace(joints=np.full((17, 3), 2.0), area=10_000)
    errors, (knee, ankle) = rng.normal(0, 3, (500, 19, 2)), np.array([both("knee"), both("ankle")])
    errors[:, ankle] = 0.6 * errors[:, knee] + 0.8 * errors[:, ankle]
    expected = np.zeros((19, 19))
    expected[knee, ankle] = expected[ankle, knee] = 0.6 * SHRINKAGE
    np.testing.assert_allclose(fit_coupling([(person, 2 + error) for error in errors]), expected, atol=0.05)
