from dataclasses import replace

import numpy as np
import pytest
from dolls import CALIBRATION, Group, decoded, doll
from skimage.draw import disk

from kinpose.core.constraints import FixedJoints, GivenPerson
from kinpose.core.pose import Segmentation
from kinpose.core.skeleton import MIRROR, Flag, Part, joints
from kinpose.segment.hands import return_hands

SHOULDER, ELBOW, WRIST = joints("left_shoulder", "left_elbow", "left_wrist")
HAND = disk((70, 166), 7)  # On the second doll's left shoulder, which is far from the first.


def couple(spare=(ELBOW, WRIST), apart=45):
    """Two side by side. The second has the pixels of the first's hand, whose `spare` joints are not seen."""
    group = Group([doll(145 - apart, 30, 200), doll(145, 30, 200)])
    group.owners[HAND], group.parts[HAND] = 2, Part.LEFT_FOREARM
    owner, holder = (
        replace(pose, xy=xy, seen=np.ones(19, bool), placed=np.ones(19, bool))
        for pose, xy in zip(decoded(group.evidence()), group.dolls, strict=True)
    )
    owner.seen[list(spare)] = False
    return Segmentation([owner, holder], group.owners.astype(np.uint16), group.parts)


def mirrored(segmentation):
    poses = [replace(p, xy=(p.xy * (-1, 1) + (319, 0))[MIRROR], seen=p.seen[MIRROR]) for p in segmentation.poses]
    return Segmentation(poses, segmentation.owners[:, ::-1], segmentation.parts[:, ::-1])


@pytest.mark.parametrize(("view", "part"), [(lambda same: same, Part.LEFT_FOREARM), (mirrored, Part.RIGHT_FOREARM)])
def test_a_hand_on_the_far_shoulder_goes_to_the_neighbour_with_its_arm(view, part):
    before = couple()
    expected = before.owners.copy()
    expected[HAND] = 1
    owner, holder = view(return_hands(view(before), CALIBRATION.limbs)).poses
    np.testing.assert_array_equal(before.owners, expected)
    assert set(before.parts[HAND]) == {part}
    np.testing.assert_allclose(owner.xy[[ELBOW, WRIST]], [(140, 70), (160, 70)], atol=1)
    np.testing.assert_allclose(holder.xy, before.poses[1].xy)


def test_an_arm_that_is_there_already_stays_as_it_is():
    before = couple(spare=())
    before.poses[0].xy[WRIST] = 158, 66
    assert return_hands(before, CALIBRATION.limbs).poses[0] is before.poses[0]
    assert set(before.owners[HAND]) == {1}


def test_a_wrist_at_the_hand_outranks_the_neighbours_spare_arm():
    before, further = couple(), couple(spare=(), apart=90).poses[0]
    further.xy[WRIST] = 158, 66
    after = return_hands(replace(before, poses=[*before.poses, further]), CALIBRATION.limbs)
    assert (set(after.owners[HAND]), after.poses[0] is before.poses[0]) == ({3}, True)


def test_a_hand_is_not_passed_on_down_a_row():
    before, further = couple(), couple(apart=70).poses[0]
    first = return_hands(before, CALIBRATION.limbs)
    first.poses[0].xy[SHOULDER] = 150, 70
    assert return_hands(replace(first, poses=[*first.poses, further]), CALIBRATION.limbs).poses[2] is further
    assert set(before.owners[HAND]) == {1}


def with_raised_wrist():
    (segmentation := couple()).poses[1].xy[WRIST] = 168, 78
    return segmentation


def with_wrist_given(xy, flag):
    segmentation, fixed = couple(), FixedJoints.none()
    fixed.xy[WRIST], fixed.flags[WRIST] = xy, flag
    owner, holder = segmentation.poses
    return replace(segmentation, poses=[replace(owner, given=GivenPerson(1, owner.candidate.box, fixed)), holder])


@pytest.mark.parametrize(
    "before",
    [
        couple(spare=[ELBOW]),
        couple(apart=100),
        with_raised_wrist(),
        with_wrist_given((140, 130), Flag.UNLABELLED),
        with_wrist_given(np.nan, Flag.ABSENT),
    ],
    ids=["both hands seen", "too far", "the holder's own", "placed by a user", "removed by a user"],
)
def test_any_other_hand_stays_with_its_holder(before):
    assert return_hands(before, CALIBRATION.limbs).poses[0] is before.poses[0]
    assert set(before.owners[HAND]) == {2}
