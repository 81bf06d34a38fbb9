"""YOLO-pose: a data set that Ultralytics trains on as it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import numpy as np

from kinpose._utils.files import MAX_NAME_BYTES, fit_name
from kinpose.core.skeleton import COCO_JOINTS, MIRROR
from kinpose.io.formats.base import (
    AddItem,
    ExportItem,
    ExportOptions,
    UniqueStems,
    coco_keypoints,
    output_path,
    save_jpeg,
)

DESCRIPTION = f"""# Model-labelled by kinpose. Hold some photos out for `val` before you trust its figures.
train: images
val: images
kpt_shape: [{len(COCO_JOINTS)}, 3]
flip_idx: {MIRROR[: len(COCO_JOINTS)]}
names:
  0: person
"""


@contextmanager
def write(folder: Path, _: ExportOptions) -> Iterator[AddItem]:
    """Write `data.yaml`, labels and images. Photos are saved anew as upright JPEGs, so that every reader agrees."""
    stems = UniqueStems()

    def add(item: ExportItem) -> None:
        photo, stem, rows = item.photo, stems.of(_findable(item.name)), []
        for person in item.people:
            corners, labels = np.reshape(person.box, (2, 2)) / photo.size, coco_keypoints(person)
            labels[:, :2] = ((labels[:, :2] + 0.5) / photo.size).clip(0, 1) * (labels[:, 2:] > 0)
            numbers = [0, *corners.mean(axis=0), *(corners[1] - corners[0]), *labels.ravel()]
            rows.append(" ".join(f"{number:.6g}" for number in numbers) + "\n")
        save_jpeg(photo, output_path(folder, f"images/{stem}.jpg"))
        output_path(folder, f"labels/{stem}.txt").write_text("".join(rows))

    (folder / "data.yaml").write_text(DESCRIPTION)
    yield add


def _findable(name: PurePosixPath) -> PurePosixPath:
    """Return a name under which Ultralytics finds both the photo and its labels.

    It swaps the last `images` in a photo's path for `labels`, and its search skips whatever starts with a dot.
    """
    *folders, file = (f"_{part}" if part.startswith(".") else part for part in name.parts)
    folders = [f"{folder}_" if folder == "images" else folder for folder in folders]
    return PurePosixPath(*folders, fit_name(file, MAX_NAME_BYTES - len("_.jpg")))
