"""Clips of dolls who cross, as frames and as files, with a source of evidence that needs no network."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
from dolls import PIPELINES, Group, doll

from kinpose.scene import ImageInfo, MadeBy
from kinpose.video.tracker import Tracker

RATE = 10


def crossing(number):
    """A small doll walks behind a large one who stands still, and is out of sight for some frames."""
    front = doll(160, 10, 220)
    return Group([front, doll(100 + 6 * number, 55, 60)])


class DollSource:
    """Tells which group a photo shows, even after compression, and describes those of it who show enough."""

    def __init__(self, groups, noise=0):
        self.groups, self.noise, self.calls = groups, noise, 0

    def gather(self, photo, given=None):
        self.calls += 1
        pixels = np.asarray(photo, float)[::4, ::4]
        number = int(np.argmin([np.abs(group.colours[::4, ::4] - pixels).mean() for group in self.groups]))
        group, rng = self.groups[number], np.random.default_rng(self.calls if self.noise else 0)
        seen = [index for index in group.seen if group.flags(index)[0] == 2]
        shaken = Group([xy + rng.normal(0, self.noise, xy.shape) for xy in group.dolls]) if self.noise else group
        candidates = [
            replace(group.candidate(n), grid=shaken.candidate(n).grid, heatmaps=shaken.candidate(n).heatmaps)
            for n in seen
        ]
        return replace(group.evidence(candidates), photo=photo)


class DollTracking:
    """What a run needs of an estimator."""

    def __init__(self, groups, noise=0, **_):
        self.source = DollSource(groups, noise)

    def tracker(self, every=1):
        return Tracker(self.source, PIPELINES["independent"], MadeBy("0", "", "dolls", "", {"every": every}))

    def scenes(self, groups=None):
        tracker = self.tracker()
        return [
            tracker.step(group.photo(), ImageInfo(None, "", *group.size, frame=number + 1, time=number / RATE))
            for number, group in enumerate(groups or self.source.groups)
        ]


def write_video(path, pictures, times=None, codec="libx264", pix_fmt="yuv420p", prepare=None, **options):
    """Write RGB arrays as a camera would. `prepare` may set the stream's tags."""
    import av

    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(
            codec, RATE, pix_fmt=pix_fmt, width=pictures[0].shape[1], height=pictures[0].shape[0]
        )
        stream.bit_rate = 2_000_000
        if times:
            stream.codec_context.time_base = stream.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, "rgb48le" if picture.dtype == np.uint16 else "rgb24")
            frame.pts = round(1000 * times[number]) if times else number
            container.mux(
                stream.encode(
                    frame.reformat(format=pix_fmt, dst_colorspace="BT2020" if picture.dtype == np.uint16 else None)
                )
            )
        container.mux(stream.encode(None))
    return path
