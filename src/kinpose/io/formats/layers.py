"""OpenRaster, for photo editors: a layer for each person, over the photo."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from zipfile import ZipFile

from PIL import Image

from kinpose.io.formats.base import AddItem, ExportItem, ExportOptions, output_path
from kinpose.io.formats.cutouts import person_layers
from kinpose.io.results import encode_image


@contextmanager
def write(folder: Path, options: ExportOptions) -> Iterator[AddItem]:
    """Write `NAME.ora` for each photo."""

    def add(item: ExportItem) -> None:
        photo = Image.frombytes("RGB", item.photo.size, item.photo.tobytes())  # With no metadata.
        with ZipFile(output_path(folder, f"{item.name}.ora"), "w") as archive:
            archive.writestr("mimetype", "image/openraster")
            stack = ""
            for name, layer, (x, y) in chain(person_layers(item, photo, options), [("photo", photo, (0, 0))]):
                archive.writestr(f"data/{name}.png", content := encode_image(layer, "PNG", compress_level=1))
                stack += f'<layer name="{name}" src="data/{name}.png" x="{x}" y="{y}"/>'
            sizes = f'w="{photo.width}" h="{photo.height}"'
            archive.writestr("stack.xml", f'<image version="0.0.5" {sizes}><stack>{stack}</stack></image>')
            archive.writestr("mergedimage.png", content)  # The photo came last, and the layers add nothing to it.
            photo.thumbnail((256, 256))
            archive.writestr("Thumbnails/thumbnail.png", encode_image(photo, "PNG"))

    yield add
