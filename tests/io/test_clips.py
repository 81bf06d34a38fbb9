"""The commands on videos, with dolls for the network."""

import json
from pathlib import Path

import album
import numpy as np
import pytest
from clips import RATE, DollTracking, crossing, write_video

import kinpose
from kinpose import Scene
from kinpose.corrections import MarkJoint
from kinpose.io import video
from kinpose.io.export import FORMATS
from kinpose.io.video import read_frames
from kinpose.video.tracker import Tracker

pytest.importorskip("av")

GROUPS = [crossing(number) for number in range(0, 21, 2)]
FRAMES = Path("results/walk.mp4.frames")


@pytest.fixture(autouse=True)
def tracking(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(album.DollEstimator, "tracker", staticmethod((own := DollTracking(GROUPS)).tracker), False)
    write_video(Path("clips/walk.mp4"), [group.colours for group in GROUPS], movflags="faststart")
    return own


def saved(folder=FRAMES):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_folder_gives_a_result_for_each_frame_an_overlay_and_every_export():
    album.put(1, "clips/a.png")
    ok, printed = album.run("clips", formats=list(FORMATS))
    assert ok, printed
    assert "Found 4 people in 1 photo and 1 video (11 frames)" in printed
    scene = Scene.load(FRAMES / "000011.json")
    assert (scene.image.frame, scene.image.time, scene.front_to_back) == (11, 10 / RATE, [1, 2])
    assert np.abs(np.asarray(scene.open_photo(), float) - GROUPS[10].colours).mean() < 3
    assert "frame" not in json.loads(Path("results/a.png.json").read_text())["image"]

    exports = Path("results/exports")
    for path in (
        Path("results/walk.mp4.overlay.mp4"),
        *(exports / name / "walk.mp4" for name in ("controlnet", "depth", "blur")),
    ):
        assert [frame.image.time for frame in read_frames(path)] == [number / RATE for number in range(11)]
    rows, (x0, y0, x1, y1) = np.loadtxt(exports / "mot/walk.txt", delimiter=","), scene.person(2).box
    assert (rows[0, 0], rows[-1].tolist()) == (1, [11, 2, x0, y0, x1 - x0, y1 - y0, scene.person(2).score, -1, -1, -1])
    coco = json.loads((exports / "coco/person_keypoints.json").read_text())
    assert [note.get("track_id") for note in coco["annotations"][:4]] == [None, None, 1, 2]
    assert all((exports / "coco/images" / image["file_name"]).exists() for image in coco["images"][1:])
    cvat = json.loads((exports / "cvat/annotations/person_keypoints_default.json").read_text())
    assert cvat["annotations"][-1]["attributes"]["track_id"] == 2
    assert "track 2" in (exports / "label-studio/tasks.json").read_text()
    assert (exports / "yolo/labels/walk.mp4/000011.txt").exists()


def test_an_interrupted_run_resumes_with_the_same_results(tracking, monkeypatch):
    album.run("clips", out="whole")
    step = Tracker.step

    def interrupted(self, photo, image):
        if image.frame == 7:
            raise KeyboardInterrupt
        return step(self, photo, image)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Tracker, "step", interrupted)
        album.run("clips")
    tracking.source.calls = 0
    assert album.run("clips")[0]
    assert (tracking.source.calls, saved()) == (5, saved(Path("whole/walk.mp4.frames")))
    assert "1 result was up to date" in album.run("clips")[1]
    assert tracking.source.calls == 5


def test_fewer_frames_replace_the_earlier_ones_but_for_a_users_work():
    album.run("clips")
    scene = Scene.load(FRAMES / "000002")
    scene.corrected(scene, [MarkJoint(1, "nose", "hidden")]).save("results/")
    assert album.run("clips", every=4)[0]
    assert sorted(int(path.stem) for path in FRAMES.glob("*.json")) == [1, 2, 5, 9]
    assert Scene.load(FRAMES / "000002").edited


def test_results_follow_a_renamed_video_and_a_deleted_one_leaves_the_exports(tracking):
    album.put(1, "clips/a.png")
    album.run("clips")
    Path("clips/walk.mp4").rename("clips/run.mov")
    tracking.source.calls = 0
    assert album.run("clips", formats=["mot"])[0]
    assert (tracking.source.calls, sorted(path.name for path in Path("results").glob("*.m*"))) == (
        0,
        ["run.mov.frames", "run.mov.overlay.mp4"],
    )
    Path("clips/run.mov").unlink()
    assert "run.mov is gone" in album.run("clips", formats=["mot"])[1]
    assert [path.name for path in Path("results/exports/mot").glob("*.txt")] == ["a.txt"]


def test_a_cut_off_video_fails_but_keeps_and_exports_its_frames():
    content = Path("clips/walk.mp4").read_bytes()
    Path("clips/walk.mp4").write_bytes(content[: len(content) * 4 // 5])
    ok, printed = album.run("clips", formats=["mot"])
    frames = len(list(FRAMES.glob("*.json")))
    assert (ok, 0 < frames < 11, "cut short" in printed, "1 video failed" in printed) == (False, True, True, True)
    assert len(np.unique(np.loadtxt("results/exports/mot/walk.txt", delimiter=",", ndmin=2)[:, 0])) == frames


def test_our_overlay_is_no_input_and_a_users_file_of_that_name_is_kept():
    for _ in range(2):
        assert "1 video" in album.run("clips", out="clips")[1]
    Path("results").mkdir()
    Path("results/walk.mp4.overlay.mp4").write_text("mine")
    assert "kinpose did not write" in album.run("clips")[1]
    assert Path("results/walk.mp4.overlay.mp4").read_text() == "mine"


def test_without_the_extra_videos_are_named_and_passed_over(monkeypatch):
    monkeypatch.setattr(video, "find_spec", lambda _: None)
    album.put(1, "clips/a.png")
    ok, printed = album.run("clips")
    assert (ok, "walk.mp4 is passed over" in printed, "`video` extra" in printed) == (True, True, True)
    assert album.run("clips/walk.mp4", "clips/a.png") == (False, f"clips/walk.mp4: {video.NEEDS_EXTRA}")


def test_scenes_from_memory_export_as_clips(tracking):
    scenes = tracking.scenes()
    assert len(list(read_frames(kinpose.export(scenes, "controlnet", "out") / "clip.mp4"))) == 11
    assert len(list(kinpose.export(scenes + scenes, "mot", "out").glob("*.txt"))) == 2
