"""The chosen people together, on a clear ground."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from kinpose.io.formats.base import AddItem, ExportItem, ExportOptions, output_path


@contextmanager
def write(folder: Path, options: ExportOptions) -> Iterator[AddItem]:
    """Write `NAME.png` for each photo, at its size."""

    def add(item: ExportItem) -> None:
        picture = replace(item.scene, photo=item.photo).cutout(item.people, list(options.parts))
        picture.save(output_path(folder, f"{item.name}.png"), compress_level=3)

    yield add
