"""People as layers: cut out with soft edges, or shaded by depth."""

from collections.abc import Collection, Sequence

import numpy as np
from PIL import Image
from scipy.ndimage import uniform_filter

from kinpose.core.geometry import OUTWARDS, Floats, bounds
from kinpose.core.skeleton import Part
from kinpose.draw.matting import HAIR_BAND, Mask, count_around, matte
from kinpose.scene import Person, Scene

MARGIN = 6  # In pixels, round the masks, for their fringe.
BACK_GREY = 80


def cut_out(
    scene: Scene, photo: Image.Image, person: Person | Sequence[Person], parts: Collection[Part]
) -> tuple[Image.Image, tuple[int, int]] | None:
    """Return an RGBA crop of one person or several and its corner in the photo, or None if they show none of `parts`.

    With no `parts`, it holds them whole. Several are cut out as one, so that no seam runs between them.
    """
    people = [person] if isinstance(person, Person) else person
    heads = [np.count_nonzero(_head(scene, each)) for each in people]
    head_size = float(np.sqrt(max(heads)))
    box = bounds([np.array(each.box) for each in people]) + (MARGIN + 3 * HAIR_BAND * head_size) * OUTWARDS
    x0, y0, x1, y1 = box.round().clip(0, photo.size * 2).astype(int).tolist()
    owners, own_parts = scene.person_image[y0:y1, x0:x1], scene.part_image[y0:y1, x0:x1]
    mask = np.isin(owners, [each.id for each in people])
    if parts:
        mask &= np.isin(own_parts, list(parts))
    if not mask.any():
        return None
    somebody = owners > 0
    alpha, colours = matte(photo.crop((x0, y0, x1, y1)), somebody, mask & (own_parts == Part.HEAD), head_size)
    pixels = np.dstack([colours, np.rint(255 * alpha * _share(mask, somebody, head_size)).astype(np.uint8)])
    pixels *= pixels[..., 3:] > 0  # Or whoever was cut away would still be in the file.
    layer = Image.fromarray(pixels)
    left, top, *_ = seen = layer.getbbox() or (0, 0, 1, 1)
    return layer.crop(seen), (x0 + left, y0 + top)


def _head(scene: Scene, person: Person) -> Mask:
    x0, y0, x1, y1 = person.box
    return np.asarray((scene.person_image[y0:y1, x0:x1] == person.id) & (scene.part_image[y0:y1, x0:x1] == Part.HEAD))


def _share(mask: Mask, somebody: Mask, head_size: float) -> Floats:
    """Return how much of the people at each pixel is this mask's. The shares of people who touch add up to one."""
    if not (somebody & ~mask).any():
        return np.ones((), np.float32)
    # A fringe beyond all masks goes to whoever has most of the pixels round it.
    reach = 2 * round(MARGIN + HAIR_BAND * head_size) + 1
    own, everybody = count_around(mask), count_around(somebody)
    nearer = uniform_filter(mask.astype(np.int8) - (somebody & ~mask), reach, np.float32) > 1e-4
    return np.asarray(np.divide(own, everybody, out=nearer.astype(np.float32), where=everybody > 0, dtype=np.float32))


def depth_image(scene: Scene, people: Sequence[Person], parts: Collection[Part]) -> Image.Image:
    """Draw the depth order in greys: white is the front and black the background. It gives no distance."""
    greys = np.zeros(max(scene.front_to_back, default=0) + 1, np.uint8)
    greys[[person.id for person in people]] = np.linspace(255, BACK_GREY, len(people)).round()
    depth = greys[scene.person_image]
    return Image.fromarray(depth * np.isin(scene.part_image, list(parts)) if parts else depth)
