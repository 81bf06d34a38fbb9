"""YOLO-pose: a data set that Ultralytics trains on as it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from kinpose.body import COCO_JOINTS, MIRROR
from kinpose.formats.base import Add, Item, Options, Stems, file_in, labels_of

DESCRIPTION = f"""# Model-labelled by kinpose. Hold some photos out for `val` before you trust its figures.
train: images
val: images
kpt_shape: [{len(COCO_JOINTS)}, 3]
flip_idx: {MIRROR[: len(COCO_JOINTS)]}
names:
  0: person
"""


@contextmanager
def write_yolo(folder: Path, _: Options) -> Iterator[Add]:
    """The photos are saved anew, upright and as JPEG, so that any reader sees what the labels mean."""
    stems = Stems()

    def add(item: Item) -> None:
        photo, stem, rows = item.scene.open_photo(), stems.of(item.name), []
        for person in item.people:
            corners, labels = np.reshape(person.box, (2, 2)) / photo.size, labels_of(person)
            labels[:, :2] = ((labels[:, :2] + 0.5) / photo.size).clip(0, 1) * (labels[:, 2:] > 0)
            numbers = [0, *corners.mean(axis=0), *(corners[1] - corners[0]), *labels.ravel()]
            rows.append(" ".join(f"{number:.6g}" for number in numbers) + "\n")
        photo.save(file_in(folder, f"images/{stem}.jpg"), quality=95, subsampling=0, comment=b"")
        file_in(folder, f"labels/{stem}.txt").write_text("".join(rows))

    (folder / "data.yaml").write_text(DESCRIPTION)
    yield add
