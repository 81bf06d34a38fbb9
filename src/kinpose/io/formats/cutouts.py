"""A PNG with alpha for each person."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from kinpose.draw.cutouts import cut_out
from kinpose.io.formats.base import AddItem, ExportItem, ExportOptions, output_path


@contextmanager
def write(folder: Path, options: ExportOptions) -> Iterator[AddItem]:
    """Write `NAME.PLACE-person-ID.png` for each person."""

    def add(item: ExportItem) -> None:
        for name, layer, _ in person_layers(item, item.photo, options):
            layer.save(output_path(folder, f"{item.name}.{name}.png"), compress_level=3)

    yield add


def person_layers(
    item: ExportItem, photo: Image.Image, options: ExportOptions
) -> Iterator[tuple[str, Image.Image, tuple[int, int]]]:
    """Yield each person's name, RGBA crop and corner, from front to back. The names sort that way too."""
    digits = len(str(len(item.scene)))
    for person in item.people:
        if layer := cut_out(item.scene, photo, person, options.parts):
            yield f"{item.scene.place(person):0{digits}}-person-{person.id}", *layer
