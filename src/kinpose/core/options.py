"""The choices that the API and the command line share. Importing this loads no model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from kinpose.errors import KinposeError

Method: TypeAlias = Literal["independent", "group", "pixels", "joint"]
EvidenceKind: TypeAlias = Literal["network", "hog"]
Preset: TypeAlias = Literal["fast", "balanced", "accurate"]
Device: TypeAlias = Literal["cpu", "cuda", "coreml"]
Skeleton: TypeAlias = Literal[
    "coco-17",
    "coco-18",
    "kinpose-19",
    "halpe-26",
    "wholebody-133",
    "openpose-18",
    "openpose-25",
    "vitpose-25",
    "mpii-16",
    "h36m-17",
]
Format: TypeAlias = Literal[
    "coco",
    "coco-results",
    "cvat",
    "label-studio",
    "yolo",
    "openpose-18",
    "openpose-25",
    "csv",
    "mot",
    "controlnet",
    "comfyui",
    "cutouts",
    "foreground",
    "blur",
    "layers",
    "depth",
]

DEFAULT_METHOD: Method = "joint"
PIXEL_METHODS: tuple[Method, ...] = ("pixels", "joint")  # Those with the CRF.
DEFAULT_PRESET: Preset = "balanced"
MIN_GIVEN_SCORE = 0.3  # Of a person in a user's file. Detectors list hundreds of faint boxes, for the sake of AP.


@dataclass(frozen=True)
class SourceOptions:
    """How a source of evidence runs. See `Estimator` for each."""

    threads: int = 1
    preset: Preset = DEFAULT_PRESET
    device: Device = "cpu"
    joints: str | None = None
    skeleton: Skeleton | None = None  # Of `joints`.
    masks: str | None = None


def check_choice(name: str, value: object, known: Sequence[str], error: type[KinposeError] = KinposeError) -> None:
    """Raise `error`, listing the choices, unless `value` is one of those `known`."""
    if value not in known:
        raise error(f"unknown {name} {value!r}: choose from {', '.join(known)}")


def thread_count(threads: int | None) -> int:
    """Return `threads`, or for None the number of cores that this process may use. Raises `KinposeError` below 1."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if threads < 1:
        raise KinposeError(f"threads must be at least 1, got {threads}")
    return threads
