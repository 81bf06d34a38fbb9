"""Each candidate's own colour models: a mixture of Gaussians for the person, and one for the rest (section 4.3)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinpose.core.geometry import Floats

GAUSSIANS = 10
SAMPLES = 600
ROUNDS = 4
NOISE = 40.0  # A variance added to every channel, so that flat colours do not give endless densities.
MAX_COLOUR_RATIO = 3.0  # The largest log ratio.
MIN_LOG_DENSITY = -300.0  # Underflow is slow.


@dataclass(frozen=True)
class Mixture:
    """A Gaussian mixture model (GMM) of RGB colours."""

    means: Floats  # (gaussians, 3)
    precisions: Floats  # (gaussians, 3, 3)
    log_heights: Floats

    @classmethod
    def fit(cls, colours: Floats) -> "Mixture":
        """Fit it to (n, 3) colours by expectation maximisation, from equal bands of brightness."""
        bands = colours.sum(axis=1).argsort(kind="stable").argsort() * GAUSSIANS // len(colours)
        shares: Floats = np.eye(GAUSSIANS)[:, bands]
        powers = _powers(colours)
        for _ in range(ROUNDS):
            moments = shares @ powers.T
            mass = moments[:, :1] + 1e-6
            means, squares = moments[:, 1:4] / mass, moments[:, 4:] / mass
            spreads = squares.reshape(-1, 3, 3) - means[:, :, None] * means[:, None] + NOISE * np.eye(3)
            heights = np.log(mass[:, 0] / mass.sum()) - np.log(np.linalg.det(2 * np.pi * spreads)) / 2
            mixture = cls(means, np.linalg.inv(spreads), heights)
            shares = mixture._terms(powers)
            shares /= shares.sum(axis=0)
        return mixture

    def density(self, colours: Floats) -> Floats:
        """Return the (n,) densities at (n, 3) colours."""
        return np.asarray(self._terms(_powers(colours)).sum(axis=0))

    def _terms(self, powers: Floats) -> Floats:
        """Return each Gaussian's share of the density at each colour. Its log is linear in the `_powers`."""
        pulls = (self.precisions * self.means[:, None]).sum(axis=2)
        constants = self.log_heights - (pulls * self.means).sum(axis=1) / 2
        factors = np.column_stack([constants, pulls, self.precisions.reshape(-1, 9) / -2])
        logs = np.einsum("gp,pn->gn", factors, powers)  # For a product this large, BLAS would start threads.
        return np.asarray(np.exp(np.maximum(logs, MIN_LOG_DENSITY)))


def _powers(colours: Floats) -> Floats:
    """Return (13, n) for (n, 3) colours: 1, the channels, and their products."""
    channels = np.ascontiguousarray(colours.T)
    return np.vstack([np.ones(len(colours)), channels, (channels[:, None] * channels).reshape(9, -1)])


def colour_ratio(colours: NDArray[np.uint8], own: Floats) -> Floats:
    """Return log p(F) / p(B) of eq. 9 for each cell. `own` is the probability that the cell is the person's."""
    # Colours that are alike to 5 bits share one reckoning.
    codes = np.ravel_multi_index(tuple(colours.reshape(-1, 3).T >> 3), (32, 32, 32))
    used = np.flatnonzero(np.bincount(codes))
    palette, ratios = 8 * np.column_stack(np.unravel_index(used, (32, 32, 32))) + 3.5, np.zeros(32**3, np.float32)
    person, rest = (Mixture.fit(_drawn(colours, share)).density(palette) + 1e-9 for share in (own, 1 - own))
    ratios[used] = np.log(person / rest).clip(-MAX_COLOUR_RATIO, MAX_COLOUR_RATIO)
    return np.asarray(ratios[codes].reshape(own.shape))


def _drawn(colours: NDArray[np.uint8], probability: Floats) -> Floats:
    """Draw a systematic sample of colours, in which the confident cells count most."""
    total = np.cumsum(np.square(np.square(probability)) + 1e-9, dtype=float)
    cells = np.searchsorted(total, total[-1] * (np.arange(SAMPLES) + 0.5) / SAMPLES)
    return np.asarray(colours.reshape(-1, 3)[cells], float)
