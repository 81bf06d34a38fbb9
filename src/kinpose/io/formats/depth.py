"""A grey image of the depth order."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from kinpose.draw.controlnet import Canvas
from kinpose.draw.cutouts import depth_image
from kinpose.io.formats.base import AddItem, ExportItem, ExportOptions
from kinpose.io.formats.pictures import picture_writer


@contextmanager
def write(folder: Path, options: ExportOptions) -> Iterator[AddItem]:
    """Write `NAME.png` for each photo, and `STEM.mp4` for each clip."""

    def add(item: ExportItem) -> None:
        depth = depth_image(item.scene, item.people, options.parts)
        canvas = Canvas.fitting(depth.size, options.size)
        x, y = -canvas.corner / canvas.zoom
        fitted = depth.transform(canvas.size, Image.Transform.AFFINE, (1 / canvas.zoom, 0, x, 0, 1 / canvas.zoom, y))
        save(item, fitted)

    with picture_writer(folder) as save:
        yield add
