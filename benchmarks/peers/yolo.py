"""Seconds for a photo: reading it, fitting it into 640 pixels, and the network. Random weights leave nothing to decode.

python yolo.py MODEL.onnx BOXES.json
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = len(os.sched_getaffinity(0))
session, paths = onnxruntime.InferenceSession(sys.argv[1], options), list(json.loads(Path(sys.argv[2]).read_text()))
times = []
for path in [paths[0], *paths]:
    began, photo = time.perf_counter(), ImageOps.contain(Image.open(path).convert("RGB"), (640, 640))
    padded = photo.crop((0, 0, *(side + -side % 32 for side in photo.size)))
    session.run(None, {"images": np.asarray(padded, np.float32).transpose(2, 0, 1)[None] / 255})
    times.append(time.perf_counter() - began)
print(json.dumps({"seconds": np.mean(times[1:])}))
