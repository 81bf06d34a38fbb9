"""Files that release 0.1.0 wrote, in `stored/0.1.0`. They are never written again."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import kinpose
from kinpose import Joint, Scene
from kinpose._utils.files import sha256_of
from kinpose.core.prompt import Prompt
from kinpose.corrections import AddPerson, GiveRegion, MarkJoint, MoveJoint, PutInFront, RemovePerson, SwapSides
from kinpose.evidence.network.runtime import Network
from kinpose.models.manifest import Model

STORED = Path(__file__).parent / "stored/0.1.0"
RESULT = STORED / "results/dolls.png.json"
RELEASE = "4950d0a"


@pytest.fixture(scope="module")
def released_network(tmp_path_factory, pytestconfig):
    """The release's ONNX file, fitted files and weights. They are too large to store twice, so git gives them."""
    folder = tmp_path_factory.mktemp("release")
    models = [f"src/kinpose/models/network.{end}" for end in ("onnx", "independent.json", "group.json", "pixels.json")]
    for path in (*models, "weights/network.safetensors"):
        line = ["git", "-C", pytestconfig.rootpath, "show", f"{RELEASE}:{path}"]
        if not shutil.which("git") or (shown := subprocess.run(line, capture_output=True, check=False)).returncode:
            pytest.skip("this copy lacks the history of the release")
        (folder / Path(path).name).write_bytes(shown.stdout)
    return folder / "network.onnx"


def test_a_result_opens_whole_and_is_written_the_same(tmp_path):
    copy = shutil.copytree(STORED, tmp_path / "copy") / RESULT.relative_to(STORED)
    scene = Scene.load(copy, corrected=False)
    assert [(person.id, person.box) for person in scene] == [(1, (23, 9, 61, 93)), (2, (40, 1, 75, 85))]
    assert scene[1].joints["right_wrist"] == Joint(40, 44, 0.8192, 0.0199, "hidden", 1)
    assert Image.fromarray(scene.mask(2)).getbbox() == scene[1].box
    assert scene.open_photo().size == (100, 100)
    assert scene.save(copy).read_bytes() == RESULT.read_bytes()


def test_a_review_opens_with_every_kind_of_correction_and_can_be_solved_again(estimator):
    review = Scene.load(RESULT)
    assert review.corrections == (
        MoveJoint(1, "left_wrist", 60, 50.5),
        MarkJoint(1, "nose", "hidden"),
        SwapSides(2, "arms"),
        PutInFront(2, of=1),
        GiveRegion(None, ((0, 0), (9, 0), (9, 9)), with_background=True),
        AddPerson(80, 20),
        RemovePerson(3),
    )
    assert review.uncorrected.people == Scene.load(RESULT, corrected=False).people
    assert Scene.load(RESULT).reviewed
    for scene in (Scene.load(RESULT), estimator.edit(review.uncorrected).solve(review.corrections)):
        wrist = scene.person(1).joints["left_wrist"]
        assert (scene.front_to_back, wrist.x, wrist.y, scene.person(1).edited) == ([2, 1], 60, 50.5, True)


def test_a_hog_model_and_its_three_fitted_files_open_without_a_manifest():
    estimator = kinpose.Estimator("joint", "hog", model=STORED / "hog.npz")
    for fitted in (estimator.pipeline.calibration, estimator.pipeline.group, estimator.pipeline.crf):
        assert json.loads(fitted.to_json()) == json.loads((STORED / f"hog.{fitted.step}.json").read_text())
    assert estimator.estimate(STORED / "dolls.png").made_by.settings["calibrated_for"] == sha256_of(STORED / "hog.npz")


def test_a_pack_opens():
    pytest.importorskip("torch")
    from kinpose.training.network.packs import read_pack

    (record,) = read_pack(STORED / "dolls.pack")
    assert (record.joints.shape, np.max(record.open_plane())) == ((2, 19, 3), 2)


def test_a_network_runs_with_its_own_fitted_files(released_network, pair):
    scene = kinpose.Estimator(model=released_network)(pair)
    noses = sorted((person.joints["nose"].x, person.joints["nose"].y) for person in scene)
    np.testing.assert_allclose(noses, [(112, 63), (303, 83)], atol=5)
    assert scene.made_by.settings["calibrated_for"] == sha256_of(released_network)


def test_weights_give_the_same_maps_in_the_present_architecture(released_network, astronaut, tmp_path):
    pytest.importorskip("torch")
    from kinpose.training.network.export import export_float
    from kinpose.training.network.weights import load_network

    export_float(load_network(released_network.with_suffix(".safetensors"))[0], tmp_path / "upgraded.onnx")
    old, new = (Network(Model.open(path)) for path in (released_network, tmp_path / "upgraded.onnx"))
    prompt = Prompt(np.array([20.0, 20, 370, 510]), np.array([224.0, 115]))
    (_, old_maps, _), (_, new_maps, _) = (net.run(astronaut, old.crop_for(prompt, 216), prompt) for net in (old, new))
    assert (old.version, new.version) == (1, 2)
    for name in old_maps:  # The old file's 8 bits blur them a little.
        assert np.corrcoef(old_maps[name].ravel(), new_maps[name].ravel())[0, 1] > 0.98, name
