"""Saving a format's pictures: a PNG for each photo, and one video for each clip."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath

from PIL import Image

from kinpose.errors import KinposeError
from kinpose.io.formats.base import ExportItem, UniqueStems, output_path
from kinpose.io.video_writer import AddFrame, video_writer


@contextmanager
def picture_writer(folder: Path) -> Iterator[Callable[[ExportItem, Image.Image], None]]:
    """Yield a function that writes an item's picture as `NAME.png`, or as the next frame of `STEM.mp4`."""
    stems, clips = UniqueStems(), dict[PurePosixPath, AddFrame]()

    def save(item: ExportItem, picture: Image.Image) -> None:
        if not item.clip:
            picture.save(output_path(folder, f"{item.name}.png"), compress_level=1)
            return
        if item.clip not in clips:
            video.close()
            file = video.enter_context(output_path(folder, f"{stems.of(item.clip)}.mp4").open("wb"))
            clips[item.clip] = video.enter_context(video_writer(file))
        elif item.clip != next(reversed(clips)):
            raise KinposeError("the frames of each clip must come together")
        clips[item.clip](picture, item.scene.image.time or 0)

    with ExitStack() as video:
        yield save
