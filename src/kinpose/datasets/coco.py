"""COCO keypoint labels."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pycocotools import mask as rle

from kinpose._utils.names import normalise_name
from kinpose.core.geometry import Floats
from kinpose.core.layouts import keypoint_name
from kinpose.core.skeleton import BODY_SHARE_OF_BOX, COCO_JOINTS, Flag
from kinpose.errors import LabelError
from kinpose.io.labels import file_name, is_crowd, normalise_id, parsing
from kinpose.io.photo import read_photo

CROWDED = 11  # COCO stops labelling people one by one at about this many.
COMPOSED_INFO = {"description": "Groups composed by kinpose"}


@dataclass(frozen=True, eq=False)
class LabelledPerson:
    """One annotation."""

    box: Floats
    area: float
    joints: Floats  # (17, 3): x, y and a Flag
    crowd: bool
    outline: dict[str, Any] | None = field(repr=False)  # The mask, as pycocotools' run lengths.
    depth: int | None = None  # The place from the front, which only composed groups have.

    @property
    def posed(self) -> bool:
        """Whether it is one person with at least one keypoint."""
        return not self.crowd and bool((self.joints[:, 2] > Flag.ABSENT).any())

    @property
    def masked(self) -> bool:
        """Whether it has a mask."""
        return self.outline is not None

    def mask(self) -> NDArray[np.bool_]:
        """Decode the (height, width) mask."""
        return np.asarray(rle.decode(self.outline), bool)


@dataclass(frozen=True)
class CocoPhoto:
    """One image with its annotations."""

    id: int
    path: Path
    size: tuple[int, int]
    people: list[LabelledPerson]
    exhaustive: bool = True  # Its set means to label everybody.
    composed: bool = False  # kinpose pasted it together.

    @property
    def crowded(self) -> bool:
        """Whether it may show people whom nobody labelled."""
        return not self.exhaustive or len(self.people) >= CROWDED or any(person.crowd for person in self.people)

    def open(self) -> Image.Image:
        """Read the upright photo, and check its size."""
        photo = read_photo(self.path).image
        self.check_size(photo.size)
        return photo

    def check_size(self, size: tuple[int, int]) -> None:
        """Raise `LabelError` unless the labels are for this width and height."""
        if size != self.size:
            raise LabelError(f"{self.path} is {size} pixels when upright, but its labels are for {self.size}")


def read_coco(labels: Path, photos: Path) -> list[CocoPhoto]:
    """Read a COCO keypoints file whose images lie in `photos`. Raises `LabelError`."""
    with parsing(labels, "a COCO keypoints file"):
        document = json.loads(labels.read_bytes())
        orders = {
            normalise_id(c["id"]): _joint_order(c)
            for c in document["categories"]
            if c.get("keypoints") or normalise_name(c["name"]) == "person"
        }
        if not orders:
            raise ValueError("no category is `person` or has keypoints")
        annotations = defaultdict(list)
        for annotation in document["annotations"]:
            if normalise_id(annotation["category_id"]) in orders:
                annotations[normalise_id(annotation["image_id"])].append(annotation)
        found = []
        for image in document["images"]:
            size = int(image["width"]), int(image["height"])
            people = [
                _person(annotation, orders[normalise_id(annotation["category_id"])], size)
                for annotation in annotations[normalise_id(image["id"])]
            ]
            found.append(
                CocoPhoto(
                    image["id"], photos / file_name(image), size, people, composed=document.get("info") == COMPOSED_INFO
                )
            )
        return found


def _joint_order(category: dict[str, Any]) -> list[int]:
    """Return the index of each of COCO's keypoints in a category's own list."""
    names = [keypoint_name(name) for name in category.get("keypoints") or COCO_JOINTS]
    if missing := [name for name in COCO_JOINTS if name not in names]:
        raise ValueError(f"the category {category['name']!r} has no keypoint named {', '.join(missing)}")
    return [names.index(name) for name in COCO_JOINTS]


def _person(annotation: dict[str, Any], order: list[int], size: tuple[int, int]) -> LabelledPerson:
    x, y, width, height = map(float, annotation["bbox"])
    joints = np.array(annotation.get("keypoints") or [0] * 3 * (max(order) + 1), float).reshape(-1, 3)[order]
    if not np.isin(joints[:, 2], (Flag.ABSENT, Flag.HIDDEN, Flag.VISIBLE)).all():
        raise ValueError(f"annotation {annotation.get('id')} has a joint whose flag is not 0, 1 or 2")
    area = float(annotation.get("area") or BODY_SHARE_OF_BOX * width * height)
    box = np.array([x, y, x + width, y + height])
    if not np.isfinite([*box, *joints.ravel(), area]).all():
        raise ValueError(f"annotation {annotation.get('id')} has a number that is not finite")
    outline = _outline(annotation.get("segmentation"), size)
    depth = int(annotation["depth"]) if "depth" in annotation else None
    return LabelledPerson(box, area, joints, is_crowd(annotation), outline, depth)


def _outline(segmentation: Any, size: tuple[int, int]) -> dict[str, Any] | None:
    width, height = size
    if isinstance(segmentation, dict):
        if list(segmentation["size"]) != [height, width]:
            raise ValueError(f"a mask of size {segmentation['size']} is on a photo of size {[height, width]}")
        compressed = isinstance(segmentation["counts"], str)
        return segmentation if compressed else dict(rle.frPyObjects(segmentation, height, width))
    polygons = [polygon for polygon in segmentation or [] if len(polygon) >= 6]
    return dict(rle.merge(rle.frPyObjects(polygons, height, width))) if polygons else None
