"""Photometric augmentation: colour jitter, blur and line art."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter
from scipy import ndimage
from skimage.feature import canny

from kinpose.training.network.view import View

LINE_ART_SHARE, GREY_SHARE, BLUR_SHARE = 0.025, 0.08, 0.06


def augment_colours(view: View, rng: np.random.Generator) -> NDArray[np.uint8]:
    """Return a view's canvas in other colours, as (3, height, width). The padding round the photo stays grey."""
    image = Image.fromarray(view.pixels)
    image = line_art(image, rng) if rng.random() < LINE_ART_SHARE else jitter(image, rng)
    return np.where(view.in_photo[..., None], np.asarray(image), view.pixels).transpose(2, 0, 1)


def line_art(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Draw an image's edges in black on white: as Canny's outlines, or as a pencil sketch."""
    grey, sigma = np.asarray(image.convert("L"), np.float32) / 255, rng.uniform(0.8, 1.8)
    if rng.random() < 0.6:
        edges = canny(grey, sigma, 0.75, rng.uniform(0.8, 0.92), use_quantiles=True)
        ink = ndimage.gaussian_filter(edges.astype(np.float32), rng.uniform(0.3, 0.8)) * rng.uniform(1, 2.5)
    else:
        ink = (ndimage.gaussian_filter(grey, 2 * sigma) - grey - 0.015) * rng.uniform(5, 14)
    return Image.fromarray((255 * (1 - ink.clip(0, 1))).astype(np.uint8)).convert("RGB")


def jitter(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Change the gain and gamma, and sometimes blur the image or make it grey."""
    if rng.random() < GREY_SHARE:
        image = image.convert("L").convert("RGB")
    if rng.random() < BLUR_SHARE:
        image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.6, 1.8)))
    gain = np.exp(0.15 * rng.normal() + 0.05 * rng.normal(size=(3, 1)))
    curve = gain * np.linspace(0, 1, 256) ** np.exp(0.25 * rng.normal())
    return image.point((255 * curve.clip(0, 1)).round().astype(int).ravel().tolist())
