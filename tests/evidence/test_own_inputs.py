"""Users' own boxes, poses and devices."""

import json

import numpy as np
import onnxruntime
import pytest

import kinpose
from kinpose import KinposeError, Scene, models
from kinpose.evaluation.benchmark import keypoints_of
from kinpose.evaluation.consistency import contradictions
from kinpose.evidence.network.dequantize import dequantize
from kinpose.evidence.network.prompt import PROMPT_PLANES
from kinpose.evidence.sessions import open_session

LEFT, RIGHT = (10, 8, 185, 256), (230, 28, 410, 256)


@pytest.mark.parametrize("method", ["independent", "group", "pixels", "joint"])
def test_exactly_the_boxes_given_become_people_in_their_order(pair, method):
    scene = kinpose.estimate(pair, method, boxes=[RIGHT, LEFT, (190, 0, 220, 30)])
    assert [scene.person(id).joints["nose"].x for id in (1, 2)] == pytest.approx([303, 112], abs=8)
    assert len(scene) == 3
    assert list(contradictions(scene)) == []


def test_no_box_gives_nobody_and_one_outside_is_explained(estimator, pair):
    assert [len(estimator.estimate(pair, boxes=boxes)) for boxes in ([], [LEFT])] == [0, 1]
    with pytest.raises(KinposeError, match="outside the upright photo"):
        estimator.estimate(pair, boxes=[(500, 0, 600, 100)])


def test_given_joints_stay_exactly_and_get_states(estimator, pair):
    pose = np.zeros((1, 17, 3))
    pose[0, [0, 5, 6, 9]] = (112.25, 63.5, 2), (150, 125, 1), (50, 115, 2), (900, 100, 2)
    (person,) = scene = estimator.estimate(pair, poses=pose)
    np.testing.assert_array_equal(keypoints_of(person)[[0, 5, 6, 9]], pose[0, [0, 5, 6, 9], :2])
    states = [person.joints[name].state for name in ("nose", "left_shoulder", "left_wrist", "left_eye")]
    assert states == ["visible", "hidden", "outside", "visible"]
    assert list(contradictions(scene)) == []


def test_the_command_keeps_image_ids_and_redoes_a_photo_whose_boxes_changed(command, pair, tmp_path):
    def run(box):
        notes = [{"image_id": 31, "category_id": 1, "bbox": [*box[:2], box[2] - box[0], box[3] - box[1]]}]
        (tmp_path / "boxes.json").write_text(
            json.dumps({"images": [{"id": 31, "file_name": "a.png"}], "annotations": notes})
        )
        return command("run", "a.png", "--boxes", "boxes.json", "--format", "coco-results", cwd=tmp_path)

    pair.save(tmp_path / "a.png")
    assert [run(box).returncode for box in (LEFT, RIGHT)] == [0, 0]
    (found,) = json.loads((tmp_path / "results/exports/coco-results/keypoint_results.json").read_text())
    assert (found["image_id"], found["keypoints"][0]) == (31, pytest.approx(303, abs=8))
    assert Scene.load(tmp_path / "results/a.png").image.id == 31


def test_a_missing_device_is_explained():
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("this onnxruntime has CUDA")
    with pytest.raises(KinposeError, match="onnxruntime-gpu"):
        kinpose.Estimator(device="cuda")


def test_the_float_graph_for_devices_has_no_8_bit_operator_and_agrees(astronaut):
    onnx, model = pytest.importorskip("onnx"), models.NETWORK.read_bytes()
    wide = dequantize(model)
    assert not {"DynamicQuantizeLinear", "MatMulInteger"} & {n.op_type for n in onnx.load_from_string(wide).graph.node}
    photo = np.asarray(astronaut.resize((168, 168)), np.float32).transpose(2, 0, 1)[None]
    feed = {"photo": photo, "prompt": np.zeros((1, PROMPT_PLANES, 48, 48), np.float32)}
    narrow, floats = (open_session(graph, "", "cpu").run(None, feed)[0] for graph in (model, wide))
    assert np.corrcoef(narrow.ravel(), floats.ravel())[0, 1] > 0.99
