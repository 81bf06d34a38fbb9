"""Prompts, and the crops that they ask for."""

import numpy as np
import pytest
from dolls import doll

from kinpose.core.constraints import FixedJoints, GivenPerson
from kinpose.core.geometry import Grid, inside, segment_distance
from kinpose.core.prompt import APPROXIMATE, EXACT, Prompt
from kinpose.core.skeleton import JOINTS, MIRROR
from kinpose.evidence.network import prompt as planes
from kinpose.evidence.network.contract import STRIDE, crop_window
from kinpose.evidence.network.crowd import Crowd
from kinpose.evidence.network.prompt import MIRRORED_PROMPT
from kinpose.evidence.network.search import Detection

BOX = np.array([100.0, 50, 160, 200])


def detection(x, score=0.9):
    return Detection(np.array([130.0 + x, 65]), BOX + np.array([x, 0, x, 0]), score, uncut=True)


@pytest.mark.parametrize("seed", range(5))
def test_distances_to_a_segment_equal_those_to_its_nearest_point(seed):
    start, end = np.random.default_rng(seed).uniform(0, 20, (2, 2))
    xs, ys, points = np.arange(20.0), np.arange(15.0), np.linspace(start, end, 2000)
    nearest = np.hypot(xs[:, None] - points[:, 0], ys[:, None, None] - points[:, 1]).min(axis=2)
    np.testing.assert_allclose(segment_distance(xs, ys[:, None], start, end), nearest, atol=0.01)


def test_a_flipped_prompt_has_the_flipped_planes():
    own, other = doll(50, 10, 120), doll(90, 20, 100)
    own[3] = other[9] = np.nan

    def render(flip, order):
        x0, x1 = sorted(flip(np.array([[20.0, 0], [80, 0]]))[:, 0])
        neighbours = {"neighbour_anchors": flip(other[:1]), "neighbour_joints": flip(other[None, order])}
        return planes.render(
            Prompt(np.array([x0, 5, x1, 130]), flip(own[0]), flip(own[order]), **neighbours), (140, 140)
        )

    plain, flipped = render(lambda xy: xy, slice(None)), render(lambda xy: xy * (-1, 1) + (140, 0), MIRROR)
    np.testing.assert_allclose(plain[MIRRORED_PROMPT, :, ::-1], flipped, atol=1e-5)
    assert (plain.max(axis=(1, 2)) > 0.9).tolist() == [plane != planes.FIRST_JOINT + 3 for plane in range(len(plain))]
    row, column = np.unravel_index(plain[planes.ANCHOR].argmax(), plain.shape[1:])
    np.testing.assert_allclose((np.array([column, row]) + 0.5) * STRIDE, own[0], atol=STRIDE / 2)


def test_a_crop_reaches_over_a_touching_neighbour_only():
    far_shoulder, alone = np.array([205.0, 85]), crop_window(BOX, np.empty((0, 4)))
    np.testing.assert_allclose(alone, [92.5, 31.25, 167.5, 218.75])
    beside = crop_window(BOX, detection(55).box[None])
    assert inside(far_shoulder, beside)
    assert beside[0] == alone[0]
    for other in (detection(100).box, np.array([158.0, 60, 170, 90])):  # Apart, and small in the distance.
        np.testing.assert_array_equal(crop_window(BOX, other[None]), alone)


def test_neighbours_are_the_other_confident_detections():
    me, beside = detection(0), detection(55)
    crowd = Crowd([me, beside, detection(-55, score=0.2), detection(2000)])
    for anchor in (me.anchor + 2, None):
        np.testing.assert_array_equal(crowd.prompt(me.box, anchor).neighbour_anchors, [beside.anchor])


def test_given_joints_are_prompts_and_a_given_box_takes_its_detections_anchor():
    crowd, pixels, joints = Crowd([detection(0)]), Grid.of_pixels(300, 300), FixedJoints.none()
    np.testing.assert_array_equal(crowd.given_prompt(GivenPerson(1, BOX + 3), pixels).anchor, detection(0).anchor)
    joints.xy[9:11], joints.confidence[10] = [(150, 120), (105, 120)], 0.6
    drawn = planes.render(crowd.given_prompt(GivenPerson(1, BOX, joints), pixels), (280, 280))[planes.FIRST_JOINT :]
    expected = np.zeros(len(JOINTS))
    expected[9:11] = EXACT, APPROXIMATE
    np.testing.assert_allclose(drawn.max(axis=(1, 2)), expected, atol=0.08)
