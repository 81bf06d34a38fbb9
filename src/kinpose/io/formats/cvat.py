"""CVAT's "COCO Keypoints 1.0", with the skeleton label that a task needs before it takes them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kinpose.core.skeleton import COCO_JOINTS
from kinpose.errors import ResultError
from kinpose.io.formats.base import AddItem, ExportItem, ExportOptions, UniqueStems
from kinpose.io.formats.coco import SKELETON, coco_dataset
from kinpose.scene import Person

# Where each joint is drawn in the label's picture, in percent. The right side mirrors the left.
_FIGURE = {
    "nose": (0, 11),
    "eye": (3, 7),
    "ear": (7, 9),
    "shoulder": (12, 23),
    "elbow": (19, 38),
    "wrist": (23, 52),
    "hip": (7, 54),
    "knee": (9, 74),
    "ankle": (10, 94),
}


@contextmanager
def write(folder: Path, _: ExportOptions) -> Iterator[AddItem]:
    """Write the annotations and `labels.json`. A skeleton label takes no masks, so there are none."""
    stems = UniqueStems()

    def add(item: ExportItem) -> None:
        if stems.of(item.name) != item.name.with_suffix(""):
            raise ResultError("CVAT tells photos apart without their extensions, and another has this name")
        add_to_file(item)

    def extras(item: ExportItem, person: Person) -> dict[str, Any]:
        return {"segmentation": []} | ({"attributes": item.track_of(person) | {"keyframe": True}} if item.clip else {})

    (folder / "labels.json").write_text(json.dumps([_skeleton_label()], indent=1))
    with coco_dataset(folder, "annotations/person_keypoints_default.json", extras) as add_to_file:
        yield add


def _skeleton_label() -> dict[str, Any]:
    """Return the label as the Raw tab of CVAT's label editor takes it."""
    places = [
        (50 + _FIGURE[name.split("_")[-1]][0] * (-1 if "right" in name else 1), _FIGURE[name.split("_")[-1]][1])
        for name in COCO_JOINTS
    ]
    edges = (
        f'<line x1="{places[a - 1][0]}" y1="{places[a - 1][1]}" x2="{places[b - 1][0]}" y2="{places[b - 1][1]}" '
        f'data-type="edge" data-node-from="{a}" data-node-to="{b}"></line>'
        for a, b in SKELETON
    )
    nodes = (
        f'<circle r="0.75" cx="{x}" cy="{y}" data-type="element node" '
        f'data-element-id="{number}" data-node-id="{number}" data-label-name="{name}"></circle>'
        for number, (name, (x, y)) in enumerate(zip(COCO_JOINTS, places, strict=True), 1)
    )
    sublabels = [{"name": name, "type": "points", "attributes": []} for name in COCO_JOINTS]
    return {
        "name": "person",
        "type": "skeleton",
        "attributes": [],
        "sublabels": sublabels,
        "svg": "\n".join([*edges, *nodes]),
    }
