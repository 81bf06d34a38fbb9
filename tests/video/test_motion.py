import numpy as np
import pytest
from PIL import Image
from skimage import data

import kinpose
from kinpose.video.motion import match_blocks

ASTRONAUT = Image.fromarray(data.astronaut())
FEATURES = np.array([(203.0, 102), (246, 104), (224, 147), (170, 350)])  # The eyes, the mouth and a badge.


def shifted(shift):
    return ASTRONAUT.transform(ASTRONAUT.size, Image.Transform.AFFINE, (1, 0, -shift[0], 0, 1, -shift[1]))


@pytest.mark.parametrize("seed", range(5))
def test_a_shift_is_found_though_another_was_expected(seed):
    rng = np.random.default_rng(seed)
    expected = rng.uniform(-30, 30, 2)
    shift = (expected + rng.uniform(-30, 30, 2)).round()
    found = match_blocks(ASTRONAUT, shifted(shift), FEATURES, expected, side=160)
    np.testing.assert_allclose(found, np.tile(shift, (4, 1)), atol=2.5)  # A cell is 4 pixels.


def test_points_on_a_plain_ground_or_beyond_the_frame_go_as_expected():
    plain, points = Image.new("RGB", (200, 200), "navy"), np.array([(100.0, 100), (-300, 900)])
    np.testing.assert_allclose(match_blocks(plain, plain, points, np.array([5.0, -3]), 80), [(5, -3)] * 2, atol=0.01)


def test_joints_keep_up_with_somebody_who_jumps():
    heights = [0, 25, 50, 25, 0, 25, 50, 25]
    noses = np.array([s[0].joints["nose"].y for s in kinpose.Estimator().track(shifted((0, y)) for y in heights)])
    np.testing.assert_allclose(noses - noses[0], heights, atol=4)
