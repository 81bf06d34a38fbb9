"""Time and memory on a folder of photos, all in one run. Linux only.

python benchmarks/speed.py PHOTOS [--every N] [--peers DIR]

DIR is what `benchmarks/peers/install` made.
"""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated
from unittest.mock import patch

import typer
from PIL import Image
from skimage import data

from kinpose import Estimator
from kinpose.core.constraints import Constraints
from kinpose.core.options import thread_count
from kinpose.corrections import MoveJoint
from kinpose.evidence.network.runtime import Network
from kinpose.io.discovery import find_photos
from kinpose.io.photo import read_photo
from kinpose.io.store import StoredResult
from kinpose.pose.group.solver import GroupSolver
from kinpose.scene import ImageInfo
from kinpose.segment.crf.segmenter import CrfSegmenter

CORES = thread_count(None)
DEPENDENCIES = (
    "numba, numpy, onnxruntime, PIL.Image, rich.progress, scipy.ndimage, scipy.optimize, skimage.segmentation, typer"
)
# All that the first photo takes longer than the second: imports, the model, and loading the compiled kernels.
READY = """import sys, time
began = time.perf_counter()
import kinpose
kinpose.estimate(sys.argv[1])
middle = time.perf_counter()
kinpose.estimate(sys.argv[1])
print(2 * middle - began - time.perf_counter())"""


def timed(function, *arguments):
    began = time.perf_counter()
    return function(*arguments), time.perf_counter() - began


def enlarged(photo, megapixels):
    zoom = (megapixels * 1e6 / (photo.width * photo.height)) ** 0.5
    return photo.resize((round(photo.width * zoom), round(photo.height * zoom)))


def process(*line):
    """Seconds and peak gigabytes. The peak is never below this process's own size, so only a large one tells."""
    began, child = time.perf_counter(), subprocess.Popen(list(map(str, line)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, line
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e9


@contextmanager
def clocked(seconds, name, owner, attribute):
    inner = getattr(owner, attribute)

    def outer(*arguments):
        result, spent = timed(inner, *arguments)
        seconds[name] += spent
        return result

    with patch.object(owner, attribute, outer):
        yield


def write(scene, path):
    StoredResult(path).save_result(scene, scene.draw())


def stages(paths, scratch):
    """With one thread. Returns the default's scenes."""
    alone, both, seconds, scenes = Estimator("independent", threads=1), Estimator(threads=1), Counter(), []
    both(paths[0])
    for path in paths:
        photo, reading = timed(read_photo, path)
        with clocked(seconds, "network", Network, "_run"):
            evidence, gathering = timed(both.source.gather, photo.image)
        inputs = evidence, Constraints(), ImageInfo(photo.path, photo.sha256, *photo.image.size), both.made_by()
        _, decoding = timed(alone.pipeline.run, *inputs)
        with (
            clocked(seconds, "group solver", GroupSolver, "propose"),
            clocked(seconds, "pixel model", CrfSegmenter, "segment"),
        ):
            scene, solving = timed(both.pipeline.run, *inputs)
        _, writing = timed(write, scene, scratch / path.name)
        seconds.update(reading=reading, writing=writing, independent=reading + gathering + decoding)
        seconds.update(joint=reading + gathering + solving)
        scenes.append(scene)
    print(f"{len(paths)} photos, {sum(map(len, scenes)) / len(paths):.1f} people in each. Seconds for one:")
    print(*(f"  {name} {total / len(paths):.2f}" for name, total in seconds.items()), sep="\n")
    print(f"joint / independent: {seconds['joint'] / seconds['independent']:.2f}")
    print(f"independent / its network calls: {seconds['independent'] / seconds['network']:.2f}")
    for preset in ("fast", "accurate"):
        own, estimator = Counter(), Estimator(preset=preset, threads=1)
        with clocked(own, "network", Network, "_run"):
            spent = sum(timed(estimator, path)[1] for path in paths)
        share, network = spent / seconds["joint"], own["network"] / len(paths)
        print(f"{preset}: {spent / len(paths):.2f} s, {share:.2f} of the default; network {network:.2f} s")
    return scenes


def corrections(scenes):
    estimator, solving, whole = Estimator(threads=1), 0, 0
    for scene in filter(len, scenes):
        whole += timed(estimator, scene.photo)[1]
        x0, y0, x1, y1 = scene[0].box
        drag = MoveJoint(scene[0].id, "left_wrist", (x0 + x1) / 2, (y0 + y1) / 2)
        solving += timed(estimator.edit(scene).solve, [drag])[1]
    print(f"a drag / the photo's full run: {solving / whole:.2f}")


def commands(paths, scratch):
    run = sys.executable, "-m", "kinpose", "run", "--redo", "--out", scratch / "results"
    bare = min(process(sys.executable, "-c", f"import {DEPENDENCIES}")[0] for _ in range(3))
    ready = min(float(subprocess.check_output([sys.executable, "-c", READY, paths[0]])) for _ in range(3))
    print(f"ready in {ready:.2f} s: {ready / bare:.2f} times the import of the dependencies")
    uncached = os.environ | {"NUMBA_CACHE_DIR": str(scratch)}
    cold = subprocess.check_output([sys.executable, "-c", READY, paths[0]], env=uncached)
    print(f"the very first run compiles for {float(cold) - ready:.1f} s")
    one, every = (process(*run, *paths, "--threads", threads)[0] for threads in (1, CORES))
    print(f"the folder with {CORES} threads: {one / every:.2f} times as quick as with 1")
    photo, first = read_photo(paths[0]).image, None
    for megapixels in (2, 4.8, 20, 48):
        enlarged(photo, megapixels).save(scratch / "large.jpg", quality=90)
        seconds, peak = process(*run, scratch / "large.jpg")
        first = first or seconds
        print(f"{megapixels} megapixels: {seconds / first:.1f} times the time")
    print(f"the largest peaks at {peak:.2f} GB")


def crowds():
    person, estimator, seconds = Image.fromarray(data.astronaut()).resize((200, 200)), Estimator(threads=1), []
    for across, down in ((2, 2), (8, 5)):
        sheet = Image.new("RGB", (200 * across, 200 * down))
        for index in range(across * down):
            sheet.paste(person, (index % across * 200, index // across * 200))
        seconds.append(timed(estimator, sheet)[1])
    print(f"40 people / 4 people: {seconds[1] / seconds[0]:.1f}")


def peers(folder, scenes, scratch):
    (scratch / "boxes.json").write_text(json.dumps({str(s.image.path): [p.box for p in s] for s in scenes}))
    here, ours = Path(__file__).with_name("peers"), None
    lines = {
        "kinpose": (sys.executable, here / "kinpose_alone.py"),
        "kinpose 0.1.0": (folder / "earlier/bin/python", here / "kinpose_alone.py"),
        "MediaPipe, on our boxes": (folder / "mediapipe/bin/python", here / "media_pipe.py"),
    }
    for name in ("n-pose", "m-pose", "m-seg"):
        lines[f"YOLO11{name}"] = folder / "yolo/bin/python", here / "yolo.py", folder / f"yolo11{name}.onnx"
    for name, line in lines.items():
        one, every = (
            json.loads(subprocess.check_output(["taskset", "-c", cores, *line, scratch / "boxes.json"]))["seconds"]
            for cores in (str(min(os.sched_getaffinity(0))), ",".join(map(str, os.sched_getaffinity(0))))
        )
        ours = ours or one
        print(f"{name}: {one:.2f} s on one core, and ours takes {ours / one:.2f} times that; {every:.2f} s on {CORES}")


def main(photos: Path, every: int = 1, peer_folder: Annotated[Path | None, typer.Option("--peers")] = None):
    paths = find_photos(photos)[::every]
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        scenes = stages(paths, scratch)
        corrections(scenes[::3])
        crowds()
        commands(paths, scratch)
        if peer_folder:
            peers(peer_folder, scenes, scratch)


if __name__ == "__main__":
    typer.run(main)
