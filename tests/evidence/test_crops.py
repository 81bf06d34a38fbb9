"""Which anchors get a crop."""

from dataclasses import replace

import numpy as np
from dolls import POOL, Group, doll

from kinpose.core.logistic import logit
from kinpose.core.skeleton import HIPS, NOSE
from kinpose.evidence.network.contract import REACH_UNIT, STRIDE
from kinpose.evidence.network.crops import Crop, crop_everybody
from kinpose.evidence.network.search import Detection

# A child in front of an adult, and somebody apart.
GROUP = Group([doll(112, 80, 110), doll(100, 20, 200), doll(260, 30, 180)])


def detection(anchor, index, score):
    return Detection(anchor, GROUP.box(index), score, uncut=True)


def crop_of(index):
    """A crop whose anchor map shows everybody."""
    candidate = GROUP.candidate(index)
    xy, step = candidate.grid.centres(), candidate.grid.step[0]
    spots = np.array([0.9 * np.exp(-((xy - own[NOSE]) ** 2).sum(axis=2) / (4 * step**2)) for own in GROUP.dolls])
    boxes = np.array([GROUP.box(n) for n in range(3)])[spots.argmax(axis=0)]
    reach = np.dstack([xy - boxes[..., :2], boxes[..., 2:] - xy]).clip(1) / step * STRIDE / REACH_UNIT
    return Crop(candidate, {"anchor": logit(spots.max(axis=0))[None], "box": np.log(reach).transpose(2, 0, 1)})


def cropped(*detections):
    asked = []

    def crop(crowd, detection):
        asked.append(index := int(np.argmin([np.hypot(*own[NOSE] - detection.anchor) for own in GROUP.dolls])))
        return crop_of(index)

    assert len(crop_everybody(detections, crop, GROUP.pixels, POOL)) == len(asked)
    return sorted(asked)


def test_a_faint_peak_on_a_known_person_or_on_nothing_gets_no_crop():
    hip, beside = GROUP.dolls[2][HIPS[0]], GROUP.dolls[2][NOSE] + (40, 0)
    assert cropped(
        *(detection(at, 2, score) for at, score in ((GROUP.dolls[2][NOSE], 0.9), (hip, 0.3), (beside, 0.3)))
    ) == [2]


def test_two_faint_peaks_of_one_person_share_a_crop():
    assert cropped(detection(GROUP.dolls[2][NOSE], 2, 0.3), detection(GROUP.dolls[2][HIPS[0]], 2, 0.25)) == [2]


def test_an_adults_crop_finds_the_child_whom_the_search_missed():
    assert cropped(detection(GROUP.dolls[1][NOSE], 1, 0.9)) == [0, 1]


def test_a_crop_cuts_its_person_only_at_an_edge_within_the_photo():
    crop = crop_of(2)
    assert not crop.is_cut(GROUP.pixels)
    for edge, is_cut in ((np.s_[:, 0], True), (np.s_[:, -1], False)):
        (mask := crop.candidate.mask.copy())[edge] = 1
        assert replace(crop, candidate=replace(crop.candidate, mask=mask)).is_cut(GROUP.pixels) == is_cut
