"""Seconds for a photo, with whichever version of kinpose is installed.

python kinpose_alone.py BOXES.json
"""

import json
import sys
import time
from pathlib import Path

import kinpose

estimator, paths = kinpose.Estimator(), list(json.loads(Path(sys.argv[1]).read_text()))
for path in paths[:3]:  # Kernels load when they are first needed.
    estimator(path)
began = time.perf_counter()
for path in paths:
    estimator(path)
print(json.dumps({"seconds": (time.perf_counter() - began) / len(paths)}))
