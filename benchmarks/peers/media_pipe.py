"""MediaPipe's full pose model on a crop of each box. Prints the seconds for a photo, and each box's 17 joints or null.

python media_pipe.py BOXES.json
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from mediapipe.python.solutions.pose import Pose
from PIL import Image

AS_COCO = [0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28]
MARGIN = 1.25

photos, poses = json.loads(Path(sys.argv[1]).read_text()), {}
with Pose(static_image_mode=True, model_complexity=1, min_detection_confidence=0.1) as model:
    model.process(np.zeros((256, 256, 3), np.uint8))
    began = time.perf_counter()
    for path, boxes in photos.items():
        photo, poses[path] = Image.open(path).convert("RGB"), []
        for near, far in np.reshape(boxes, (-1, 2, 2)):
            corner, size = np.rint((near + far - MARGIN * (far - near)) / 2), np.ceil(MARGIN * (far - near))
            found = model.process(np.asarray(photo.crop((*corner, *(corner + size))))).pose_landmarks
            marks = found and [(found.landmark[n].x, found.landmark[n].y) for n in AS_COCO]
            poses[path].append(marks and (corner + size * marks - 0.5).tolist())
print(json.dumps({"seconds": (time.perf_counter() - began) / len(photos), "poses": poses}))
