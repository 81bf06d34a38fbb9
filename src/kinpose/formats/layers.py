"""For photo editors: cut-outs, one OpenRaster file of layers, and a depth image."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from zipfile import ZipFile

from PIL import Image

from kinpose.draw.controlnet import Canvas
from kinpose.draw.cutouts import cut_out, depth_image
from kinpose.formats.base import Add, Item, Options, file_in
from kinpose.formats.native import image_bytes


@contextmanager
def write_cutouts(folder: Path, options: Options) -> Iterator[Add]:
    def add(item: Item) -> None:
        for name, layer, _ in _layers(item, item.scene.open_photo(), options):
            layer.save(file_in(folder, f"{item.name}.{name}.png"), compress_level=3)

    yield add


@contextmanager
def write_layers(folder: Path, options: Options) -> Iterator[Add]:
    def add(item: Item) -> None:
        photo = Image.frombytes("RGB", (own := item.scene.open_photo()).size, own.tobytes())  # With no metadata.
        with ZipFile(file_in(folder, f"{item.name}.ora"), "w") as archive:
            archive.writestr("mimetype", "image/openraster")
            stack = ""
            for name, layer, (x, y) in chain(_layers(item, photo, options), [("photo", photo, (0, 0))]):
                archive.writestr(f"data/{name}.png", content := image_bytes(layer, "PNG", compress_level=1))
                stack += f'<layer name="{name}" src="data/{name}.png" x="{x}" y="{y}"/>'
            sizes = f'w="{photo.width}" h="{photo.height}"'
            archive.writestr("stack.xml", f'<image version="0.0.5" {sizes}><stack>{stack}</stack></image>')
            archive.writestr("mergedimage.png", content)  # The photo came last, and the layers add nothing to it.
            photo.thumbnail((256, 256))
            archive.writestr("Thumbnails/thumbnail.png", image_bytes(photo, "PNG"))

    yield add


@contextmanager
def write_depth(folder: Path, options: Options) -> Iterator[Add]:
    def add(item: Item) -> None:
        depth, canvas = (
            depth_image(item.scene, item.people, options.parts),
            Canvas.fitting(item.scene.image, options.size),
        )
        x, y = -canvas.corner / canvas.zoom
        fitted = depth.transform(canvas.size, Image.Transform.AFFINE, (1 / canvas.zoom, 0, x, 0, 1 / canvas.zoom, y))
        fitted.save(file_in(folder, f"{item.name}.png"))

    yield add


def _layers(item: Item, photo: Image.Image, options: Options) -> Iterator[tuple[str, Image.Image, tuple[int, int]]]:
    """From front to back. The names sort that way too."""
    digits = len(str(len(item.scene)))
    for person in item.people:
        if layer := cut_out(item.scene, photo, person, options.parts):
            yield f"{item.scene.front_to_back.index(person.id) + 1:0{digits}}-person-{person.id}", *layer
