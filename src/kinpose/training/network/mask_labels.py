"""Model-labelled masks: SAM 2.1 segments the people of a pack who have none, and their joints check the result."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

from kinpose.core.geometry import Floats, area, box_iou, inside
from kinpose.core.skeleton import FACE, LIMBS, NOSE, Flag
from kinpose.evidence.sam import DEFAULT_SAM, Sam
from kinpose.training.network.packs import UNKNOWN, Record, encode_plane
from kinpose.training.network.view import mask_bounds

INPUT_SIDE = 512  # Half of SAM's own: it is six times as fast, and agrees with COCO's masks as well.
MIN_BOX_AREA = 300
MIN_BOX_IOU = 0.7
MIN_JOINTS_ON_MASK = 0.7
SPECK_SHARE = 0.002  # Of the box: smaller holes and specks in a mask are noise.
BONE_WIDTH = 0.14  # As a share of the bone's length.


class MaskLabeller:
    """Gives masks to the unmasked people of `coco` records."""

    def __init__(self, name: str = DEFAULT_SAM) -> None:
        self._sam = Sam(name, INPUT_SIDE)

    def __call__(self, record: Record) -> Record:
        """Return the record with a mask for each person whose predicted mask fits their box and joints."""
        people = np.flatnonzero(~record.masked & (area(record.boxes) >= MIN_BOX_AREA))
        if record.kind != "coco" or not len(people):
            return record
        return merge_masks(record, people, self._predict(record, people))

    def _predict(self, record: Record, people: NDArray[np.intp]) -> Floats:
        """Run SAM, and return (people, height, width) mask logits."""
        photo = record.open_photo().convert("RGB")
        logits = self._sam.segment(photo, record.boxes[people], [_point_prompts(record, person) for person in people])
        return np.array([Image.fromarray(own).resize(photo.size, Image.Resampling.BILINEAR) for own in logits])


def merge_masks(record: Record, people: NDArray[np.intp], logits: Floats) -> Record:
    """Write predicted masks into a record's plane, where it is unknown.

    A pixel goes to the highest logit. A mask that misses its box or its visible joints is rejected, and its box
    stays unknown. Visible limbs overrule the masks, because SAM leaves holes where limbs tangle.
    """
    plane, masked = np.array(record.open_plane()), record.masked.copy()
    unknown = plane == UNKNOWN
    for person, scores in zip(people, logits, strict=True):
        scores[~_box_mask(record.boxes[person], plane.shape)] = -np.inf
        speck = int(SPECK_SHARE * area(record.boxes[person]))
        mask = _without_specks(~_without_specks(scores <= 0, speck), speck)
        scores[:] = np.where(mask, scores.clip(1e-3), -1)
        masked[person] = _fits(mask, record.boxes[person], record.joints[person])
    accepted = people[masked[people]]
    if not len(accepted):
        return record

    logits = logits[masked[people]]
    owners = np.where(logits.max(axis=0) > 0, accepted[logits.argmax(axis=0)] + 1, 0).astype(np.uint8)
    for person in np.flatnonzero(~masked):
        owners[_box_mask(record.boxes[person], plane.shape) & (owners == 0)] = UNKNOWN
    # Unknown pixels beyond every box are crowds.
    in_a_box = np.any([_box_mask(box, plane.shape) for box in record.boxes], axis=0)
    plane = np.where(unknown & in_a_box, _draw_limbs(owners, record.joints, masked), plane)
    return replace(record, plane=encode_plane(plane), masked=masked, polygons=bool(record.masked.any()))


def _point_prompts(record: Record, person: int) -> Floats:
    """Return the visible joints in a person's box, as rows of x, y and 1 for their own or 0 for another's."""
    visible = record.joints[..., 2] == Flag.VISIBLE
    visible[:, [joint for joint in FACE if joint != NOSE]] = False
    owners, joints = np.nonzero(visible & inside(record.joints[..., :2], record.boxes[person]))
    return np.column_stack([record.joints[owners, joints, :2], owners == person])


def _without_specks(mask: NDArray[np.bool_], max_pixels: int) -> NDArray[np.bool_]:
    blobs, _ = ndimage.label(mask)
    return np.asarray(mask & (np.bincount(blobs.ravel()) > max_pixels)[blobs])


def _fits(mask: NDArray[np.bool_], box: Floats, joints: Floats) -> bool:
    if not mask.any() or box_iou(mask_bounds(mask), box) < MIN_BOX_IOU:
        return False
    xs, ys = joints[joints[:, 2] == Flag.VISIBLE, :2].round().astype(int).clip(0, np.subtract(mask.shape[::-1], 1)).T
    return bool(mask[ys, xs].sum() >= MIN_JOINTS_ON_MASK * len(xs))


def _box_mask(box: Floats, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    x0, y0, x1, y1 = box.round().astype(int).clip(0)
    mask = np.zeros(shape, bool)
    mask[y0 : y1 + 1, x0 : x1 + 1] = True
    return mask


def _draw_limbs(owners: NDArray[np.uint8], joints: Floats, masked: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Draw the far half of each visible limb in its owner's number. The near half often passes behind somebody."""
    image = Image.fromarray(owners)
    pen = ImageDraw.Draw(image)
    for near, far in reversed(LIMBS.values()):
        for person in np.flatnonzero((joints[:, [near, far], 2] == Flag.VISIBLE).all(axis=1)):
            start, end = joints[person, [near, far], :2]
            width = max(round(BONE_WIDTH * float(np.linalg.norm(end - start))), 1)
            pen.line([*(start + end) / 2, *end], int(person) + 1 if masked[person] else UNKNOWN, width)
    return np.array(image)
