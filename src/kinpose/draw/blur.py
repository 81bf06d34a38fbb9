"""Blurring people beyond recognition."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops
from scipy import ndimage
from scipy.spatial.distance import pdist

from kinpose.core.geometry import OUTWARDS, Floats, Grid, area, bounds
from kinpose.core.skeleton import FACE, HEAD_TOP, JOINTS, NECK
from kinpose.errors import KinposeError
from kinpose.scene import Person, Scene

CELLS_PER_HEAD = 3  # Only each cell's mean colour survives, so no filter can bring a face back.
MARGIN = 0.25  # Round a person's mask, in heads. Masks miss hair and ears.
MIN_HEAD = 0.15  # In square roots of the box's area, for somebody whose head is not in view.
_STEPS_PER_CELL = 4  # Of the grid on which the blur's outline is drawn.


def blur_people(scene: Scene, photo: Image.Image, kept: Sequence[Person]) -> Image.Image:
    """Return a copy of the photo, without its metadata, in which everybody but those `kept` is blurred.

    So is anybody whom a correction removed. Raises `KinposeError` for a scene that may have lost people otherwise.
    """
    if scene.edited and scene.uncorrected is None:
        raise KinposeError("people who were filtered out would stay sharp: give the whole scene, and choose with `ids`")
    picture, ids = Image.frombytes("RGB", photo.size, photo.tobytes()), [person.id for person in kept]
    others = [(person, scene) for person in scene if person.id not in ids]
    if scene.uncorrected is not None:
        others += [(person, scene.uncorrected) for person in scene.uncorrected if person.id not in scene.ids]
    blurrable = ~np.isin(scene.person_image, ids)
    for person, own in sorted(others, key=lambda pair: _head_size(pair[0])):
        _blur(picture, own, person, blurrable)
    return picture


def _head_points(person: Person) -> Floats:
    joints = (person.joints[JOINTS[index]] for index in (*FACE, HEAD_TOP, NECK))
    return np.reshape([(joint.x, joint.y) for joint in joints if joint.state != "outside"], (-1, 2))


def _head_size(person: Person) -> float:
    return float(max(pdist(_head_points(person)).max(initial=4), MIN_HEAD * np.sqrt(area(np.array(person.box)))))


def _blur(picture: Image.Image, scene: Scene, person: Person, blurrable: NDArray[np.bool_]) -> None:
    """Blur a person's pixels with a margin, and their head wherever their joints put it."""
    head, points, pixels = _head_size(person), _head_points(person), Grid.of_pixels(*picture.size)
    if not (found := pixels.within(bounds([np.array(person.box), points]) + 3 * MARGIN * head * OUTWARDS)):
        return
    (rows, columns), region = found
    box, owners = (columns.start, rows.start, columns.stop, rows.stop), scene.person_image[rows, columns]
    cells = np.ceil(np.divide(region.size, head / CELLS_PER_HEAD)).astype(int)
    free = Image.fromarray(blurrable[rows, columns]).convert("L")

    # Alpha keeps the colours of those who stay sharp out of the means.
    (layer := picture.crop(box)).putalpha(free)
    means = layer.resize(cells.tolist(), Image.Resampling.BOX).resize(region.size, Image.Resampling.BICUBIC)

    steps = region.divided(*np.minimum(_STEPS_PER_CELL * cells, region.size).tolist())
    covered = np.asarray(region.resize(Image.fromarray((owners == person.id).astype(np.float32)), steps)) > 0
    if len(points):
        covered |= np.linalg.norm(steps.centres() - points.mean(axis=0), axis=2) < head / 2
    distance = ndimage.distance_transform_edt(~covered, steps.step[::-1])
    fade = Image.fromarray((255 * (2 - distance / (MARGIN * head)).clip(0, 1)).astype(np.uint8))
    strength = ImageChops.darker(fade.resize(region.size, Image.Resampling.BILINEAR), free)
    picture.paste(means.convert("RGB"), box, strength)
