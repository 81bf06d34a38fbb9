"""A COCO data set, with keypoint flags and polygon masks."""

import json
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import astuple
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from kinpose.core.skeleton import COCO_JOINTS
from kinpose.errors import ResultError
from kinpose.io.formats.base import (
    AddItem,
    ExportItem,
    ExportOptions,
    coco_keypoints,
    extra_rows,
    json_list_writer,
    output_path,
    save_if_frame,
)
from kinpose.io.formats.polygons import polygons
from kinpose.io.labels import WHOLEBODY_LISTS
from kinpose.scene import Person, Scene

# COCO's own list, which counts from 1.
SKELETON = [
    *([16, 14], [14, 12], [17, 15], [15, 13], [12, 13], [6, 12], [7, 13], [6, 7], [6, 8], [7, 9]),
    *([8, 10], [9, 11], [2, 3], [1, 2], [1, 3], [2, 4], [3, 5], [4, 6], [5, 7]),
]
CATEGORY = {"id": 1, "name": "person", "supercategory": "person", "keypoints": COCO_JOINTS, "skeleton": SKELETON}
_WHOLEBODY = {name for names in WHOLEBODY_LISTS.values() for name in names}


def id_in_name(stem: str) -> int | None:
    """Return the image id in a COCO file name, which has 12 digits, or None for another name."""
    return int(found[1]) if (found := re.fullmatch(r"(?:COCO_\w+_)?([0-9]{12})", stem)) else None


class ImageIds:
    """The id from the user's own file, or else the one in a COCO name, or else the next that is free."""

    def __init__(self) -> None:
        self._taken: set[int] = set()
        self._next = 1

    def of(self, item: ExportItem) -> int:
        """Return a photo's id. Raises `ResultError` if its own is taken."""
        if (id := item.scene.image.id) in self._taken:
            raise ResultError(f"another photo has the image id {id}: export each run's results by themselves")
        if id is None and ((id := id_in_name(item.name.stem)) is None or id in self._taken):
            while self._next in self._taken:
                self._next += 1
            id = self._next
        self._taken.add(id)
        return id


@contextmanager
def coco_dataset(folder: Path, name: str, extras: Callable[[ExportItem, Person], dict[str, Any]]) -> Iterator[AddItem]:
    """Stream a COCO data set to `folder / name`. `extras` returns further keys for each annotation."""
    path, ids, count = output_path(folder, name), ImageIds(), 0

    def add(item: ExportItem) -> None:
        nonlocal count
        save_if_frame(item, folder)
        id, image = ids.of(item), item.scene.image
        add_image({"id": id, "file_name": str(item.name), "width": image.width, "height": image.height})
        for person in item.people:
            count += 1
            add_annotation({"id": count, "image_id": id, **_annotation(item.scene, person), **extras(item, person)})

    with path.open("w", encoding="ascii") as file, TemporaryFile("w+", encoding="ascii", dir=path.parent) as images:
        head = {"info": {"description": "Model-labelled by kinpose"}, "licenses": [], "categories": [CATEGORY]}
        file.write(json.dumps(head).removesuffix("}") + ',\n"annotations": ')
        with json_list_writer(file.write) as add_annotation, json_list_writer(images.write) as add_image:
            yield add
        file.write(',\n"images": ')
        images.seek(0)
        shutil.copyfileobj(images, file)
        file.write("}\n")


def _annotation(scene: Scene, person: Person) -> dict[str, Any]:
    (x0, y0, x1, y1), labels = person.box, coco_keypoints(person)
    return {
        "category_id": 1,
        "iscrowd": 0,
        "keypoints": [number for x, y, flag in labels.tolist() for number in (x, y, int(flag))],
        "num_keypoints": int(np.count_nonzero(labels[:, 2])),
        "bbox": [x0, y0, x1 - x0, y1 - y0],
        "area": int(np.count_nonzero(scene.person_image[y0:y1, x0:x1] == person.id)),
    }


def with_extra_keypoints(person: Person, own: dict[str, Any], *, labels: bool) -> dict[str, Any]:
    """Return an annotation's key `kinpose`, which holds `own`, and any hands, face and feet as in COCO-WholeBody.

    `labels` adds that data set's marks of which lists are valid. Keypoints that it has no place for go under `kinpose`.
    """
    keys: dict[str, Any] = {}
    if not _WHOLEBODY.isdisjoint(person.extra_keypoints):
        for key, names in WHOLEBODY_LISTS.items():
            keys[key] = (rows := extra_rows(person, names)).ravel().tolist()
            if labels:
                keys[key.replace("kpts", "valid")] = bool(rows[:, 2].any())
    if rest := {name: astuple(point) for name, point in person.extra_keypoints.items() if name not in _WHOLEBODY}:
        own = own | {"extra_keypoints": rest}
    return keys | {"kinpose": own}


def write(folder: Path, _: ExportOptions) -> AbstractContextManager[AddItem]:
    """Write `person_keypoints.json`."""

    def extras(item: ExportItem, person: Person) -> dict[str, Any]:
        scene, (x0, y0, x1, y1) = item.scene, person.box
        own: dict[str, Any] = {"id": person.id, "place": scene.place(person), "score": person.score}
        own |= {"behind": person.behind, "hidden_by": [person.joints[name].hidden_by for name in COCO_JOINTS]}
        outlines = polygons(scene.person_image[y0:y1, x0:x1] == person.id)
        segmentation = [np.add(outline, (x0, y0)).ravel().tolist() for outline in outlines]
        return {"segmentation": segmentation, **item.track_of(person), **with_extra_keypoints(person, own, labels=True)}

    return coco_dataset(folder, "person_keypoints.json", extras)
