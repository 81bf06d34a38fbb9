"""CSV files that a spreadsheet reads rightly."""

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, fields
from pathlib import Path, PurePath

from kinpose.formats.base import Add, Item, Options
from kinpose.scene import Joint


@contextmanager
def table(path: Path, *columns: str) -> Iterator[Callable[[Iterable[object]], object]]:
    """Without the byte order mark, Excel takes UTF-8 for the local code page."""
    with path.open("w", buffering=1, encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        (writer := csv.writer(file)).writerow(columns)
        yield writer.writerow


def as_text(name: PurePath) -> str:
    """The same path, but never a formula, a number or a date."""
    return name.as_posix() if name.is_absolute() else f"./{name.as_posix()}"


@contextmanager
def write_csv(folder: Path, _: Options) -> Iterator[Add]:
    def add(item: Item) -> None:
        for person in item.people:
            who = (
                as_text(item.name),
                person.id,
                item.scene.front_to_back.index(person.id) + 1,
                person.score,
                person.edited,
            )
            for name, joint in person.joints.items():
                write_row([*who, name, *astuple(joint)])

    columns = "photo", "person", "place", "person_score", "edited", "joint", *(field.name for field in fields(Joint))
    with table(folder / "joints.csv", *columns) as write_row:
        yield add
