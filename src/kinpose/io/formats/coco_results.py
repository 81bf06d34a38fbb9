"""COCO's list of results, which its evaluator scores."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kinpose.core.skeleton import COCO_JOINTS
from kinpose.io.formats.base import AddItem, ExportItem, ExportOptions, coco_keypoints, json_list_writer
from kinpose.io.formats.coco import ImageIds, with_extra_keypoints


@contextmanager
def write(folder: Path, _: ExportOptions) -> Iterator[AddItem]:
    """Write `keypoint_results.json`.

    Every joint keeps its position, as the evaluator scores hidden ones too. A box would replace the area, so there is
    none.
    """
    ids = ImageIds()

    def add(item: ExportItem) -> None:
        id = ids.of(item)
        for person in item.people:
            joints = (person.joints[name] for name in COCO_JOINTS)
            keypoints = [number for joint in joints for number in (joint.x, joint.y, joint.score)]
            own = {"id": person.id, "flags": coco_keypoints(person)[:, 2].astype(int).tolist()}
            append(
                {"image_id": id, "file_name": str(item.name), "category_id": 1, "keypoints": keypoints}
                | {"score": person.score, **item.track_of(person), **with_extra_keypoints(person, own, labels=False)}
            )

    with (folder / "keypoint_results.json").open("w", encoding="ascii") as file, json_list_writer(file.write) as append:
        yield add
