from dataclasses import replace

import numpy as np
from dolls import PIPELINES, Group, doll, scene_of

from kinpose.core.constraints import Constraints, GivenPerson
from kinpose.core.evidence import Refiner
from kinpose.core.geometry import box_iou
from kinpose.decode.keypoints import decode_peaks
from kinpose.evidence.refine import average_candidates

GROUP = Group([doll(70, 20, 200), doll(240, 30, 180)])


def refinable(candidates, boxes, budget=9):
    """Evidence whose source describes, when asked again, whichever doll fits the box."""

    def query(prompt):
        boxes.append(box := prompt.box)
        return GROUP.candidate(max(GROUP.seen, key=lambda index: box_iou(box, GROUP.box(index))))

    return replace(GROUP.evidence(candidates), refiner=Refiner(query, budget))


def test_a_wrong_box_is_asked_again_as_its_pixels_give_it():
    boxes, loose = [], replace(GROUP.candidate(0), box=np.array([0.0, 0, 200, 239]))
    PIPELINES["joint"].refine(refinable([loose, GROUP.candidate(1)], boxes), Constraints())
    np.testing.assert_allclose(sorted(map(list, boxes)), [GROUP.box(0), GROUP.box(1)], atol=4)


def test_pixels_that_nobody_explains_are_a_missed_person():
    evidence = refinable([GROUP.candidate(0)], [])
    assert [len(scene_of(evidence, PIPELINES[method])) for method in ("group", "joint")] == [1, 2]
    assert len(scene_of(evidence, PIPELINES["joint"], Constraints([GivenPerson(1, GROUP.box(0))]))) == 1


def test_the_last_query_goes_to_the_most_doubtful():
    boxes, candidates = [], [GROUP.candidate(0), GROUP.candidate(1, quality=0.5)]
    PIPELINES["joint"].refine(refinable(candidates, boxes, budget=1), Constraints())
    np.testing.assert_allclose(boxes, [GROUP.box(1)], atol=4)


def test_two_answers_on_different_grids_meet_in_the_middle():
    first, second = (Group([doll(150 + shift, 20, height)]) for shift, height in ((-2, 200), (2, 203)))
    found = decode_peaks(average_candidates(first.candidate(0), second.candidate(0)), first.pixels)
    np.testing.assert_allclose(found.xy, (first.dolls[0] + second.dolls[0]) / 2, atol=0.6)
