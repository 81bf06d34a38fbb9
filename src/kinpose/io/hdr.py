"""Tone mapping HDR video (ITU-R BT.2100) to the 8-bit colours that the networks know."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinpose.core.geometry import Floats

PQ, HLG = HDR_TRANSFERS = 16, 18  # FFmpeg's numbers for the two transfer functions.
WHITE_NITS = 203  # Of paper, by ITU-R BT.2408.
HLG_NITS, HLG_GAMMA = 1000, 1.2
KNEE = 0.7  # Of white. Brighter light is compressed into what is left.
DISPLAY_GAMMA = 2.2
_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32)


def tone_map(codes: NDArray[Any], transfer: int) -> NDArray[np.uint8]:
    """Convert (height, width, 3) 16-bit RGB of BT.2020 with one of `HDR_TRANSFERS`."""
    light = _linear(transfer)[codes >> 4]
    if transfer == HLG:  # Its signal is the scene's light, to which a display adds contrast.
        light *= HLG_NITS / WHITE_NITS * (light @ _LUMINANCE)[..., None] ** (HLG_GAMMA - 1)
    light = (light @ _TO_BT709.T).clip(0)
    over = (light - KNEE).clip(0)
    light += over / (1 + over / (1 - KNEE)) - over
    return np.asarray((255 * light ** (1 / DISPLAY_GAMMA)).round().astype(np.uint8))


@cache
def _linear(transfer: int) -> Floats:
    """Return the light of each 12-bit code: in whites for PQ, and from 0 to 1 for HLG."""
    signal = np.linspace(0, 1, 4096)
    if transfer == HLG:
        light = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    else:
        root = signal ** (1 / 78.84375)
        light = 10_000 / WHITE_NITS * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578)
    return np.asarray(light, np.float32)
