"""A correction changes what it bears on and nothing else, and earlier ones hold."""

from dataclasses import replace
from math import dist

import numpy as np
import pytest
import shapely
from doll_estimator import FAMILY, DollEstimator
from dolls import CALIBRATION, Group, doll

from kinpose import Part, Scene
from kinpose.core.skeleton import BONES, JOINTS, Keypoint, joints, without_side
from kinpose.corrections import AddPerson, GiveRegion, MarkJoint, MoveJoint, PutInFront, RemovePerson, SwapSides
from kinpose.editing.editor import Editor
from kinpose.editing.history import History
from kinpose.editing.pixels import within_outline
from kinpose.evaluation.consistency import contradictions
from kinpose.occlusion.depth_cues import touching_pairs

ESTIMATOR = DollEstimator()
SCENE = ESTIMATOR.estimate(FAMILY.photo())
ARM = [JOINTS.index("left_elbow"), JOINTS.index("left_wrist")]
YS, XS = np.mgrid[:240, :320]


@pytest.fixture(scope="module")
def solve():
    editor = ESTIMATOR.edit(SCENE)
    return lambda *corrections: editor.solve(corrections)


def square(x, y, half):
    return [(x - half, y - half), (x + half, y - half), (x + half, y + half), (x - half, y + half)]


def at(person, joint, scene=SCENE):
    return scene.person(person).joints[joint].x, scene.person(person).joints[joint].y


def changed(before, after):
    return (before.person_image != after.person_image) | (before.part_image != after.part_image)


def near(shape, distance):
    return shapely.contains_xy(shape.buffer(distance), XS, YS)


def random_correction(rng, scene):
    point, joint = rng.uniform((0, 0), (319, 239)), str(rng.choice(JOINTS))
    if len(scene) < 2:
        return AddPerson(*point)
    person, other = map(int, rng.choice(scene.front_to_back, 2, replace=False))
    place = np.array(at(person, joint, scene))
    choices = [
        MoveJoint(person, joint, *place + rng.normal(0, 25, 2)),
        MarkJoint(person, joint, str(rng.choice(["visible", "hidden", "unknown"]))),
        SwapSides(person, str(rng.choice(["all", "arms", "legs"]))),
        PutInFront(person, other),
        GiveRegion(other if rng.random() < 0.7 else None, square(*place, rng.uniform(3, 50)), rng.random() < 0.3),
        RemovePerson(person),
        AddPerson(*FAMILY.dolls[rng.integers(4)][0]),
    ]
    return choices[rng.choice(7, p=[0.25, 0.2, 0.1, 0.15, 0.2, 0.05, 0.05])]


def moved_joints(before, after):
    both = set(before.front_to_back) & set(after.front_to_back)
    return [(id, name) for id in sorted(both) for name in JOINTS if at(id, name, before) != at(id, name, after)]


def has_taken(correction, id, name, before):
    """Whether a joint is of a limb whose end lay where a neighbour's joint of that kind was dropped."""
    kind = without_side(getattr(correction, "joint", ""))
    end = f"{name.split('_')[0]}_{kind}"
    same_limb = {without_side(name), kind} <= {"elbow", "wrist"} or {without_side(name), kind} <= {"knee", "ankle"}
    return (
        same_limb and isinstance(correction, MoveJoint) and dist(at(id, end, before), (correction.x, correction.y)) < 11
    )


def may_change(correction, before, after):
    """The pixels that a correction may touch, worked out apart from the code under test."""
    match correction:
        case GiveRegion(_, outline):
            return near(shapely.Polygon(outline), 1e-6)
        case MoveJoint(person, joint) | MarkJoint(person, joint):
            ends = [JOINTS[end] for bone in BONES.values() if JOINTS.index(joint) in bone for end in bone] or [joint]
            points = [at(person, end, scene) for end in ends for scene in (before, after)]
            points += [
                at(id, JOINTS[end], scene)
                for id, name in moved_joints(before, after)
                for bone in BONES.values()
                if JOINTS.index(name) in bone
                for end in bone
                for scene in (before, after)
            ]
            return near(shapely.MultiPoint(points).convex_hull, 26) & (before.mask(person) | after.mask(person))
        case SwapSides(person) | RemovePerson(person):
            return before.mask(person)
        case PutInFront(person, other):
            return before.mask(other) & after.mask(person)
        case AddPerson():
            return after.mask(max(after.front_to_back))


@pytest.mark.parametrize("seed", range(8))
def test_random_corrections_stay_local_and_consistent(solve, seed):
    rng, corrections, before = np.random.default_rng(seed), [], SCENE
    for _ in range(15):
        corrections.append(correction := random_correction(rng, before))
        after, named = solve(*corrections), {getattr(correction, field, None) for field in ("person", "of")}
        assert list(contradictions(after)) == []
        assert not (changed(before, after) & ~may_change(correction, before, after)).any(), correction

        touching = {(a + 1, b + 1) for a, b in touching_pairs(after.person_image)}
        assert {tuple(sorted((person.id, front))) for person in after for front in person.behind} == touching
        for person in after:
            rows, columns = np.nonzero(after.mask(person))
            assert person.box == (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)

        around = shapely.MultiPoint(np.argwhere(before.person_image != after.person_image)[:, ::-1])
        others = [person for person in before if person.id not in named]
        for old in others:
            new = after.person(old.id)
            assert (new.score, new.edited) == (old.score, old.edited)
            for name, joint in old.joints.items():
                if has_taken(correction, old.id, name, before):
                    continue
                assert at(new, name, after) == (joint.x, joint.y)
                assert new.joints[name] == joint or around.distance(shapely.Point(joint.x, joint.y)) < 6
        if not isinstance(correction, PutInFront):
            ids = [person.id for person in others]
            assert [id for id in after.front_to_back if id in ids] == ids
        before = after


@pytest.mark.parametrize("seed", range(4))
def test_editing_a_saved_scene_again_gives_what_one_list_gives(solve, seed, tmp_path):
    FAMILY.photo().save(tmp_path / "a.png")
    rng, corrections, scene = np.random.default_rng(100 + seed), [], ESTIMATOR.estimate(tmp_path / "a.png")
    for _ in range(10):
        corrections.append(random_correction(rng, scene))
        scene = Scene.load(ESTIMATOR.edit(scene).solve(corrections[-1:]).save(tmp_path / "a.png"))
    assert scene.same_as(solve(*corrections))
    assert scene.corrections == tuple(corrections)


@pytest.mark.parametrize("seed", range(5))
def test_an_outline_holds_exactly_the_pixels_within_it(seed):
    rng = np.random.default_rng(seed)
    angles = np.sort(rng.uniform(0, 2 * np.pi, 30))
    outline = (160, 120) + rng.uniform(20, 200, (30, 1)) * np.c_[np.cos(angles), np.sin(angles)]
    expected = shapely.contains_xy(shapely.Polygon(outline), XS, YS)[30:200, 50:]
    for corners in (outline, outline[::-1], np.r_[outline, outline]):
        np.testing.assert_array_equal(within_outline(np.s_[30:200, 50:320], corners.tolist()), expected)


def test_a_region_changes_every_pixel_in_it_and_gives_the_parts_their_side(solve):
    inside = near(shapely.Polygon(outline := square(90.5, 110.5, 25)), 0)
    scene = solve(GiveRegion(4, outline))
    np.testing.assert_array_equal(changed(SCENE, scene), inside & (SCENE.person_image > 0))
    assert scene.person(3) == SCENE.person(3)
    assert set(scene.part_image[inside & (SCENE.part_image == Part.LEFT_FOREARM)]) == {Part.RIGHT_FOREARM}


def test_nobody_vanishes_under_a_region(solve):
    scene = solve(GiveRegion(None, square(160, 120, 400)))
    assert (scene.front_to_back, list(contradictions(scene))) == ([1, 2, 3, 4], [])
    assert (scene.person_image > 0).sum() < 300


def test_the_model_takes_back_nothing_that_a_user_settled(solve):
    wrist, elbow = at(2, "left_wrist"), at(2, "left_elbow")
    move = MoveJoint(2, "left_elbow", elbow[0] + 8, elbow[1])
    for settled in (GiveRegion(None, square(*wrist, 9)), GiveRegion(3, square(*wrist, 9)), None):
        first = [settled] if settled else [MoveJoint(3, "right_wrist", *wrist), MarkJoint(3, "right_wrist", "visible")]
        once, (x, y) = solve(*first), map(round, wrist)
        # A slice, like a scene that an earlier release saved, has no list of its corrections.
        for scene in (once, once[:3]):
            again = ESTIMATOR.edit(scene).solve([move, PutInFront(2, of=3)])
            assert again.person_image[y, x] == once.person_image[y, x] != 2


def test_pixels_follow_a_moved_joint_within_its_limb_alone():
    spoilt = replace(SCENE, person_image=SCENE.person_image.copy(), part_image=SCENE.part_image.copy())
    lost = SCENE.mask(4, [Part.LEFT_FOREARM, Part.RIGHT_FOREARM]) & (YS > 92) & (YS < 100)
    spoilt.person_image[lost] = spoilt.part_image[lost] = 0
    scene = ESTIMATOR.edit(spoilt).solve(MoveJoint(4, "left_wrist", *np.add(at(4, "left_wrist"), (0, 6))))
    assert scene.mask(4)[lost & (XS > 265)].mean() > 0.8
    assert not scene.mask(4)[lost & (XS < 265)].any()


class Robbed(DollEstimator):
    """1 has an arm across 2, who takes it for their own. Only a prompt with 1's wrist puts the maps of 1 right."""

    def __init__(self):
        owner, thief = doll(100, 30, 200), doll(150, 30, 200)
        usual, owner[ARM] = owner[ARM], [(138, 88), (160, 106)]
        self.truth, mistaken = Group([owner, thief, doll(270, 30, 150)]), [owner.copy(), thief.copy()]
        mistaken[0][ARM], mistaken[1][ARM] = usual, owner[ARM]
        super().__init__(Group([*mistaken, self.truth.dolls[2]]))

    def prompt(self, photo, prompt):
        told = np.allclose(prompt.joints[ARM[1]], self.truth.dolls[0][ARM[1]])
        return self.truth.candidate(0) if told else super().prompt(photo, prompt)


def test_a_dragged_wrist_brings_its_elbow_and_its_pixels_and_the_thief_lets_go():
    scene = (robbed := Robbed()).estimate(robbed.truth.photo())
    owner, thief, bystander = (robbed.group.found(scene, n).id for n in range(3))
    elbow, wrist = robbed.truth.dolls[0][ARM]
    assert (scene.person(thief).joints["left_wrist"].state, scene.person_image[97, 149]) == ("visible", thief)

    after = robbed.edit(scene).solve(MoveJoint(owner, "left_wrist", *wrist))
    assert dist(at(owner, "left_elbow", after), elbow) < 1
    assert [after.person(owner).joints[name].state for name in ("left_elbow", "left_wrist")] == ["visible"] * 2
    assert (after.person_image[97, 149], after.part_image[97, 149]) == (owner, Part.LEFT_FOREARM)
    assert after.person(thief).joints["left_wrist"].state == "unknown"
    assert {name for _, name in moved_joints(scene, after)} == {"left_elbow", "left_wrist"}
    assert (after.person(bystander), list(contradictions(after))) == (scene.person(bystander), [])

    for settled in (
        MarkJoint(owner, "left_elbow", "hidden"),
        MoveJoint(owner, "left_elbow", *at(owner, "left_elbow", scene)),
    ):
        held = robbed.edit(scene).solve([settled, MoveJoint(owner, "left_wrist", *wrist)])
        assert at(owner, "left_elbow", held) == at(owner, "left_elbow", scene)


def test_joints_whose_errors_go_together_follow_a_drag_and_come_back_with_it():
    estimator, coupling = DollEstimator(group := Group([doll(160, 10, 200)])), np.zeros((19, 19))
    coupling[JOINTS.index("left_knee"), joints("left_ankle", "left_hip")] = 0.4
    estimator.pipeline = replace(estimator.pipeline, calibration=CALIBRATION.replace(coupling=coupling))
    editor = estimator.edit(scene := estimator.estimate(group.photo()))
    (x, y), held = at(1, "left_knee", scene), MarkJoint(1, "left_hip", "visible")
    moved = editor.solve([held, drag := MoveJoint(1, "left_knee", x + 15, y)])
    assert {name for _, name in moved_joints(scene, moved)} == {"left_knee", "left_ankle"}
    assert np.subtract(at(1, "left_ankle", moved), at(1, "left_ankle", scene)) == pytest.approx((6, 0), abs=1.5)
    assert list(contradictions(moved)) == []
    back = editor.solve([held, drag, MoveJoint(1, "left_knee", x, y)])
    assert at(1, "left_ankle", back) == pytest.approx(at(1, "left_ankle", scene), abs=0.02)


def test_a_guess_follows_the_joint_that_it_hangs_from():
    estimator = DollEstimator(group := Group([doll(160, 40, 230)]))
    scene = estimator.estimate(group.photo())
    x, y = at(1, "left_knee", scene)
    moved = estimator.edit(scene).solve(MoveJoint(1, "left_knee", x + 30, y))
    assert [name for name in JOINTS if at(1, name, moved) != at(1, name, scene)] == ["left_knee", "left_ankle"]
    assert moved[0].joints["left_ankle"].state == "outside"


def test_a_joint_is_seen_where_it_is_dropped_on_its_owner_unless_it_was_marked(solve):
    def dropped(*first, to):
        joint = solve(*first, MoveJoint(2, "right_wrist", *to)).person(2).joints["right_wrist"]
        return joint.state, joint.hidden_by

    assert SCENE.person(2).joints["right_wrist"].hidden_by == 1
    assert dropped(to=(127, 90)) == ("visible", None)
    assert dropped(to=at(4, "neck")) == ("hidden", 4)
    assert dropped(to=(210, 20)) == ("hidden", "object")
    assert dropped(to=(-9, 20)) == ("outside", None)
    assert dropped(MarkJoint(2, "right_wrist", "hidden"), to=(127, 90)) == ("hidden", "self")


def test_hidden_again_gives_back_the_pixels_that_visible_took(solve):
    seen, unseen = (MarkJoint(2, "right_wrist", state) for state in ("visible", "hidden"))
    assert solve(seen).mask(2).sum() > SCENE.mask(2).sum() + 30
    assert solve(seen, unseen).person(2).joints["right_wrist"].hidden_by == 1


def test_a_bystanders_pixels_go_to_nobody(solve):
    assert (solve(RemovePerson(2)).person_image[SCENE.mask(2)] > 0).mean() < 0.15


@pytest.mark.parametrize(
    ("pairs", "order"),
    [
        ([(4, 3)], [1, 2, 4, 3]),
        ([(4, 2)], [1, 4, 2, 3]),
        ([(1, 4)], [1, 2, 3, 4]),
        ([(3, 4), (4, 1)], [3, 4, 1, 2]),
        ([(1, 2), (2, 3), (3, 1)], [2, 3, 1, 4]),
        ([(2, 3), (1, 2), (3, 1)], [3, 1, 2, 4]),
    ],
)
def test_an_order_moves_only_whom_it_must(solve, pairs, order):
    assert solve(*(PutInFront(*pair) for pair in pairs)).front_to_back == order


def test_an_id_is_never_used_twice(solve):
    once = solve(RemovePerson(4))
    assert sorted(ESTIMATOR.edit(once).solve(AddPerson(*at(4, "nose"))).front_to_back) == [1, 2, 3, 5]


def test_a_list_costs_only_its_new_entries(monkeypatch):
    steps, step = [], Editor.step
    monkeypatch.setattr(Editor, "step", lambda *arguments: steps.append(arguments[2]) or step(*arguments))
    editor, (a, b, c) = ESTIMATOR.edit(SCENE), map(SwapSides, (1, 2, 3))
    for corrections in ([a, b], [a], [a, c], [a, b], []):
        assert editor.solve(corrections).corrections == tuple(corrections)
    assert steps == [a, b, c]


def test_a_sketch_has_what_was_said_and_an_editor_finishes_it(solve):
    corrections = [SwapSides(1), RemovePerson(4), AddPerson(*at(4, "nose")), MoveJoint(5, "neck", 260, 60)]
    corrections.append(MoveJoint(1, "neck", 75, 75))
    assert not History(SCENE).sketch(corrections[:2]).provisional
    sketch = History(SCENE).sketch(corrections)
    assert (sketch.provisional, sketch.front_to_back, at(1, "neck", sketch)) == (True, [1, 2, 3], (75, 75))
    finished = ESTIMATOR.edit(sketch).solve([])
    assert finished.same_as(solve(*corrections))
    assert not finished.provisional


def test_given_hands_and_feet_are_kept_and_go_with_their_joints():
    points = {name: Keypoint(10, 20, 0.8) for name in ("left_hand_4", "left_heel", "face_30")}
    scene, (x, y) = replace(SCENE, people=[replace(p, extra_keypoints=points) for p in SCENE]), at(1, "left_wrist")
    corrections = [MoveJoint(1, "left_wrist", x + 5, y - 3), SwapSides(2, "arms"), PutInFront(3, 2), RemovePerson(4)]
    edited = ESTIMATOR.edit(scene).solve([*corrections, GiveRegion(3, square(112, 90, 20))])
    assert edited.person(1).extra_keypoints == points | {"left_hand_4": Keypoint(15, 17, 0.8)}
    assert set(edited.person(2).extra_keypoints) == {"right_hand_4", "left_heel", "face_30"}
    assert edited.person(3).extra_keypoints == points


def test_no_correction_changes_anybodys_colour(solve):
    before, after = (np.asarray(scene.draw(photo=False)) for scene in (SCENE, solve(RemovePerson(1))))
    np.testing.assert_array_equal(before[70:, 200:], after[70:, 200:])
