"""Options and console output that the commands share."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, get_args

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from threadpoolctl import threadpool_limits

from kinpose.core.options import Device, EvidenceKind, Preset, Skeleton, thread_count
from kinpose.errors import KinposeError

ModelOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A model from `kinpose train`, in place of the shipped one."),
]
EvidenceOption = Annotated[EvidenceKind, typer.Option(help="What reads the photo. `hog` is the papers' own kind.")]
PresetOption = Annotated[Preset, typer.Option(help="The network's speed against its accuracy.")]
JointsOption = Annotated[
    str | None,
    typer.Option(metavar="MODEL", help="RTMPose or ViTPose for the joints: an ONNX file, or hf:OWNER/REPOSITORY."),
]
SkeletonOption = Annotated[
    Skeleton | None,
    typer.Option(
        metavar="NAME",
        show_default="told from the keypoints",
        help=f"The order of the keypoints of --poses, or else of --joints: {', '.join(get_args(Skeleton))}.",
    ),
]
MasksOption = Annotated[
    str | None,
    typer.Option(metavar="sam2[:MODEL]", help="Also take outlines from SAM 2.1: finer, and much slower."),
]
DeviceOption = Annotated[Device, typer.Option(help="Where the networks run.")]
ThreadsOption = Annotated[int | None, typer.Option(min=1, show_default="all cores", help="The most cores to use.")]

_EXTRAS = {
    "eval": ("matplotlib", "pycocotools"),
    "ray": ("ray",),
    "web": ("fastapi", "fastapi_offline", "uvicorn"),
    "sam": ("torch", "transformers"),
    "train": ("huggingface_hub", "onnx", "pycocotools", "safetensors", "torch"),
}

# File names pass through these, so nothing in a message is markup.
_messages = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
output = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(text: str) -> str:
    """Escape control characters, and whatever the terminal cannot encode."""
    text = "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
    return text.encode(output.encoding, "backslashreplace").decode(output.encoding)


def say(text: str) -> None:
    """Print a line to standard output."""
    output.print(printable(text))


def announce_compiling() -> None:
    """Print a note if a kernel has to be compiled."""
    from kinpose._utils.kernels import on_first_compile

    on_first_compile(lambda: _messages.print("Compiling the inner loops. Only the first run does this."))


def print_error(text: str) -> None:
    """Print an error to standard error."""
    _messages.print(f"error: {printable(text)}", style="red")


def counted(count: int, one: str, many: str) -> str:
    """Format a count with its singular or plural noun."""
    return f"{count:,} {one if count == 1 else many}"


def progress_bar() -> Progress:
    """Return a progress display, which shows only on a terminal."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    return Progress(*columns, console=_messages, transient=True, disable=not _messages.is_terminal)


def limit_threads(threads: int | None) -> int:
    """Hold the numerical libraries loaded so far to the user's setting, and return it as a number."""
    threadpool_limits(count := thread_count(threads))
    return count


def require_extra(extra: str) -> None:
    """Raise `KinposeError`, naming what to install, unless an extra's packages are there."""
    if missing := [module for module in _EXTRAS[extra] if find_spec(module) is None]:
        raise KinposeError(f"this command needs kinpose's `{extra}` extra: pip install {' '.join(missing)}")
