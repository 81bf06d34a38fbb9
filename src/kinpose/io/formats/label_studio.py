"""Label Studio: tasks with predictions, and the labelling interface that they fit."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from kinpose.core.skeleton import COCO_JOINTS
from kinpose.io.formats.base import FLAG_OF_STATE, AddItem, ExportItem, ExportOptions, json_list_writer, save_if_frame
from kinpose.scene import ImageInfo, Person

_JOINT_LABELS = "\n".join(
    f'    <Label value="{name}" model_index="{index}"/>' for index, name in enumerate(COCO_JOINTS)
)
INTERFACE = f"""<View>
  <Image name="image" value="$image" zoom="true"/>
  <RectangleLabels name="people" toName="image">
    <Label value="person"/>
  </RectangleLabels>
  <KeyPointLabels name="joints" toName="image">
{_JOINT_LABELS}
  </KeyPointLabels>
  <Choices name="state" toName="image" perRegion="true" visibleWhen="region-selected" whenTagName="joints">
    <Choice value="visible"/>
    <Choice value="hidden"/>
  </Choices>
</View>
"""


@contextmanager
def write(folder: Path, _: ExportOptions) -> Iterator[AddItem]:
    """Write `tasks.json` and `interface.xml`."""

    def add(item: ExportItem) -> None:
        save_if_frame(item, folder)
        results = [result for person in item.people for result in _results(person, item.scene.image)]
        score = min((person.score for person in item.people), default=0)
        prediction = {"model_version": f"kinpose {item.scene.made_by.kinpose}", "score": score, "result": results}
        address = f"/data/local-files/?d={quote(os.fsencode(_served_name(item)))}"
        append({"data": {"image": address}, "predictions": [prediction]})

    (folder / "interface.xml").write_text(INTERFACE)
    with (folder / "tasks.json").open("w", encoding="ascii") as file, json_list_writer(file.write) as append:
        yield add


def _served_name(item: ExportItem) -> PurePosixPath:
    """Return a photo's path from above the folder that was run, as Label Studio serves only folders below its root."""
    if item.clip:
        return PurePosixPath("label-studio/images", item.name)
    path = item.scene.image.path
    return PurePosixPath(*path.absolute().parts[-len(item.name.parts) - 1 :]) if path else item.name


def _results(person: Person, image: ImageInfo) -> Iterator[dict[str, Any]]:
    """Yield a box, and its joints as its children. A keypoint has no flag, so its state is a choice on its region."""

    def result(id: str, tag: str, kind: str, labels: list[str], **value: float) -> dict[str, Any]:
        sizes = {"original_width": image.width, "original_height": image.height, "image_rotation": 0}
        return {"id": id, "from_name": tag, "to_name": "image", "type": kind, **sizes, "value": {**value, kind: labels}}

    (x0, y0, x1, y1), across, down, parent = person.box, 100 / image.width, 100 / image.height, f"p{person.id}"
    box = {"x": x0 * across, "y": y0 * down, "width": (x1 - x0) * across, "height": (y1 - y0) * down}
    yield result(
        parent, "people", "rectanglelabels", ["person"], **{k: round(v, 4) for k, v in box.items()}, rotation=0
    ) | ({"meta": {"text": [f"track {person.id}"]}} if image.frame else {})
    for name in COCO_JOINTS:
        if FLAG_OF_STATE[(joint := person.joints[name]).state]:
            place = {"x": round((joint.x + 0.5) * across, 4), "y": round((joint.y + 0.5) * down, 4), "width": 0.3}
            yield result(f"{parent}_{name}", "joints", "keypointlabels", [name], **place) | {"parentID": parent}
            yield result(f"{parent}_{name}", "state", "choices", [joint.state], **place)
