"""Reading a video's frames as upright RGB photos, with their numbers and times. It needs the `video` extra."""

import hashlib
import threading
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from kinpose._utils.files import sha256_of
from kinpose.errors import PhotoError
from kinpose.io.hdr import HDR_TRANSFERS, tone_map
from kinpose.scene import ImageInfo

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import InputContainer

VIDEO_SUFFIXES = {
    ".3gp",
    ".avi",
    ".flv",
    ".m2ts",
    ".m4v",
    ".mkv",
    ".mov",
    ".mp4",
    ".mpeg",
    ".mpg",
    ".mts",
    ".webm",
    ".wmv",
}
NEEDS_EXTRA = "a video needs kinpose's `video` extra: pip install av"
MAX_FRAMES = 999_999
MAX_MEGAPIXELS = 40  # 8K has 33.
USUAL_RATE = 25  # Frames a second, where a file does not say.
MISSING_SECONDS = 0.25  # By which a whole file may end before its stated length.
# FFmpeg also reads playlists, which would make it open other files and addresses.
_CONTAINERS = "asf,avi,flv,matroska,mov,mpeg,mpegts"
# By the signs of a display matrix's first two rows.
_TO_UPRIGHT = {
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
}


class CutShortError(PhotoError):
    """A video that ends early or has a damaged stretch. It is raised after the last frame that could be read."""


@dataclass(frozen=True)
class Frame:
    """One frame, and its record for a result."""

    photo: Image.Image
    image: ImageInfo


def is_video(path: Path) -> bool:
    """Return whether a file is named as a video."""
    return path.suffix.lower() in VIDEO_SUFFIXES


def can_read_videos() -> bool:
    """Return whether the `video` extra is installed."""
    return find_spec("av") is not None


def frame_sha256(video: Path, number: int) -> str:
    """Return the hash that stands for one frame of a file's content. Raises `PhotoError`."""
    with _explained(video):
        return hashlib.sha256(f"{_file_sha256(video, _stamp(video))}:{number}".encode()).hexdigest()


def count_frames(video: Path) -> int | None:
    """Return how many frames a video says that it has, or None. Raises `PhotoError`."""
    with _opened(video) as (container, stream):
        return stream.frames or round((container.duration or 0) / 1e6 * (stream.average_rate or 0)) or None


def read_frames(video: Path, every: int = 1) -> Generator[Frame, None, None]:
    """Yield the first frame and every `every`th after it. Numbers count from 1, and times from 0.

    Raises `PhotoError` for a file that cannot be read, and `CutShortError` at the end of one that is not whole.
    """
    with _opened(video) as (container, stream):
        for index, (time, frame) in enumerate(_timed(container, stream)):
            if index >= MAX_FRAMES:
                raise PhotoError(f"it has more than {MAX_FRAMES:,} frames: cut it into pieces")
            if not index % every:
                photo, sha256 = _upright_rgb(frame, stream), frame_sha256(video, index + 1)
                yield Frame(photo, ImageInfo(video.absolute(), sha256, *photo.size, frame=index + 1, time=time))


def open_frame(video: Path, time: float) -> Image.Image:
    """Return the frame that has this time. Asking for them in order is quickest. Raises `PhotoError`."""
    with _explained(video):
        cursor = _cursor(video, _stamp(video))
    return cursor.at(time)


class _Cursor:
    """An open video that goes on from the last frame asked for, or seeks."""

    AHEAD = 3.0  # In seconds: decoding up to a nearer frame beats seeking.

    def __init__(self, video: Path) -> None:
        self._video, self._lock, self._time = video, threading.Lock(), np.inf
        self._frames: Iterator[tuple[float, VideoFrame, VideoStream]] = iter(())
        self._photo = Image.new("RGB", (1, 1))

    def at(self, time: float) -> Image.Image:
        with self._lock:
            starts: list[float | None] = [None] * (self._time < time < self._time + self.AHEAD) + [time, 0]
            for start in starts if time != self._time else ():  # Some containers seek past the frame.
                self._frames = self._frames if start is None else self._from(start)
                if (found := next((one for one in self._frames if one[0] >= time), None)) and found[0] == time:
                    self._time, self._photo = time, _upright_rgb(*found[1:])
                    break
            if self._time != time:
                self._time = np.inf
                raise PhotoError(f"{self._video} has no frame at {time:g} s")
            return self._photo.copy()

    def _from(self, start: float) -> "Iterator[tuple[float, VideoFrame, VideoStream]]":
        with suppress(CutShortError), _opened(self._video) as (container, stream):
            yield from ((time, frame, stream) for time, frame in _timed(container, stream, start))


@lru_cache(maxsize=2)
def _cursor(video: Path, _: tuple[int, ...]) -> _Cursor:
    return _Cursor(video)


@lru_cache(maxsize=64)
def _file_sha256(video: Path, _: tuple[int, ...]) -> str:
    return sha256_of(video)


def _stamp(video: Path) -> tuple[int, ...]:
    return (about := video.stat()).st_ino, about.st_size, about.st_mtime_ns, about.st_ctime_ns


@contextmanager
def _explained(video: Path) -> Iterator[None]:
    try:
        yield
    except PhotoError as error:
        raise error if str(error).startswith(f"{video}: ") else type(error)(f"{video}: {error}") from None
    except OSError as error:
        raise PhotoError(f"{video}: {error.strerror}") from error


@contextmanager
def _opened(video: Path) -> "Iterator[tuple[InputContainer, VideoStream]]":
    with _explained(video):
        if not can_read_videos():
            raise PhotoError(NEEDS_EXTRA)
        import av

        with video.open("rb") as file:
            try:
                container = av.open(file, "r", options={"format_whitelist": _CONTAINERS}, metadata_errors="ignore")
            except (av.FFmpegError, OSError) as error:
                raise PhotoError("it is not a video, or it was cut off before its index was written") from error
            with container:
                streams = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
                if not streams or not streams[0].codec_context:
                    raise PhotoError("it has no picture that FFmpeg can decode")
                if streams[0].width * streams[0].height > MAX_MEGAPIXELS * 1e6:
                    raise PhotoError(f"its frames have more than {MAX_MEGAPIXELS} megapixels")
                streams[0].thread_count = 1
                yield container, streams[0]


def _timed(
    container: "InputContainer", stream: "VideoStream", start: float = 0
) -> "Iterator[tuple[float, VideoFrame]]":
    """Yield each frame with its time since the first. With a `start`, those after the first are from about there on."""
    import av

    first, time, step = None, -np.inf, 1 / float(stream.average_rate or USUAL_RATE)
    has_times = not (container.format.name == "avi" and stream.codec_context.has_b_frames)  # It would swap them.
    for frame in _decoded(container, stream):
        first = (frame.time or 0) if first is None else first
        if start and has_times:
            with suppress(av.FFmpegError):
                container.seek(int((first + start) / (stream.time_base or 1)), stream=stream)
            later = (frame for frame in _decoded(container, stream) if frame.time is not None)
            yield from ((round(frame.time - first, 6), frame) for frame in later)
            return
        stated = -np.inf if frame.time is None or not has_times else round(frame.time - first, 6)
        time = stated if stated > time else round(max(time + step, 0), 6)
        yield time, frame
    if first is None:
        raise PhotoError("it has no frame that can be decoded")


def _decoded(container: "InputContainer", stream: "VideoStream") -> "Iterator[VideoFrame]":
    """Yield every frame that can be decoded, and then raise `CutShortError` if any could not."""
    import av

    end, damaged, count = 0.0, False, 0
    try:
        for packet in container.demux():  # Of all streams, as the sound may be what gives the file its length.
            if packet.pts is not None and packet.time_base:
                end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is stream:
                try:
                    frames = stream.decode(packet)
                except av.InvalidDataError:
                    frames, damaged = [], True
                damaged, count = damaged or packet.is_corrupt, count + len(frames)
                yield from frames
    except av.FFmpegError:
        damaged = True
        with suppress(av.FFmpegError):
            yield from stream.decode(None)
    stated = (container.duration or 0) / 1e6
    if count and end and end < stated - MISSING_SECONDS:
        raise CutShortError(f"it is cut short, at {end:.1f} s of {stated:.1f} s")
    if count and damaged:
        raise CutShortError("it is damaged or cut short, so some frames are missing")


def _upright_rgb(frame: "VideoFrame", stream: "VideoStream") -> Image.Image:
    width = max(round(frame.width * float(stream.sample_aspect_ratio or 1)), 1)  # Pixels need not be square.
    if frame.color_trc in HDR_TRANSFERS:
        photo = Image.fromarray(tone_map(frame.to_ndarray(width=width, format="rgb48le", threads=1), frame.color_trc))
    else:
        photo = Image.fromarray(frame.to_ndarray(width=width, format="rgb24", threads=1))
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        signs = tuple(np.rint(np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]] / 2**16).clip(-1, 1).astype(int).tolist())
        photo = photo.transpose(_TO_UPRIGHT[signs]) if signs in _TO_UPRIGHT else photo
    return photo
