from dataclasses import replace

import numpy as np
import pytest
from clips import DollTracking, crossing
from dolls import Group, doll
from PIL import Image, ImageEnhance
from skimage import data

import kinpose
from kinpose.core.pose import Segmentation
from kinpose.core.window import BodyWindow
from kinpose.evaluation.consistency import contradictions
from kinpose.video.cuts import is_cut
from kinpose.video.steadying import hold_outlines
from kinpose.video.tracks import Sighting, Track, associate

CROSSING = [crossing(number) for number in range(21)]


@pytest.fixture(scope="module")
def crossed():
    return DollTracking(CROSSING).scenes()


def test_somebody_wholly_hidden_is_not_drawn_and_gets_their_id_back(crossed):
    counts = list(map(len, crossed))
    assert (counts[0], counts[-1], counts.count(1) >= 4) == (2, 2, True)
    assert {tuple(scene.front_to_back) for scene in crossed} == {(1, 2), (1,)}
    assert [fault for scene in crossed for fault in contradictions(scene)] == []


def test_somebody_who_turns_back_behind_another_keeps_their_id():
    there_and_back = [*CROSSING[:10], *[CROSSING[10]] * 35, *CROSSING[9::-1]]
    assert sorted(DollTracking(CROSSING).scenes(there_and_back)[-1].front_to_back) == [1, 2]


def test_two_who_swap_places_unseen_are_told_by_their_look():
    red, blue = 500 * np.eye(2)[:, None].repeat(3, axis=1)

    def sighting(x, look):
        return Sighting(BodyWindow(np.array([x, 60.0]), 60), np.array([x - 40.0, 20, x + 40, 220]), look)

    tracks = {
        id: Track(0, one.window, one.box, one.look)
        for id, one in enumerate([sighting(130, red), sighting(190, blue)], 1)
    }
    picture = np.array([0, 0, 320, 240])
    assert associate(tracks, [sighting(130, blue), sighting(190, red)], 1, picture) == [2, 1]
    assert associate(tracks, [sighting(135, red), sighting(9000, red)], 0.1, picture) == [1, None]


def test_a_tracker_that_is_shown_the_saved_scenes_goes_on_the_same(crossed, tmp_path):
    tracker = DollTracking(CROSSING).tracker()
    for number, scene in enumerate(crossed[:11]):
        tracker.observe(replace(kinpose.Scene.load(scene.save(tmp_path / str(number))), photo=scene.photo))
    assert all(tracker.step(scene.photo, scene.image).same_as(scene) for scene in crossed[11:])


def test_jitter_falls_and_a_moving_body_does_not_lag():
    walk = [Group([doll(80 + 8 * number, 20, 200)]) for number in range(20)]
    tracking, truth = DollTracking(walk, noise=1.5), np.array([group.dolls[0] for group in walk])
    errors = np.array([scene.joints[0] for scene in tracking.scenes()]) - truth
    alone = np.array([tracking.scenes([group])[0].joints[0] for group in walk]) - truth
    assert np.diff(errors, axis=0).std() < 0.7 * np.diff(alone, axis=0).std()
    assert abs(errors[..., 0].mean()) < 0.5


def test_in_a_still_picture_an_outline_is_held_but_a_speck_is_not():
    scene = replace((group := Group([doll(100, 20, 200)])).scene(), photo=group.photo())
    clean, now = scene.person_image.copy(), [np.roll(x, 2, axis=1) for x in (scene.person_image, scene.part_image)]
    scene.person_image[50:52, 250:252] = scene.part_image[50:52, 250:252] = 1
    hold_outlines(segmentation := Segmentation([], *now), [1], scene.photo, scene)
    assert not segmentation.owners[50:52, 250:252].any()
    assert (segmentation.owners != clean).sum() < 0.1 * (np.roll(clean, 2, axis=1) != clean).sum()


def test_an_arm_that_is_thrown_up_is_followed_at_once():
    raised = doll(150, 20, 200)
    raised[[7, 9]] = (195, 50), (215, 25)
    scenes = DollTracking([Group([doll(150, 20, 200)]), Group([raised])]).scenes()
    np.testing.assert_allclose(scenes[1].joints[0], raised, atol=1)


def test_a_cut_is_told_from_a_pan_and_a_flash(astronaut):
    view = astronaut.crop((0, 0, 400, 300))
    others = [Image.fromarray(picture).resize(view.size) for picture in (data.coffee(), data.chelsea(), data.rocket())]
    assert all(is_cut(view, other) for other in others)
    assert not is_cut(view, astronaut.crop((30, 10, 430, 310)))
    assert not is_cut(view, ImageEnhance.Brightness(view).enhance(0.4))


def test_frames_from_memory_keep_their_ids_until_a_cut(estimator, pair):
    frames = [pair.transform(pair.size, Image.Transform.AFFINE, (1, 0, -4 * step, 0, 1, 0)) for step in range(3)]
    scenes = list(estimator.track([*frames, Image.fromarray(data.coffee()).resize(pair.size), pair], fps=10))
    ids = [[person.id for person in sorted(scene, key=lambda person: person.box)] for scene in scenes]
    assert ids[0] == ids[1] == ids[2]
    assert (sorted(ids[0]), ids[3], sorted(ids[4])) == ([1, 2], [], [3, 4])
    assert [(scene.image.frame, scene.image.time) for scene in scenes[:2]] == [(1, 0), (2, 0.1)]
    assert [scene.image.frame for scene in estimator.track(iter(frames), every=2)] == [1, 3]


@pytest.mark.parametrize("options", [{"frames": 3}, {"every": 0}, {"every": 1.5}, {"fps": 0}, {"fps": "30"}])
def test_wrong_arguments_are_explained_at_once(estimator, options):
    with pytest.raises(kinpose.KinposeError):
        estimator.track(**{"frames": []} | options)
