"""Hugs: somebody is pasted beside a person in their own photo, so that a hand of one lies on the other."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from kinpose.core.geometry import OUTWARDS, area, bounds, intersection
from kinpose.core.skeleton import COCO_JOINTS, FACE, Flag
from kinpose.errors import LabelError
from kinpose.training.compose.writer import Annotation, Composed, keypoint_fields, mask_fields
from kinpose.training.network.affine import Affine
from kinpose.training.network.packs import Record
from kinpose.training.network.tangles import GuestPool, pasteable, tangled_wrists
from kinpose.training.network.view import View

MARGIN = 0.15  # Round the two, in square roots of the area of their common box.
MAX_SIDE = 640
MIN_FACE_JOINTS = 3
TRIES = 400


def compose_hugs(records: Sequence[Record], count: int, seed: int) -> Iterator[Composed]:
    """Yield close views of pairs with a tangled wrist. Raises `LabelError` if these people make none."""
    guests, hosts = GuestPool(records), [(record, person) for record in records for person in pasteable(record)]
    for number in range(count):
        rng = np.random.default_rng([seed, number])
        views = (_hug(*hosts[rng.integers(len(hosts))], guests, rng) for _ in range(TRIES if hosts else 0))
        if not (view := next(filter(None, views), None)):
            raise LabelError("composing hugs needs people with a mask, a face, shoulders and a visible wrist")
        shown = np.flatnonzero(area(view.boxes))
        yield Image.fromarray(view.pixels), [_annotation(view, person) for person in shown]


def _hug(record: Record, host: int, guests: GuestPool, rng: np.random.Generator) -> View | None:
    if not (guest := guests.draw(record, host, rng)):
        return None
    box = bounds([record.boxes[host], guest.box])
    box = intersection(box + MARGIN * np.sqrt(area(box)) * OUTWARDS, np.array([0, 0, *record.open_photo().size]))
    scale = min(MAX_SIDE / (box[2:] - box[:2]).max(), 1)
    width, height = (scale * (box[2:] - box[:2])).astype(int).tolist()
    view = View.of(record, to_canvas := Affine.between(box[:2], np.zeros(2), scale), (width, height))
    guest.paste(view, host, to_canvas)
    if len(view.boxes) == len(record.boxes):
        return None
    boxes, joints = view.boxes[[host, -1]], view.joints[[host, -1]]
    faces_show = ((joints[:, FACE, 2] == Flag.VISIBLE).sum(axis=1) >= MIN_FACE_JOINTS).all()
    return view if faces_show and any(tangled_wrists(boxes, joints, person).any() for person in (0, 1)) else None


def _annotation(view: View, person: int) -> Annotation:
    joints, box = view.joints[person, : len(COCO_JOINTS)], view.boxes[person]
    extent = mask_fields(view.owners == person + 1) if view.masked[person] else {}
    return {"bbox": [*box[:2], *(box[2:] - box[:2])]} | extent | keypoint_fields(joints[:, :2] - 0.5, joints[:, 2])
