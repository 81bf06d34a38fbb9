import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image, ImageOps
from skimage import data

import kinpose


@pytest.fixture(scope="session")
def astronaut():
    """One person, from the head to the lap. Her nose is at about (224, 127)."""
    return Image.fromarray(data.astronaut())


@pytest.fixture(scope="session")
def pair(astronaut):
    """Two people side by side, whose noses are at about (112, 63) and (303, 83)."""
    photo = Image.new("RGB", (420, 256), "grey")
    photo.paste(astronaut.resize((256, 256)))
    photo.paste(ImageOps.mirror(astronaut.resize((256, 256)).crop((0, 0, 190, 256))), (225, 20))
    return photo


@pytest.fixture(scope="session")
def estimator():
    return kinpose.Estimator()


@pytest.fixture(scope="session")
def labelled_photos():
    if not (folder := os.environ.get("KINPOSE_DATA")):
        pytest.skip("KINPOSE_DATA names no folder of labelled photos")
    return Path(folder)


@pytest.fixture(scope="session")
def command():
    """Runs `kinpose` as a user would, and insists that it never ends in a traceback."""

    def run(*arguments, cwd=None):
        environment = os.environ | {"COLUMNS": "200", "PYTHONUTF8": "1"}
        line = [sys.executable, "-m", "kinpose", *map(str, arguments)]
        done = subprocess.run(line, cwd=cwd, env=environment, capture_output=True, encoding="utf-8", check=False)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run
