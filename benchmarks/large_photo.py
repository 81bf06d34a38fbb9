"""How the time and peak memory of `kinpose run` grow with a photo's pixels. Linux only.

python benchmarks/large_photo.py PHOTO
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

MEGAPIXELS = (2, 12, 48)


def measure(photo: Path) -> tuple[float, float, str]:
    """Seconds, peak gigabytes and the command's own summary."""
    began = time.monotonic()
    line = [sys.executable, "-m", "kinpose", "run", photo, "--out", photo.parent]
    summary = subprocess.check_output(line, text=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    return time.monotonic() - began, peak, summary.split(" in ")[0]


def main(source: Path) -> None:
    photo, first = Image.open(source).convert("RGB"), None
    with tempfile.TemporaryDirectory() as folder:
        for megapixels in MEGAPIXELS:  # Rising, as the peak is over all runs so far.
            zoom = (megapixels * 1e6 / (photo.width * photo.height)) ** 0.5
            path = Path(folder, f"{megapixels}.jpg")
            photo.resize((round(photo.width * zoom), round(photo.height * zoom))).save(path, quality=90)
            seconds, peak, summary = measure(path)
            first = first or seconds
            print(f"{megapixels:3} megapixels: {seconds / first:.1f} times the time, {peak:.2f} GB. {summary}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
