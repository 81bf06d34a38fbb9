"""Writing composed photos as a set of the kind `coco`."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pycocotools import mask as rle

from kinpose._utils.files import write_text
from kinpose.core.geometry import Floats
from kinpose.core.skeleton import COCO_JOINTS
from kinpose.datasets.coco import COMPOSED_INFO

Annotation: TypeAlias = dict[str, Any]
Composed: TypeAlias = tuple[Image.Image, list[Annotation]]


def write_set(groups: Iterable[Composed], out: Path) -> Iterator[Path]:
    """Write the photos, yielding each one's path, and then their labels."""
    images, annotations = [], []
    for id, (photo, people) in enumerate(groups, 1):
        (out / "images").mkdir(parents=True, exist_ok=True)
        photo.save(path := out / "images" / f"group-{id}.jpg", quality=85)
        images.append({"id": id, "file_name": path.name, "width": photo.width, "height": photo.height})
        annotations += [person | {"image_id": id, "category_id": 1, "iscrowd": 0} for person in people]
        yield path
    document = {
        "info": COMPOSED_INFO,
        "images": images,
        "annotations": [annotation | {"id": id} for id, annotation in enumerate(annotations, 1)],
        "categories": [{"id": 1, "name": "person", "keypoints": COCO_JOINTS}],
    }
    write_text(out / "labels.json", json.dumps(document))


def keypoint_fields(xy: Floats, flags: Floats) -> Annotation:
    """Return COCO's fields for (17, 2) joints and their flags."""
    keypoints = np.c_[xy.round() * (flags > 0)[:, None], flags].astype(int)
    return {"keypoints": keypoints.ravel().tolist(), "num_keypoints": int((flags > 0).sum())}


def mask_fields(mask: NDArray[np.bool_]) -> Annotation:
    """Return COCO's fields for a mask."""
    outline = rle.encode(np.asfortranarray(mask, np.uint8))
    return {
        "bbox": rle.toBbox(outline).tolist(),
        "area": int(rle.area(outline)),
        "segmentation": outline | {"counts": outline["counts"].decode()},
    }
