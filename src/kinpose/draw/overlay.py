"""The overlay: a colour for each person, their parts shaded, their skeleton, and their place from the front."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from kinpose.core.geometry import Floats
from kinpose.core.skeleton import Part
from kinpose.draw.colours import PAPER, part_shades, person_colour
from kinpose.draw.skeleton import draw_number, draw_skeleton
from kinpose.scene import Person, Scene

TINT, FACE_TINT = 0.5, 0.28  # Faces stay recognisable.
BACKGROUND_DIMMING = 0.25
STRIP_PIXELS = 1 << 20  # Shading goes strip by strip, to keep memory low.


def colour_ranks(scene: Scene) -> dict[int, int]:
    """Return each id's rank for `person_colour`. Ranks go from left to right, so that neighbours differ most.

    They are those of the uncorrected scene, and then of whoever was added, so that no correction changes a colour. In a
    video they follow the ids, which last.
    """
    if scene.image.frame:
        return {id: id - 1 for id in scene.front_to_back}
    original = scene if scene.uncorrected is None else scene.uncorrected
    ranks = {person.id: rank for rank, person in enumerate(sorted(original, key=lambda person: sum(person.box[::2])))}
    first_added = max(ranks, default=0) + 1
    return {id: len(ranks) + id - first_added for id in scene.front_to_back} | ranks


def draw_overlay(scene: Scene, photo: Image.Image | None) -> Image.Image:
    """Draw a scene over a copy of its photo, or on a plain ground if that is None."""
    picture = Image.new("RGB", (scene.image.width, scene.image.height), PAPER)
    if photo is not None:
        picture.paste(photo)
    ranks = colour_ranks(scene)
    if len(scene):
        _shade(picture, scene, _tints(ranks, over_photo=photo is not None))
    for person in reversed(scene.people):
        draw_skeleton(picture, person, ranks[person.id])
    for place, person in reversed(list(enumerate(scene, 1))):
        draw_number(
            picture, person, ranks[person.id], person.id if scene.image.frame else place, _top_of(person, scene)
        )
    return picture


def _top_of(person: Person, scene: Scene) -> Floats:
    """Return the top of the person's head, or of whatever else is seen of them."""
    x0, y0, x1, y1 = person.box
    pixels = scene.person_image[y0:y1, x0:x1] == person.id
    head = pixels & (scene.part_image[y0:y1, x0:x1] == Part.HEAD)
    marks = head if head.any() else pixels
    return np.array([np.average(np.arange(x0, x1), weights=marks.sum(axis=0)), y0 + marks.any(axis=1).argmax()])


def _tints(ranks: dict[int, int], over_photo: bool) -> NDArray[np.uint8]:
    """Return RGBA for each person id and part. The background's place in a person's row holds their outline."""
    tints = np.zeros((max(ranks) + 1, len(Part), 4))
    tints[0, :, 3] = 255 * BACKGROUND_DIMMING * over_photo
    for id, rank in ranks.items():
        tints[id, :, :3], tints[id, :, 3] = part_shades(rank), 255 * (TINT if over_photo else 0.8)
        if over_photo:
            tints[id, Part.HEAD, 3] = 255 * FACE_TINT
        tints[id, Part.BACKGROUND] = (*person_colour(rank, 0.7 if over_photo else 0.3), 235)
    return tints.astype(np.uint8)


def _shade(picture: Image.Image, scene: Scene, tints: NDArray[np.uint8]) -> None:
    rows, line = max(STRIP_PIXELS // picture.width, 1), max(round(max(picture.size) / 800), 1)
    packed = tints.view(np.uint32)[..., 0]
    for top in range(0, picture.height, rows):
        above = min(top, line)
        owners = scene.person_image[top - above : top + rows + line]
        parts = scene.part_image[top : top + rows] * ~_outline(owners, line)[above : above + rows]
        layer = Image.fromarray(packed[owners[above : above + rows], parts][..., None].view(np.uint8))
        picture.paste(layer, (0, top), layer)


def _outline(owners: NDArray[np.uint16], width: int) -> NDArray[np.bool_]:
    edge = np.zeros(owners.shape, bool)
    for labels, marks in ((owners, edge), (owners.T, edge.T)):
        differs = labels[width:] != labels[:-width]
        marks[width:] |= differs
        marks[:-width] |= differs
    return edge
