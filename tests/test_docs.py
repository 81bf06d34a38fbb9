"""The manual's examples and links."""

import json
import re
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import typer
from clips import write_video

from kinpose.cli import app
from kinpose.models.manifest import Manifest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS_MORE = re.compile(r"kinpose (train|evaluate|serve)|--(ray|joints|device|model|masks)")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    return re.findall(r"(?:^|/)(kinpose [^&\n]+)", "".join(blocks(page, "sh")), re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, pair, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("holiday").mkdir()
    for name in ("family.jpg", "team.jpg", "PHOTO.jpg", "holiday/a.jpg"):
        pair.save(name)
    if find_spec("av"):
        write_video(Path("clip.mp4"), [np.asarray(pair)] * 2)
    note = {"image_id": 1, "category_id": 1, "bbox": [10, 8, 175, 248], "keypoints": [112, 63, 2] + [0] * 48}
    Path("people.json").write_text(json.dumps({"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": [note]}))
    for line in commands(page):
        known, words = typer.main.get_command(app), shlex.split(line)[1:]
        while hasattr(known, "commands"):
            known = known.commands[words.pop(0)]
        assert {word for word in words if word.startswith("--")} <= {
            o for p in known.params for o in p.opts + p.secondary_opts
        }
        if not NEEDS_MORE.search(line) and (find_spec("av") or "clip.mp4" not in line):
            done = command(*shlex.split(line)[1:])
            assert done.returncode == 0, done.stderr
    for code in blocks(page, "python"):
        if "supervision" not in code or find_spec("supervision"):
            exec(code, {})


@pytest.mark.parametrize("page", [*PAGES, *(ROOT / "src").rglob("*.md")], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert heading in {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_a_format_and_a_source_each_take_one_file_and_one_list(pair, command, tmp_path):
    package = shutil.copytree(ROOT / "src/kinpose", tmp_path / "kinpose")
    format, source = blocks(ROOT / "docs/contributing.md", "python")
    (package / "io/formats/head_count.py").write_text(format)
    (package / "evidence/contrast.py").write_text(source)
    options = package / "core/options.py"
    options.write_text(
        options.read_text().replace('"coco",', '"coco", "head-count",').replace('"hog"', '"hog", "contrast"')
    )
    Manifest.for_file(model := package / "models/network.onnx", "contrast").save_beside(model)
    pair.save(tmp_path / "a.png")
    done = command("run", "a.png", "--evidence", "contrast", "--model", model, "--format", "head-count", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "results/exports/head-count/counts.txt").read_text() == "2 a.png\n"
