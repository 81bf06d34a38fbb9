"""`kinpose run`."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import kinpose
from kinpose import Scene
from kinpose.io.batch import run_jobs
from kinpose.io.discovery import find_jobs


@pytest.fixture
def photos(tmp_path, astronaut):
    (folder := tmp_path / "photos").mkdir()
    astronaut.resize((256, 256)).save(folder / "a.jpg")
    return folder


def failures(estimator, inputs, out):
    return [outcome.failure for outcome in run_jobs(estimator, find_jobs(inputs, out)) if outcome.failure]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_folder_becomes_four_files_for_each_photo(command, photos, tmp_path):
    (photos / "旅行").mkdir()
    Image.new("L", (90, 60), 200).save(photos / "旅行/Wall.PNG")
    done = command("run", "photos", "--out", "out", cwd=tmp_path)
    assert (done.returncode, "error" in done.stderr) == (0, False)
    assert "Found 1 person in 2 photos" in done.stdout
    written = {path.relative_to(tmp_path / "out").as_posix() for path in (tmp_path / "out").rglob("*.*")}
    assert written == {
        name + end
        for name in ("a.jpg", "旅行/Wall.PNG")
        for end in (".json", ".people.png", ".parts.png", ".overlay.jpg")
    }
    assert json.loads((tmp_path / "out/a.jpg.json").read_text())["image"]["path"] == "../photos/a.jpg"
    assert Image.open(tmp_path / "out/a.jpg.overlay.jpg").size == (256, 256)
    assert len(Scene.load(tmp_path / "out/旅行/Wall.PNG.json")) == 0


def test_bad_files_are_named_and_the_rest_go_on(command, photos, tmp_path):
    (photos / "0 cut.jpg").write_bytes((photos / "a.jpg").read_bytes()[:5000])
    (photos / "0 [red]empty:smile:.png").touch()
    done = command("run", photos, tmp_path / "gone.jpg", "--out", tmp_path / "out")
    assert done.returncode == 1
    for line in (
        "0 cut.jpg: the photo is cut short",
        "0 [red]empty:smile:.png: the file is empty",
        "gone.jpg: No such file",
    ):
        assert line in done.stderr
    assert "3 photos failed" in done.stdout
    assert {name.split(".")[0] for name in contents(tmp_path / "out")} == {"a", "kinpose-failures"}
    with (tmp_path / "out/kinpose-failures.csv").open(encoding="utf-8-sig") as file:
        assert [str(photos / "0 [red]empty:smile:.png"), "the file is empty"] in list(csv.reader(file))
    assert command("run", photos / "a.jpg", "--out", tmp_path / "out").returncode == 0
    assert not (tmp_path / "out/kinpose-failures.csv").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_strange_names_work_and_cannot_drive_the_terminal(command, photos, tmp_path):
    (photos / "a.jpg").rename(latin := photos / os.fsdecode(b"caf\xe9.jpg"))
    (photos / "\x1b[2Jwipe.jpg").touch()
    done = command("run", photos, "--out", tmp_path / "out")
    assert r"\x1b[2Jwipe.jpg" in done.stderr
    assert Scene.load(tmp_path / "out" / latin.name).image.path == latin


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["empty"], "found no photos or videos in empty"),
        (["photos", "--model", "photos/a.jpg"], "not an ONNX file"),
        (["photos", "--method", "best"], "independent"),
        (["photos", "--out", "photos/a.jpg"], "is a file"),
        (["photos", "--out", "photos/a.jpg/out"], "Not a directory"),
    ],
)
def test_wrong_arguments_are_explained(command, photos, tmp_path, arguments, cause):
    (tmp_path / "empty").mkdir()
    done = command("run", *arguments, cwd=tmp_path)
    assert done.returncode != 0
    assert cause in done.stderr


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "kinpose", "--help"], capture_output=True, text=True, check=True
    )
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not {"numba", "onnxruntime", "scipy", "torch"} & loaded


@pytest.mark.skipif(sys.platform != "linux", reason="other systems keep their caches elsewhere")
def test_a_read_only_install_compiles_once_and_says_so(command, photos, tmp_path, monkeypatch):
    package = shutil.copytree(Path(kinpose.__file__).parent, tmp_path / "kinpose", ignore=lambda *_: ["__pycache__"])
    for folder in list(package.glob("**/")):
        (folder / "__pycache__").touch()  # Not even root can write into that.
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    compiled = []
    for cache in ("cache", "cache", "photos/a.jpg"):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / cache))
        done = command("run", photos, "--redo", "--method", "independent", cwd=tmp_path)
        assert "Found 1 person" in done.stdout
        compiled.append("Compiling" in done.stderr)
    assert compiled == [True, False, True]


def test_running_again_beside_the_photos_changes_nothing(estimator, photos):
    assert failures(estimator, [photos], photos) == []
    first = contents(photos)
    assert failures(estimator, [photos], photos) == []
    assert (len(first), contents(photos)) == (5, first)


def test_what_a_killed_run_left_is_replaced(estimator, photos):
    assert failures(estimator, [photos], photos) == []
    whole = contents(photos)
    (photos / "a.jpg.json").unlink()
    assert failures(estimator, [photos], photos) == []
    assert contents(photos) == whole


def test_an_edited_photo_gets_a_new_result(estimator, photos, tmp_path):
    assert failures(estimator, [photos], tmp_path / "out") == []
    Image.new("RGB", (50, 50)).save(photos / "a.jpg")
    assert failures(estimator, [photos], tmp_path / "out") == []
    assert len(Scene.load(tmp_path / "out/a.jpg")) == 0


@pytest.mark.parametrize("name", ["a.jpg.overlay.jpg", "a.jpg.json"])
@pytest.mark.parametrize("given", [".", "a.jpg"])
def test_a_users_file_with_the_name_of_a_result_is_spared(estimator, photos, name, given):
    (photos / name).write_bytes(mine := b'{"title": "mine"}')
    assert "would overwrite" in failures(estimator, [photos / given], photos)[0]
    assert (photos / name).read_bytes() == mine


def test_another_photo_of_the_same_name_does_not_replace_a_result(estimator, photos, tmp_path):
    assert failures(estimator, [photos], tmp_path / "out") == []
    first = contents(tmp_path / "out")
    Image.new("RGB", (50, 50)).save(tmp_path / "a.jpg")
    assert "which is of" in failures(estimator, [tmp_path / "a.jpg"], tmp_path / "out")[0]
    assert contents(tmp_path / "out") == first
