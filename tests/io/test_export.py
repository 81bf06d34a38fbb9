"""Each format, read back by its consumer where that can be installed."""

import csv
import json
import tracemalloc
from dataclasses import replace
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import pytest
from dolls import Group, doll
from PIL import Image
from skimage.measure import approximate_polygon

import kinpose
from kinpose import KinposeError, Part, Scene
from kinpose.core.skeleton import COCO_JOINTS
from kinpose.io.export import FORMATS
from kinpose.io.formats.polygons import polygons, simplify
from kinpose.io.photo import read_photo

GROUP = Group([doll(150, 60, 230), doll(185, 20, 190)])
FLAGS = {"visible": 2, "hidden": 1, "outside": 0, "unknown": 0}


def saved(scene, folder, name):
    (photo := folder / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
    scene.photo.save(photo, "PNG")
    image = replace(scene.image, path=photo, sha256=read_photo(photo).sha256)
    return Scene.load(replace(scene, image=image).save(folder / "results" / name))


@pytest.fixture(scope="module")
def made():
    """The one behind has hidden joints, and the one in front has their feet outside."""
    return GROUP.scene()


@pytest.fixture
def scene(made, tmp_path):
    assert {joint.state for person in made for joint in person.joints.values()} == {"visible", "hidden", "outside"}
    return saved(made, tmp_path, "day one/a.png")


@pytest.fixture
def export(scene, tmp_path):
    return lambda format, **options: kinpose.export(tmp_path / "results", format, tmp_path / "out", **options)


def labels(person):
    joints = [person.joints[name] for name in COCO_JOINTS]
    return np.array([(j.x, j.y, FLAGS[j.state]) if FLAGS[j.state] else (0, 0, 0) for j in joints])


def test_pycocotools_reads_flags_and_masks_and_scores_our_results_as_perfect(scene, export):
    coco = pytest.importorskip("pycocotools.coco").COCO(export("coco") / "person_keypoints.json")
    assert coco.imgs == {1: {"id": 1, "file_name": "day one/a.png", "width": 320, "height": 240}}
    for note, person in zip(coco.anns.values(), scene, strict=True):
        np.testing.assert_array_equal(np.reshape(note["keypoints"], (17, 3)), labels(person))
        theirs, ours = coco.annToMask(note) > 0, scene.mask(person)
        assert (theirs & ours).sum() / (theirs | ours).sum() > 0.95
        assert note["area"] == ours.sum()
    found = coco.loadRes(str(export("coco-results") / "keypoint_results.json"))
    assert all(all(note["keypoints"][:-1:3]) for note in found.anns.values())
    scorer = pytest.importorskip("pycocotools.cocoeval").COCOeval(coco, found, "keypoints")
    for step in (scorer.evaluate, scorer.accumulate, scorer.summarize):
        step()
    assert scorer.stats[0] == pytest.approx(1)


@pytest.mark.parametrize("seed", range(5))
def test_polygons_keep_holes_and_islands(seed):
    rle = pytest.importorskip("pycocotools.mask")
    mask = np.random.default_rng(seed).random((8, 8)).repeat(12, axis=0).repeat(12, axis=1) > 0.3
    outlines = [outline.ravel().tolist() for outline in polygons(mask)]
    assert (rle.decode(rle.merge(rle.frPyObjects(outlines, 96, 96))) != mask).mean() < 0.03


def test_datumaro_reads_cvats_file(scene, export):
    folder = export("cvat")
    (label,) = json.loads((folder / "labels.json").read_text())
    nodes = ElementTree.fromstring(f"<svg>{label['svg']}</svg>").findall("circle")
    assert [node.get("data-label-name") for node in nodes] == [s["name"] for s in label["sublabels"]] == [*COCO_JOINTS]
    datumaro = pytest.importorskip("datumaro")
    (folder / "images/default").mkdir(parents=True)
    (item,) = datumaro.Dataset.import_from(str(folder), "coco_person_keypoints")
    skeletons = sorted((n for n in item.annotations if isinstance(n, datumaro.Points)), key=lambda note: note.id)
    assert item.id == "day one/a"
    for skeleton, person in zip(skeletons, scene, strict=True):
        assert [flag.value for flag in skeleton.visibility] == labels(person)[:, 2].tolist()
        assert skeleton.points == pytest.approx(labels(person)[:, :2].ravel(), abs=0.01)


def test_label_studio_accepts_the_tasks_for_the_interface(scene, export):
    folder = export("label-studio")
    (task,) = json.loads((folder / "tasks.json").read_text())
    (prediction,) = task["predictions"]
    nose = next(r["value"] for r in prediction["result"] if r["value"].get("keypointlabels") == ["nose"])
    assert (nose["x"] * 3.2, nose["y"] * 2.4) == pytest.approx(labels(scene[0])[0, :2] + 0.5, abs=0.01)
    assert task["data"]["image"] == "/data/local-files/?d=photos/day%20one/a.png"
    sdk = pytest.importorskip("label_studio_sdk.label_interface")
    interface = sdk.LabelInterface((folder / "interface.xml").read_text())
    interface.validate()
    assert interface.validate_task({"data": task["data"]})
    assert interface.validate_prediction(prediction)
    prediction["result"][1]["value"]["keypointlabels"] = ["tail"]
    assert not interface.validate_prediction(prediction)


def test_yolo_rows_have_56_numbers_within_the_photo(scene, export):
    rows = np.loadtxt((folder := export("yolo")) / "labels/day one/a.txt")
    assert rows.shape == (2, 56)
    for row, person in zip(rows, scene, strict=True):
        joints, wanted = row[5:].reshape(17, 3), labels(person)
        assert joints == pytest.approx(
            np.c_[(wanted[:, :2] + 0.5) / (320, 240), wanted[:, 2]] * (wanted[:, 2:] > 0), 1e-4
        )
        assert (row[1:3] - row[3:5] / 2) * (320, 240) == pytest.approx(person.box[:2], abs=0.01)
    assert Image.open(folder / "images/day one/a.jpg").size == (320, 240)
    assert "flip_idx: [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15]" in (folder / "data.yaml").read_text()


@pytest.mark.parametrize(
    ("count", "order"),
    [
        (18, [0, (5, 6), 6, 8, 10, 5, 7, 9, 12, 14, 16, 11, 13, 15, 2, 1, 4, 3]),
        (25, [0, (5, 6), 6, 8, 10, 5, 7, 9, (11, 12), 12, 14, 16, 11, 13, 15, 2, 1, 4, 3]),
    ],
)
def test_openpose_has_right_before_left(scene, export, count, order):
    people = json.loads((export(f"openpose-{count}") / "day one/a_keypoints.json").read_text())["people"]
    for entry, person in zip(people, scene, strict=True):
        points = np.reshape(entry["pose_keypoints_2d"], (count, 3))
        wanted = [labels(person)[np.ravel(members), :2].mean(axis=0) for members in order]
        np.testing.assert_allclose(points[:, :2], np.vstack([wanted, np.zeros((count - len(order), 2))]), atol=0.01)


def test_comfyui_gets_pixels_of_the_target_with_whole_confidences_from_the_back(scene, export):
    (document,) = json.loads((export("comfyui", size=(640, 640)) / "day one/a.png.json").read_text())
    points = np.reshape([person["pose_keypoints_2d"] for person in document["people"]], (2, 18, 3))
    assert set(points[..., 2].ravel()) == {0, 1}
    assert points[1, 0, :2] == pytest.approx(2 * labels(scene[0])[0, :2] + (0.5, 80.5), abs=0.01)
    assert (document["canvas_width"], document["canvas_height"]) == (640, 640)


def test_controlnet_images_have_its_colours_and_can_drop_hidden_limbs(scene, export):
    def picture(name="a.png.png", **options):
        return np.asarray(Image.open(export("controlnet", size=(640, 480), **options) / "day one" / name))

    def at(image, xy):
        return tuple(image[tuple(np.rint(2 * xy[1::-1] + 0.5).astype(int))])

    front, back = map(labels, scene)
    assert at(picture(), front[6]) == (255, 170, 0)
    assert at(picture(), (front[6] + front[8]) / 2) == (153, 102, 0)
    hidden, own = back[back[:, 2] == 1][-1], f"a.png.person-{scene[1].id}.png"
    assert any(at(picture(own, each=True), hidden))
    assert not any(at(picture(own, each=True, hidden=False), hidden))
    assert picture(thick=True).any(axis=2).sum() > 1.4 * picture().any(axis=2).sum()


def test_names_stay_text_in_a_spreadsheet(made, export, tmp_path):
    for name in ("=1+1,é.png", "-2.png", "0012"):
        saved(made, tmp_path, name)
    content = (export("csv") / "joints.csv").read_bytes()
    rows = list(csv.DictReader(content.decode("utf-8-sig").splitlines()))
    assert content.startswith(b"\xef\xbb\xbf")
    assert {row["photo"] for row in rows} == {"./=1+1,é.png", "./-2.png", "./0012", "./day one/a.png"}
    assert len(rows) == 4 * 2 * 19
    assert {row["hidden_by"] for row in rows} == {"", str(made[0].id)}


def test_cutouts_are_soft_at_the_edge_and_hold_nobody_else(scene, export):
    pixels, mask = np.asarray(scene.cutout(scene[1])), scene.mask(scene[1])
    truth = GROUP.owners == 2
    assert ((pixels[..., 3] > 127) != truth).sum() < 0.7 * (mask != truth).sum()
    assert ((pixels[..., 3] > 0) & (pixels[..., 3] < 255)).any()
    assert not pixels[pixels[..., 3] == 0].any()
    (head,) = export("cutouts", places=[1], parts=[Part.HEAD]).rglob("*.png")
    assert head.name == f"a.png.1-person-{scene[0].id}.png"
    assert np.asarray(Image.open(head))[..., 3].sum() / 255 == pytest.approx(
        scene.mask(scene[0], [Part.HEAD]).sum(), 0.05
    )


def test_layers_lie_front_first_where_they_were_cut(scene, export):
    with ZipFile(export("layers") / "day one/a.png.ora") as archive:
        assert archive.namelist()[0] == "mimetype"
        layers = list(ElementTree.fromstring(archive.read("stack.xml")).iter("layer"))
        assert [layer.get("name") for layer in layers] == ["1-person-1", "2-person-2", "photo"]
        whole = Image.new("RGBA", (320, 240))
        whole.paste(Image.open(archive.open(layers[1].get("src"))), (int(layers[1].get("x")), int(layers[1].get("y"))))
    assert whole.tobytes() == scene.cutout(2).tobytes()


def test_depth_is_brightest_in_front(scene, export):
    depth = np.asarray(Image.open(export("depth") / "day one/a.png.png"))
    np.testing.assert_array_equal(depth, 255 * scene.mask(scene[0]) + 80 * scene.mask(scene[1]))
    wide = np.asarray(Image.open(export("depth", size=(520, 240), ids=[scene[1].id]) / "day one/a.png.png"))
    np.testing.assert_array_equal(wide[:, 100:420], 255 * scene.mask(scene[1]))


def test_supervision_draws_our_scene(scene):
    supervision = pytest.importorskip("supervision")
    detections, keypoints = scene.to_supervision()
    assert detections.area.tolist() == [scene.mask(person).sum() for person in scene]
    assert detections[detections.data["place"] == 2].data["hidden_by"].tolist()[0].count(scene[0].id) > 0
    np.testing.assert_allclose(keypoints.xy[0], labels(scene[0])[:, :2], atol=0.01)
    assert supervision.EdgeAnnotator().annotate(np.zeros((240, 320, 3), np.uint8), keypoints).any()
    assert [len(part) for part in Group([]).scene().to_supervision()] == [0, 0]


@pytest.mark.parametrize("format", FORMATS)
def test_scenes_in_memory_export_and_so_does_an_empty_one(made, tmp_path, format):
    folder = kinpose.export([made, Group([]).scene()], format, tmp_path)
    assert all(json.loads(path.read_text()) for path in folder.rglob("*.json"))
    assert [path.name for path in tmp_path.iterdir()] == [format]


def test_photos_that_differ_only_in_extension_never_share_a_file(made, export, tmp_path):
    saved(made, tmp_path, "day one/a.tif")
    assert (
        len(list((export("yolo") / "labels").rglob("*.txt"))) == len(list(export("openpose-18").rglob("*.json"))) == 2
    )
    with pytest.raises(KinposeError, match="without their extensions"):
        export("cvat")


def test_coco_names_keep_their_ids(made, export, tmp_path):
    for name in ("000000000001.jpg", "000000397133.jpg"):
        saved(made, tmp_path, name)
    images = json.loads((export("coco") / "person_keypoints.json").read_text())["images"]
    assert [image["id"] for image in images] == [1, 397133, 2]


@pytest.mark.parametrize("mine", ["labels/day one/a.txt", "notes.txt"])
def test_an_export_replaces_an_earlier_one_but_never_the_users_work(export, mine):
    folder = export("yolo")
    assert len((export("yolo", places=[1]) / "labels/day one/a.txt").read_text().splitlines()) == 1
    (folder / mine).write_text("mine")
    with pytest.raises(KinposeError, match="added or changed"):
        export("yolo")
    assert (folder / mine).read_text() == "mine"


def test_the_command_names_a_broken_result_and_goes_on(command, made, scene, tmp_path):
    saved(made, tmp_path, "b.png")
    (tmp_path / "results/b.png.json").write_text("{")
    done = command("export", "results", "-f", "coco", "-f", "cutouts", "--part", "Upper arm", cwd=tmp_path)
    assert (done.returncode, "b.png.json is not a kinpose result" in done.stderr) == (1, True)
    assert "Exported 1 photo" in done.stdout
    assert len(list((tmp_path / "exports/cutouts").rglob("*.png"))) == 2
    assert "WIDTHxHEIGHT" in command("export", "results", "-f", "depth", "--size", "big", cwd=tmp_path).stderr


def test_a_result_that_another_tool_saved_with_decimal_points_is_the_same(scene, export, tmp_path):
    before, result = (export("coco") / "person_keypoints.json").read_text(), tmp_path / "results/day one/a.png.json"
    result.write_text(json.dumps(json.loads(result.read_text(), parse_int=float)))
    assert (export("coco") / "person_keypoints.json").read_text() == before


def test_an_export_keeps_no_scene_in_memory(made, tmp_path):
    def peak(count):
        tracemalloc.start()
        kinpose.export((replace(made, person_image=made.person_image.copy()) for _ in range(count)), "cvat", tmp_path)
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    peak(1)
    assert peak(400)[0] - peak(40)[0] < 360 * 500


@pytest.mark.parametrize("seed", range(5))
def test_a_line_is_simplified_as_scikit_image_does_it(seed):
    line = np.random.default_rng(seed).normal(size=(200, 2)).cumsum(axis=0)
    for own in (line, np.vstack([line, line[:1]])):
        np.testing.assert_array_equal(simplify(own, 1.5), approximate_polygon(own, 1.5))
