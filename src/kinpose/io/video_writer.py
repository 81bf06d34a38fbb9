"""Writing pictures as an H.264 video in MP4, each at its own time. It needs the `video` extra."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import BinaryIO, TypeAlias

import numpy as np
from PIL import Image, ImageOps

from kinpose.errors import KinposeError
from kinpose.io.video import NEEDS_EXTRA, USUAL_RATE, can_read_videos

TICKS = 90_000  # In a second. The usual frame rates all divide it.
_X264 = {"crf": "17", "preset": "veryfast", "threads": "1", "bf": "0"}
_BT709 = 1

AddFrame: TypeAlias = Callable[[Image.Image, float], None]


@contextmanager
def video_writer(file: BinaryIO) -> Iterator[AddFrame]:
    """Yield a function that takes a picture and its time. Raises `KinposeError` unless the times rise.

    The first picture sets the size. An odd side gets one more row or column, as players need.
    """
    if not can_read_videos():
        raise KinposeError(NEEDS_EXTRA)
    import av

    with av.open(file, "w", "mp4") as container:
        stream = container.add_stream("libx264", options=_X264, time_base=Fraction(1, TICKS), pix_fmt="yuv420p")
        codec, durations = stream.codec_context, dict[int, int]()
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        waiting, size, gap = None, (0, 0), TICKS // USUAL_RATE

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = durations.pop(packet.pts or 0)
                container.mux(packet)

        def add(picture: Image.Image, time: float) -> None:
            nonlocal waiting, size, gap
            if waiting is None:
                size, stream.width, stream.height = picture.size, *(side + side % 2 for side in picture.size)
            picture = ImageOps.pad(picture.convert("RGB"), size).crop((0, 0, stream.width, stream.height))
            frame = av.VideoFrame.from_ndarray(np.asarray(picture)).reformat(
                format="yuv420p", dst_colorspace="ITU709", threads=1
            )
            frame.pts, frame.time_base = round(time * TICKS), stream.time_base
            if waiting is not None:  # A frame's duration is known only when the next one comes.
                if frame.pts <= waiting.pts:
                    raise KinposeError("the frames of a clip must come in the order of their times")
                gap = durations[waiting.pts] = frame.pts - waiting.pts
                if not codec.is_open:
                    codec.framerate = Fraction(TICKS, gap).limit_denominator(1001)
                encode(waiting)
            waiting = frame

        yield add
        if waiting is not None:
            durations[waiting.pts or 0] = gap
            encode(waiting)
            encode(None)
