"""Rows of people who are cut out of labelled photos, so that the order and every hidden joint are known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from kinpose.core.geometry import Floats, Grid, inside
from kinpose.core.skeleton import COCO_JOINTS, HIPS, MIRROR, NOSE, SHOULDERS, Flag, both
from kinpose.datasets.coco import CocoPhoto, LabelledPerson
from kinpose.errors import LabelError
from kinpose.io.photo import read_photo
from kinpose.training.compose.writer import Annotation, Composed, keypoint_fields, mask_fields

WIDTH = 640
MIN_TORSO = 45  # In pixels of the source.
TRIES = 20  # To find somebody a place where they cover no face.


@dataclass(frozen=True)
class Cutout:
    """A person on a clear ground, with their keypoints."""

    image: Image.Image  # RGBA
    joints: Floats  # (17, 3), as COCO's.

    @property
    def neck(self) -> Floats:
        """The middle of the shoulders."""
        return np.asarray(self.joints[SHOULDERS, :2].mean(axis=0))

    @property
    def torso(self) -> float:
        """The height from the hips to the neck."""
        return float(self.joints[HIPS, 1].mean() - self.neck[1])

    def reaches(self, depth: float) -> bool:
        """Return whether the person is whole down to this many torsos below the neck."""
        return bool(self.joints[both("ankle"), 2].all() or self.image.height - self.neck[1] > depth * self.torso)

    def mirrored(self) -> "Cutout":
        """Return it flipped, with left and right exchanged."""
        joints = self.joints[MIRROR[: len(COCO_JOINTS)]]
        return Cutout(ImageOps.mirror(self.image), joints * (-1, 1, 1) + (self.image.width - 1, 0, 0))

    def placed(self, neck: Floats, torso: float, size: tuple[int, int]) -> "Cutout":
        """Return it scaled and moved, on a clear sheet of this size."""
        scale = torso / self.torso
        corner = np.rint(neck - scale * self.neck).astype(int)
        sheet = Image.new("RGBA", size)
        sheet.paste(self.image.resize([max(round(scale * side), 1) for side in self.image.size]), corner.tolist())
        return Cutout(sheet, np.c_[(self.joints[:, :2] + 0.5) * scale - 0.5 + corner, self.joints[:, 2]])

    def covers(self, xy: Floats) -> Floats:
        """Return which of (..., 2) points it covers."""
        return Grid.of_pixels(*self.image.size).read(np.asarray(self.image)[..., 3] > 127, xy)


def compose_rows(photos: Sequence[CocoPhoto], grounds: Sequence[Path], count: int, seed: int) -> Iterator[Composed]:
    """Yield groups in one or two rows, whose people also have a `depth`. Raises `LabelError` if nobody serves."""
    if not (cutouts := cutouts_of(photos)) or not grounds:
        raise LabelError("composing needs a background, and an upright person with a mask, a face, shoulders and hips")
    for number in range(1, count + 1):
        rng = np.random.default_rng([seed, number])
        people = _arrange(cutouts, rng)
        photo = ImageOps.fit(read_photo(grounds[int(rng.integers(len(grounds)))]).image, people[0].image.size)
        for person in people[::-1]:
            photo.paste(person.image, mask=person.image)
        yield photo, list(_labels(people))


def cutouts_of(photos: Sequence[CocoPhoto]) -> list[Cutout]:
    """Cut out the masked people who are upright, large and hardly hidden."""
    return [_cut(photo, person) for photo in photos for person in photo.people if _is_usable(person, photo)]


def _is_usable(person: LabelledPerson, photo: CocoPhoto) -> bool:
    joints = person.joints
    if not (person.masked and (joints[[NOSE, *SHOULDERS], 2] == Flag.VISIBLE).all() and joints[HIPS, 2].all()):
        return False
    across, down = joints[HIPS, :2].mean(axis=0) - joints[SHOULDERS, :2].mean(axis=0)
    uncut = person.box[:2].min() > 1 and person.box[2] < photo.size[0] - 2
    return bool(uncut and down > max(MIN_TORSO, 2 * abs(across)) and (joints[:, 2] == Flag.HIDDEN).sum() <= 2)


def _cut(photo: CocoPhoto, person: LabelledPerson) -> Cutout:
    image, mask = photo.open().convert("RGBA"), Image.fromarray(person.mask()).convert("L")
    image.putalpha(mask.filter(ImageFilter.GaussianBlur(0.7)))
    box = mask.getbbox() or (0, 0, 1, 1)
    return Cutout(image.crop(box), person.joints - (*box[:2], 0))


def _arrange(cutouts: list[Cutout], rng: np.random.Generator) -> list[Cutout]:
    """Place people from front to back: in one shuffled row, or in two, of which the back one stands a little higher."""
    in_row, rows = rng.integers(2, 5), rng.integers(1, 3)
    gap = rng.uniform(0.65, 1.15)  # Lengths are in torsos.
    torso, below = WIDTH / (gap * in_row + 2), rng.uniform(1.1, 3)
    size = WIDTH, round((1.5 + below) * torso)
    people: list[Cutout] = []
    for row in range(rows):
        for column in rng.permutation(in_row):
            spot = np.array([1 + gap * (column + 0.25 + row / 2), 1.5 - 0.45 * row])
            for tries_left in reversed(range(TRIES)):
                cutout, neck = cutouts[rng.integers(len(cutouts))], spot + rng.normal(0, 0.12, 2)
                cutout = cutout.mirrored() if rng.random() < 0.5 else cutout
                person = cutout.placed(neck * torso, torso * rng.uniform(0.85, 1.1), size)
                clear = not any(front.covers(person.joints[NOSE, :2]) for front in people)
                if clear and (cutout.reaches(1.5 + below - neck[1]) or not (people or tries_left)):
                    people.append(person)
                    break
    return people


def _labels(people: list[Cutout]) -> Iterator[Annotation]:
    pixels = Grid.of_pixels(*people[0].image.size)
    covered = np.zeros((pixels.rows, pixels.columns), bool)
    for depth, person in enumerate(people):
        xy, whole = person.joints[:, :2].round(), np.asarray(person.image)[..., 3] > 127
        flags = np.minimum(person.joints[:, 2], Flag.VISIBLE - pixels.read(covered, xy)) * inside(xy, pixels.box)
        yield {"depth": depth} | mask_fields(whole & ~covered) | keypoint_fields(xy, flags)
        covered |= whole
