import json
from dataclasses import replace

import numpy as np
import pytest
from dolls import Group, doll, write_set
from scipy.io import savemat

from kinpose.core.skeleton import JOINTS, MIRROR
from kinpose.errors import LabelError

pytest.importorskip("pycocotools")

from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from kinpose.datasets.coco import read_coco
from kinpose.evaluation.benchmark import concatenate
from kinpose.evaluation.comparison import BENCHMARKS, compare, measure_all
from kinpose.evaluation.occlusion import limb_errors, roc
from kinpose.evaluation.parts import edge_hits
from kinpose.evaluation.precision import average_precision, match_masks, match_poses

GROUPS = [Group.random(seed, most=4) for seed in range(10)]
LONE = Group([doll(150, 20, 200)])


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("set"), GROUPS)


@pytest.fixture(scope="module")
def scenes():
    return [group.scene() for group in GROUPS]


def figures(kind, folder, scenes):
    benchmark = BENCHMARKS[kind](folder)
    return benchmark.figures(concatenate(measure_all(benchmark, scenes)))


def with_joint(scene, name, **changes):
    people = [replace(p, joints={**p.joints, name: replace(p.joints[name], **changes)}) for p in scene]
    return replace(scene, people=tuple(people))


@pytest.mark.parametrize("kind", ["keypoints", "segm"])
@pytest.mark.parametrize("seed", range(3))
def test_average_precision_equals_that_of_pycocotools(labelled, kind, seed):
    rng, rows, found = np.random.default_rng(seed), [], []
    for photo, group in zip(read_coco(labelled / "labels.json", labelled), GROUPS, strict=True):
        guesses = rng.choice(group.seen, rng.integers(0, 6))
        scores = rng.random(len(guesses)).tolist()
        poses = [group.dolls[index] + rng.normal(0, rng.uniform(0, 6), (19, 2)) for index in guesses]
        masks = [np.roll(group.owners == index + 1, rng.integers(5)) for index in guesses]
        rows.append(match_poses(photo, poses, scores) if kind == "keypoints" else match_masks(photo, masks, scores))
        for score, xy, mask in zip(scores, poses, masks, strict=True):
            shapes = {
                "keypoints": np.c_[xy[:17], np.ones(17)].ravel().tolist(),
                "segm": rle.encode(np.asfortranarray(mask)),
            }
            key = "segmentation" if kind == "segm" else kind
            found.append({"image_id": photo.id, "category_id": 1, "score": score, key: shapes[kind]})
    truth = COCO(labelled / "labels.json")
    run = COCOeval(truth, truth.loadRes(found), kind)
    run.evaluate(), run.accumulate(), run.summarize()
    assert 0.05 < run.stats[0] < 0.95
    assert average_precision(np.vstack(rows)) == pytest.approx(100 * run.stats[0])


@pytest.mark.parametrize("seed", range(5))
def test_the_area_under_the_roc_is_the_share_of_pairs_in_the_right_order(seed):
    rng = np.random.default_rng(seed)
    hidden = rng.random(60) < 0.3
    doubts = (rng.random(60) + 0.3 * hidden).round(1)
    false, true = roc(doubts, hidden)
    assert np.trapezoid(true, false) == pytest.approx((np.sign(doubts[hidden, None] - doubts[~hidden]).mean() + 1) / 2)


def test_a_limb_is_right_only_if_its_occlusion_is_called_right(labelled):
    person = read_coco(labelled / "labels.json", labelled)[0].people[0]
    joints = np.c_[LONE.dolls[0][:17], np.full(17, 2)]
    joints[JOINTS.index("left_wrist"), 2] = 1
    seen = np.array([name not in ("left_wrist", "right_ankle") for name in JOINTS])
    errors = limb_errors(replace(person, joints=joints), LONE.dolls[0] + (3, 4), seen)
    upper_arm = 200 * np.hypot(0.07, 0.15)
    assert errors[[0, 2, 7]].tolist() == pytest.approx([5 / upper_arm, 0, np.inf])


def test_true_scenes_score_high_and_each_fault_lowers_its_own_figure(labelled, scenes):
    good = figures("coco", labelled, scenes)
    assert min(good[name] for name in ("hidden_auc", "occlusion_pcp", "hidden_by_accuracy", "side_accuracy")) > 85
    backwards = figures("coco", labelled, [replace(scene, people=scene.people[::-1]) for scene in scenes])
    assert backwards["order_accuracy"] == pytest.approx(100 - good["order_accuracy"])
    assert good["order_accuracy"] > 80
    other_side = np.array([0, 1, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10], np.uint8)
    mirrored = figures("coco", labelled, [replace(scene, part_image=other_side[scene.part_image]) for scene in scenes])
    assert mirrored["side_accuracy"] == pytest.approx(100 - good["side_accuracy"])


def test_part_figures_count_pixels(labelled, scenes):
    headless = [
        replace(scene, part_image=group.parts * (group.parts != 1)) for scene, group in zip(scenes, GROUPS, strict=True)
    ]
    found, counts = figures("pascal", labelled, headless), np.bincount(np.ravel([group.parts for group in GROUPS]))
    assert (found["head_recall"], found["torso_iou"], found["background_recall"]) == (0, 100, 100)
    assert found["person_iou"] == pytest.approx(100 * counts[2:].sum() / counts[1:].sum())
    assert found["part_miou"] == pytest.approx(100 * (5 + counts[0] / counts[:2].sum()) / 7)


def test_faces_and_extras(tmp_path):
    (tmp_path / "faces.json").write_text(json.dumps({"a.jpg": [[135, 20, 165, 50], [0, 0, 30, 30], [300, 0, 310, 10]]}))
    scene, unshared = LONE.scene(), {"shared_limbs_per_100_photos": 0}
    assert figures("groups", tmp_path, [scene]) == {"faces_found": 50, "extras_per_100_photos": 0} | unshared
    astray = with_joint(scene, "nose", x=200)
    assert figures("groups", tmp_path, [astray]) == {"faces_found": 0, "extras_per_100_photos": 100} | unshared
    assert figures("groups", tmp_path, [with_joint(astray, "nose", state="hidden")])["extras_per_100_photos"] == 0


def test_tangles_and_shared_limbs(tmp_path):
    scene = (pair := Group([doll(100, 30, 200), doll(150, 20, 200)])).scene()
    (tmp_path / "faces.json").write_text(json.dumps({"a.jpg": [[135, 20, 165, 50], [85, 30, 115, 60]]}))
    limbs = [[*pair.dolls[0][9], 1], [*pair.dolls[1][9], 1], [*pair.dolls[1][9], 0], [5, 5, 0]]
    (tmp_path / "tangles.json").write_text(json.dumps({"a.jpg": {"limbs": limbs, "order": [[1, 0]]}}))
    found = figures("groups", tmp_path, [scene])
    assert [found[name] for name in ("limb_owner_accuracy", "order_accuracy", "shared_limbs_per_100_photos")] == [
        50,
        100,
        0,
    ]
    thief = replace(scene[1], sticks={**scene[1].sticks, "right_forearm": scene[0].sticks["left_forearm"]})
    assert figures("groups", tmp_path, [replace(scene, people=(scene[0], thief))])["shared_limbs_per_100_photos"] == 100


def test_a_stolen_wrist_is_counted_and_its_thief_is_not_clean(tmp_path):
    folder = write_set(tmp_path / "set", [pair := Group([doll(100, 30, 200), doll(150, 20, 200)])])
    (owner, thief), honest = (scene := pair.scene()), figures("coco", folder, [pair.scene()])
    thief = replace(thief, joints={**thief.joints, "left_wrist": owner.joints["right_wrist"]})
    found = figures("coco", folder, [replace(scene, people=(owner, thief))])
    assert (honest["stolen_per_1000_joints"], honest["clean_people"], found["clean_people"]) == (0, 100, 50)
    assert 1000 / 16 <= found["stolen_per_1000_joints"] <= 1000 / 12


def test_an_outline_is_right_within_two_pixels():
    wanted = np.zeros((60, 60), bool)
    wanted[:, :30] = True
    assert [edge_hits(wanted, np.arange(60) < np.full((60, 1), edge)).tolist() for edge in (32, 33)] == [
        [[60, 60], [60, 60]],
        [[0, 0], [60, 60]],
    ]


def test_strict_pcp_fails_a_stick_with_one_far_end_and_loose_forgives_it(tmp_path):
    (tmp_path / "images").mkdir()
    for number in range(101):
        (tmp_path / f"images/im{number:04}.jpg").touch()
    order = [16, 14, 12, 11, 13, 15, 10, 8, 6, 5, 7, 9, 18, 17]
    savemat(tmp_path / "labels.mat", {"ptsAll": np.repeat(LONE.dolls[0][order, :, None], 101, axis=2)})
    scene = LONE.scene()
    found = figures("parse", tmp_path, [with_joint(scene, "left_wrist", x=scene[0].joints["left_wrist"].x + 22)])
    assert (found["strict_pcp"], found["loose_pcp"], found["forearm_pcp"]) == (90, 100, 50)
    assert figures("parse", tmp_path, [Group([LONE.dolls[0][MIRROR]]).scene()])["strict_pcp"] == 100


def test_buffy_counts_a_missed_person_in_the_total_only(tmp_path):
    scene = LONE.scene()
    names = ("torso", "right_upper_arm", "left_upper_arm", "right_forearm", "left_forearm", "head")
    frame = "7\n" + "\n".join(" ".join(map(str, np.ravel(scene[0].sticks[name].ends[::-1]))) for name in names)
    (tmp_path / "data").mkdir()
    for episode in (2, 5, 6):
        (tmp_path / f"data/buffy_s5e{episode}_sticks.txt").write_text(frame)
    found = figures("buffy", tmp_path, [scene, with_joint(scene, "left_wrist", x=250), LONE.scene([])])
    assert (found["detected"], found["pcp"], found["total_pcp"]) == pytest.approx((200 / 3, 1100 / 12, 1100 / 18))


def test_pairing_shows_a_steady_gain_that_separate_intervals_hide(labelled):
    counts = np.random.default_rng(0).integers(0, 30, len(GROUPS))
    measured = {
        name: [{"people": np.array([count + extra]), "contradictions": np.zeros(1)} for count in counts]
        for name, extra in (("old", 0), ("new", 1))
    }
    old, new = compare(BENCHMARKS["no-people"](labelled), measured).values()
    interval, gain = old.figures["false_people"], new.gains["false_people"]
    assert interval.high - interval.low == pytest.approx(2 * 1.96 * counts.std() * len(counts) ** 0.5, rel=0.15)
    assert (old.gains, gain.low, gain.value, gain.high) == ({}, 10, 10, 10)


def test_photos_that_the_network_trained_on_are_left_out(tmp_path):
    names = ["000000000139", "000000000802", "000000000872", "holiday 2"]
    benchmark = BENCHMARKS["coco"](write_set(tmp_path, GROUPS[:4], names))
    assert [path.stem for path in benchmark.photos] == ["000000000139", "000000000872", "holiday 2"]
    assert "Left out 1 of 4" in benchmark.notes[0]


def test_labels_as_other_tools_write_them(labelled, tmp_path):
    document = json.loads((labelled / "labels.json").read_text())
    document["categories"] = [
        {"id": 1, "name": "player", "keypoints": [name.title().replace("_", " ") for name in JOINTS[16::-1]]},
        {"id": 2, "name": "ball"},
    ]
    for note in document["annotations"]:
        note["keypoints"] = np.reshape(note["keypoints"], (17, 3))[::-1].ravel().tolist()
        del note["iscrowd"], note["num_keypoints"], note["area"]
    document["annotations"].append({"image_id": 1, "category_id": 2})
    (tmp_path / "labels.json").write_text(json.dumps(document), encoding="utf-8-sig")
    theirs, clean = (read_coco(folder / "labels.json", folder)[0].people for folder in (tmp_path, labelled))
    np.testing.assert_array_equal([person.joints for person in theirs], [person.joints for person in clean])


@pytest.mark.parametrize("kind", BENCHMARKS)
def test_a_folder_of_the_wrong_kind_is_named(tmp_path, kind):
    with pytest.raises(LabelError, match=tmp_path.name):
        BENCHMARKS[kind](tmp_path)
