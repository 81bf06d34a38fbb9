"""The photo with everybody blurred but the chosen."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kinpose.draw.blur import blur_people
from kinpose.io.formats.base import AddItem, ExportItem, ExportOptions
from kinpose.io.formats.pictures import picture_writer


@contextmanager
def write(folder: Path, options: ExportOptions) -> Iterator[AddItem]:
    """Write `NAME.png` or `STEM.mp4`. Where the options choose nobody in particular, everybody is blurred."""

    def add(item: ExportItem) -> None:
        picture = blur_people(item.scene, item.photo, item.people if options.chooses else [])
        save(item, picture)

    with picture_writer(folder) as save:
        yield add
