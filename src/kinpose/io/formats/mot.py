"""MOTChallenge's tracks."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from kinpose.io.formats.base import AddItem, ExportItem, ExportOptions, UniqueStems, output_path


@contextmanager
def write(folder: Path, _: ExportOptions) -> Iterator[AddItem]:
    """Write `STEM.txt` for each clip, with the box of what is seen of each person. A photo is a clip of one frame."""
    stems, paths = UniqueStems(), dict[PurePosixPath, Path]()

    def add(item: ExportItem) -> None:
        if (name := item.clip or item.name) not in paths:
            paths[name] = output_path(folder, f"{stems.of(name)}.txt")
        with paths[name].open("a", encoding="ascii", newline="") as file:
            for person in sorted(item.people, key=lambda person: person.id):
                x0, y0, x1, y1 = person.box
                file.write(
                    f"{item.scene.image.frame or 1},{person.id},{x0},{y0},{x1 - x0},{y1 - y0},{person.score},-1,-1,-1\n"
                )

    yield add
