"""OpenPose skeletons as images, for ControlNet."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kinpose.draw.controlnet import draw_figures
from kinpose.io.formats.base import AddItem, ExportItem, ExportOptions, output_path
from kinpose.io.formats.openpose import figure_sheets
from kinpose.io.formats.pictures import picture_writer


@contextmanager
def write(folder: Path, options: ExportOptions) -> Iterator[AddItem]:
    """Write `NAME.png` for each photo and `STEM.mp4` for each clip, or a PNG for each person."""

    def add(item: ExportItem) -> None:
        for name, canvas, figures in figure_sheets(item, options):
            picture = draw_figures(figures, canvas.size, options.thick)
            picture.save(output_path(folder, f"{name}.png")) if options.each else save(item, picture)

    with picture_writer(folder) as save:
        yield add
