"""Seconds for a photo through Python, the command and HTTP, and for each export, at its own size and at 12 megapixels.

python benchmarks/interfaces.py PHOTOS N

It takes every Nth photo, and needs the `web` extra and httpx. The command's time includes its start and its overlays.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from server import serving
from speed import enlarged, timed

import kinpose
from kinpose.io.discovery import find_photos
from kinpose.io.export import FORMATS
from kinpose.io.photo import read_photo


def measure(photos, results):
    paths, seconds = find_photos(photos), {}

    def clock(name, function):
        seconds[name] = timed(function)[1] / len(paths)

    kinpose.estimate(paths[0])
    clock("Python, one by one", lambda: list(map(kinpose.estimate, paths)))
    clock("Python, estimate_many", lambda: list(kinpose.estimate_many(paths)))
    run = [sys.executable, "-m", "kinpose", "run", photos, "--out", results]
    for name in ("the command", "the command, all up to date"):
        clock(name, lambda: subprocess.run(run, check=True, capture_output=True))
    with serving(results) as (client, _):

        def post(path):
            client.post("/api/estimate", content=path.read_bytes()).raise_for_status()

        post(paths[0])
        clock("HTTP", lambda: list(map(post, paths)))
    for format in sorted(set(FORMATS) - {"mot"}):
        clock(format, lambda format=format: kinpose.export(results, format, results / "exports"))
    return seconds


columns = []
for megapixels in (None, 12):
    with TemporaryDirectory() as folder:
        (photos := Path(folder, "photos")).mkdir()
        for path in find_photos(Path(sys.argv[1]))[:: int(sys.argv[2])]:
            photo = read_photo(path).image
            (enlarged(photo, megapixels) if megapixels else photo).save(photos / path.name, quality=90)
        columns.append(measure(photos, Path(folder, "results")))
for name in columns[0]:
    print(f"{name}:", *(f"{column[name]:.2f}" for column in columns))
