"""Opening a result's photo, also after its folder was renamed."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from PIL import Image

from kinpose.errors import PhotoError
from kinpose.io.photo import photo_sha256, read_photo
from kinpose.io.video import frame_sha256, open_frame
from kinpose.scene import ImageInfo

MAX_NEIGHBOURS = 200  # Folders that are tried for one photo.


def open_photo(image: ImageInfo) -> Image.Image:
    """Read the photo or the frame that a result is of. Only a file with its hash will do. Raises `PhotoError`."""
    if image.path is None:
        raise PhotoError("the result's photo was never a file")
    if not (path := image.path if os.path.isfile(image.path) else find_photo(image)):  # noqa: PTH113 - it never raises
        raise PhotoError(f"the result's photo is not at {image.path}")
    photo = None if image.frame else read_photo(path)
    if (photo.sha256 if photo else _sha256(path, image)) != image.sha256:
        raise PhotoError(f"{image.path} has changed since its result was made")
    return photo.image if photo else open_frame(path, image.time or 0)


def find_photo(image: ImageInfo) -> Path | None:
    """Return the file with the photo's content, at its recorded path or near it, or None."""
    with suppress(OSError):
        for path in _places(image.path) if image.path else ():
            with suppress(OSError, PhotoError):
                if path.is_file() and _sha256(path, image) == image.sha256:
                    return path
    return None


def _sha256(path: Path, image: ImageInfo) -> str:
    return frame_sha256(path, image.frame) if image.frame else photo_sha256(path)


def _places(photo: Path) -> Iterator[Path]:
    """Yield a path, and what it would be if its first missing folder had been moved up, renamed or moved down."""
    yield photo
    if (above := next(filter(Path.exists, photo.parents), photo.parent)) == photo.parent:
        return
    folder, *below = photo.relative_to(above).parts
    yield above.parent.joinpath(folder, *below)
    with os.scandir(above) as entries:
        neighbours = list(islice((entry.path for entry in entries if entry.is_dir()), MAX_NEIGHBOURS))
    for neighbour in neighbours:
        yield from (Path(neighbour, *below), Path(neighbour, folder, *below))
