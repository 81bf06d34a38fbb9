"""Telling a cut between two frames from motion."""

import numpy as np
from PIL import Image

from kinpose.core.geometry import Floats

THUMBNAIL = (24, 16)
MIN_CHANGE = 14.0  # The mean change of a channel.
MAX_CORRELATION = 0.5  # Between the two pictures, at their best shift.
MAX_SHIFT = 2  # In cells of the thumbnail: a quick pan.


def is_cut(before: Image.Image, after: Image.Image) -> bool:
    """Return whether the second frame starts another shot. A flash or a fade changes only the levels."""
    if before.size != after.size:
        return True
    old, new = (np.asarray(frame.resize(THUMBNAIL, Image.Resampling.BOX), float) for frame in (before, after))
    if np.abs(old - new).mean() < MIN_CHANGE:
        return False
    inner = new[MAX_SHIFT:-MAX_SHIFT, MAX_SHIFT:-MAX_SHIFT]
    shifted = np.lib.stride_tricks.sliding_window_view(old, inner.shape).reshape(-1, *inner.shape)
    return max(float((_unit(one) * _unit(inner)).sum()) for one in shifted) < MAX_CORRELATION


def _unit(picture: Floats) -> Floats:
    centred = picture - picture.mean(axis=(0, 1))
    return np.asarray(centred / max(float(np.linalg.norm(centred)), 1e-9))
