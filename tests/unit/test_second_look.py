from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from dolls import CALIBRATION, GROUP_MODEL, METHODS, Group, doll

from kinpose.grid import box_iou
from kinpose.independent.reading import read
from kinpose.joint.method import propose
from kinpose.joint.second_look import merged

GROUP = Group([doll(70, 20, 200), doll(240, 30, 180)])


def looking(candidates, boxes):
    """Evidence whose source describes, when asked again, whichever doll fits the box."""

    def second_look(box, anchor):
        boxes.append(box)
        return GROUP.candidate(max(GROUP.seen, key=lambda index: box_iou(box, GROUP.box(index))))

    return replace(GROUP.evidence(candidates), second_look=second_look)


def test_a_wrong_box_is_asked_again_as_its_pixels_give_it():
    boxes, loose = [], replace(GROUP.candidate(0), box=np.array([0.0, 0, 200, 239]))
    propose(looking([loose, GROUP.candidate(1)], boxes), CALIBRATION, GROUP_MODEL, ThreadPoolExecutor(1))
    np.testing.assert_allclose(sorted(map(list, boxes)), [GROUP.box(0), GROUP.box(1)], atol=4)


def test_pixels_that_nobody_explains_are_a_missed_person():
    evidence = looking([GROUP.candidate(0)], [])
    assert [len(METHODS[method](evidence)[0]) for method in ("group", "joint")] == [1, 2]


def test_a_last_look_goes_to_the_most_doubtful():
    boxes, candidates = [], [GROUP.candidate(0), GROUP.candidate(1, quality=0.5)]
    propose(replace(looking(candidates, boxes), most_looks=1), CALIBRATION, GROUP_MODEL, ThreadPoolExecutor(1))
    np.testing.assert_allclose(boxes, [GROUP.box(1)], atol=4)


def test_two_opinions_on_different_grids_meet_in_the_middle():
    first, second = (Group([doll(150 + shift, 20, height)]) for shift, height in ((-2, 200), (2, 203)))
    found = read(merged(first.candidate(0), second.candidate(0)), first.pixels)
    np.testing.assert_allclose(found.xy, (first.dolls[0] + second.dolls[0]) / 2, atol=0.6)
