import numpy as np
import pytest

import kinpose
from kinpose import CorrectionError, Part, Scene
from kinpose.corrections import (
    AddPerson,
    GiveRegion,
    MarkJoint,
    MoveJoint,
    PutInFront,
    RemovePerson,
    SwapSides,
    parse_correction,
)
from kinpose.editing.matching import is_somebody_new
from kinpose.evaluation.benchmark import keypoints_of
from kinpose.evaluation.consistency import contradictions
from kinpose.evidence.network.source import NetworkSource
from kinpose.io.batch import run_jobs
from kinpose.io.discovery import find_jobs


@pytest.fixture(scope="module")
def editor(estimator, pair):
    return estimator.edit(estimator.estimate(pair))


@pytest.fixture(scope="module")
def ids(editor):
    """Of the person on the left, and of the one on the right."""
    return [person.id for person in sorted(editor.scene, key=lambda person: person.box)]


@pytest.fixture
def solve(editor):
    def checked(*corrections):
        scene = editor.solve(corrections)
        assert list(contradictions(scene)) == []
        return scene

    return checked


def square(x, y, half):
    return [(x - half, y - half), (x + half, y - half), (x + half, y + half), (x - half, y + half)]


def test_a_moved_joint_stays_there_and_needs_no_new_search(editor, solve, ids, monkeypatch):
    monkeypatch.delattr(NetworkSource, "gather")
    left, right = map(solve(MoveJoint(ids[0], "left_wrist", 300.5, 200)).person, ids)
    wrist = left.joints["left_wrist"]
    assert (wrist.x, wrist.y, wrist.score, left.edited, right.edited) == (300.5, 200, 1, True, False)
    assert (wrist.state, wrist.hidden_by) == ("hidden", right.id)
    np.testing.assert_array_equal(keypoints_of(right), keypoints_of(editor.scene.person(right.id)))


def test_a_joint_called_visible_gets_pixels_even_on_a_neighbour(solve, ids):
    scene = solve(MoveJoint(ids[0], "left_wrist", 300, 200), MarkJoint(ids[0], "left_wrist", "visible"))
    assert (scene.person(ids[0]).joints["left_wrist"].state, scene.person_image[200, 300]) == ("visible", ids[0])


@pytest.mark.parametrize("state", ["hidden", "unknown"])
def test_a_joint_takes_the_state_that_it_is_given(solve, ids, state):
    nose = solve(MarkJoint(ids[0], "nose", state)).person(ids[0]).joints["nose"]
    assert (nose.state, nose.visibility) == (state, 0)


def test_swapped_sides_swap_the_parts_too(editor, solve, ids):
    before, after = editor.scene, solve(SwapSides(ids[0]))
    np.testing.assert_allclose(
        keypoints_of(after.person(ids[0]))[[6, 5]], keypoints_of(before.person(ids[0]))[[5, 6]], atol=3
    )
    assert (after.part_image[before.mask(ids[0], [Part.RIGHT_TORSO])] == Part.LEFT_TORSO).mean() > 0.7


def test_the_last_word_on_the_order_holds_and_ids_survive(solve, ids):
    for front, back in (ids, ids[::-1]):
        scene = solve(PutInFront(back, front), PutInFront(front, back))
        assert scene.front_to_back == [front, back]
        assert scene.person(ids[0]).box < scene.person(ids[1]).box


def test_a_region_changes_hands_and_hides_the_joint_under_it(editor, solve, ids):
    shoulder = editor.scene.person(ids[0]).joints["right_shoulder"]
    scene = solve(GiveRegion(ids[1], square(shoulder.x, shoulder.y, 15)))
    assert shoulder.state == "visible"
    assert scene.person(ids[0]).joints["right_shoulder"].hidden_by == ids[1]
    for to, with_background, owner in ((ids[0], False, 0), (ids[0], True, ids[0])):
        assert solve(GiveRegion(to, square(205, 20, 8), with_background)).person_image[20, 205] == owner
    assert not solve(GiveRegion(None, square(112, 63, 9))).person_image[58:68, 107:117].any()


def test_somebody_removed_is_gone_and_a_click_finds_them_again(editor, solve, ids):
    assert solve(RemovePerson(ids[1])).front_to_back == ids[:1]
    assert len(solve(*map(RemovePerson, ids))) == 0
    newcomer = solve(RemovePerson(ids[1]), AddPerson(303, 83)).mask(3)
    assert (newcomer & editor.scene.mask(ids[1])).sum() > 0.8 * (newcomer | editor.scene.mask(ids[1])).sum()


def test_a_click_on_the_background_or_on_a_known_face_finds_nobody_new(solve, ids):
    clicks = (303, 83), (112, 63), (410, 8)
    found = [is_somebody_new(solve(RemovePerson(ids[1]), AddPerson(*click)), 3, click) for click in clicks]
    assert found == [True, False, False]


def test_a_region_holds_when_the_saved_scene_is_edited_again(estimator, pair, tmp_path):
    pair.save(tmp_path / "a.png")
    scene = estimator.estimate(tmp_path / "a.png")
    left, right = sorted(scene, key=lambda person: person.box)
    once = estimator.edit(scene).solve(GiveRegion(right, square(112, 160, 20)))
    later = [MoveJoint(left, "left_elbow", 112, 160), PutInFront(left, of=right), SwapSides(left)]
    twice = estimator.edit(Scene.load(once.save(tmp_path / "out/a.png"))).solve(later)
    assert (twice.person_image[141:180, 93:132] == right.id).all()


def test_a_corrected_scene_can_be_corrected_further(estimator, solve):
    once = solve(MoveJoint(1, "left_elbow", 200, 150), MarkJoint(1, "nose", "hidden"))
    person = estimator.edit(once).solve([RemovePerson(2)]).person(1)
    assert (person.joints["left_elbow"].x, person.joints["nose"].state, person.edited) == (200, "hidden", True)


def test_a_result_of_other_settings_keeps_its_joints(estimator, pair):
    scene = kinpose.estimate(pair, "independent", preset="fast")
    edited = estimator.edit(scene).solve([MarkJoint(1, "nose", "hidden")])
    for id in (1, 2):
        np.testing.assert_array_equal(keypoints_of(edited.person(id))[:7], keypoints_of(scene.person(id))[:7])


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"kind": "RemovePerson", "person": 9}, "nobody has the id 9"),
        ({"kind": "RemovePerson", "person": [1]}, "not a RemovePerson: Expected `int`"),
        ({"kind": "RemovePerson", "person": 1, "persons": 2}, "unknown field `persons`"),
        ({"kind": "MoveJoint", "person": 1, "joint": "tail", "x": 1, "y": 1}, "unknown joint"),
        ({"kind": "MoveJoint", "person": 1, "joint": "nose", "x": float("nan"), "y": 1}, "no place"),
        ({"kind": "GiveRegion", "person": 1, "outline": [[1, 2], [3], [4, 5]]}, "not a GiveRegion"),
        ({"kind": "AddPerson", "x": -50, "y": 1}, "outside the photo"),
        ({"kind": "Tickle"}, "unknown kind"),
    ],
)
def test_a_wrong_correction_is_explained(editor, entry, cause):
    with pytest.raises(CorrectionError, match=cause):
        editor.solve([parse_correction(entry)])


def test_corrections_outlive_later_runs_and_reach_exports(estimator, pair, tmp_path):
    def run(estimator):
        return [outcome.failure for outcome in run_jobs(estimator, find_jobs([tmp_path / "a.png"], tmp_path / "out"))]

    pair.save(tmp_path / "a.png")
    run(estimator)
    scene, corrections = Scene.load(result := tmp_path / "out/a.png.json"), (RemovePerson(1),)
    estimator.edit(scene).solve(corrections).as_reviewed(True).save(result)
    assert run(kinpose.Estimator("independent")) == [None]
    assert (Scene.load(result).front_to_back, len(Scene.load(result).uncorrected)) == ([2], 2)
    assert Scene.load(result).corrections == corrections
    scene.save(tmp_path / "out/unreviewed")
    assert len(list(kinpose.export(tmp_path / "out", "cutouts", tmp_path, reviewed=True).glob("*.png"))) == 1
    pair.rotate(5).save(tmp_path / "a.png")
    assert "not the photo that was corrected" in run(estimator)[0]
