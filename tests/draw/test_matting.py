from dataclasses import replace

import numpy as np
from dolls import Group, doll
from PIL import Image
from scipy import ndimage

from kinpose.draw.matting import matte

HAIR, SKY = np.array([60, 40, 20]), np.array([120, 200, 255])


def test_a_known_alpha_and_its_colour_come_back_from_a_hard_mask():
    ys, xs = np.mgrid[-150:150, -150:150]
    strands = 3 * np.sin(40 * np.arctan2(ys, xs))
    truth = ((100 + strands - np.hypot(xs, ys)) / 4 + 0.5).clip(0, 1)
    photo = (truth[..., None] * HAIR + (1 - truth[..., None]) * SKY).round().astype(np.uint8)
    mask = np.hypot(xs, ys) < 100
    alpha, colours = matte(Image.fromarray(photo), mask, mask, 180)
    fringe = (truth > 0) & (truth < 1)
    assert np.abs(alpha - truth)[fringe].mean() < 0.4 * np.abs(mask - truth)[fringe].mean()
    assert (alpha == truth)[np.abs(np.hypot(xs, ys) - 100) > 12].all()
    assert np.abs(colours - HAIR)[fringe & (alpha > 0.2)].mean() < 0.25 * np.abs(photo - HAIR)[fringe].mean()
    np.testing.assert_array_equal(colours[alpha == 1], photo[alpha == 1])


def test_the_alphas_of_two_who_touch_add_up_to_one():
    group = Group([doll(140, 30, 200), doll(172, 15, 200)])
    scene = replace(group.scene(), photo=group.photo())
    first, second = (np.asarray(scene.cutout(person))[..., 3].astype(int) for person in scene)
    inner = ndimage.binary_erosion(scene.person_image > 0, iterations=4)
    assert ((first > 0) & (second > 0) & inner).sum() > 50
    assert np.abs(first + second - 255)[inner].max() <= 1
    assert (first + second).max() <= 256
