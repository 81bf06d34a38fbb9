"""Training the texture term on part images."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.cluster.vq import kmeans2

from kinpose.body import PART_KINDS
from kinpose.evidence.hog.texture import VOCABULARY, WORDS, Look, Texture
from kinpose.grid import Grid, Ints
from kinpose.labels.parts import VOID, PartPhoto
from kinpose.parallel import in_parallel
from kinpose.photo import read_photo
from kinpose.training.boosting import boost

PROBES = 2500
REACH = 20  # Of a probe, in cells.
CELLS = 220  # From each photo.
ROUNDS, SUPERPIXEL_ROUNDS = 500, 200
TRIED = 120  # Features, in each round.


def fit_texture(photos: Sequence[PartPhoto], threads: int) -> Texture:
    rng = np.random.default_rng(0)
    looks, labels = zip(*in_parallel(_labelled, photos, threads), strict=True)
    drawn = [rng.permutation(np.flatnonzero(kinds != VOID))[:CELLS] for kinds in labels]
    samples = (np.vstack([look.features[n][cells] for look, cells in zip(looks, drawn, strict=True)]) for n in range(3))
    textons, colours, gradients = (kmeans2(sample, WORDS, minit="++", seed=0)[0] for sample in samples)
    probes = _random_probes(rng)
    shares, cell_kinds, histograms = [], [], []
    for look, kinds, cells in zip(looks, labels, drawn, strict=True):
        words = look.words((textons, colours, gradients))
        shares.append(look.shares(words, probes, cells))
        cell_kinds.append(kinds[cells])
        # A superpixel takes the label of a cell drawn from it, so a mixed one teaches each of its kinds in turn.
        histograms.append(look.histograms(words)[look.superpixels[cells]])
    by_cell = boost(np.vstack(shares), np.concatenate(cell_kinds), len(PART_KINDS), ROUNDS, TRIED)
    by_superpixel = boost(np.vstack(histograms), np.concatenate(cell_kinds), len(PART_KINDS), SUPERPIXEL_ROUNDS, TRIED)
    used, columns = np.unique(by_cell.tests[:, 0].astype(int), return_inverse=True)
    by_cell = replace(by_cell, tests=np.c_[columns, by_cell.tests[:, 1:]])
    return Texture(textons, colours, gradients, probes[used], by_cell, by_superpixel)


def _labelled(photo: PartPhoto) -> tuple[Look, Ints]:
    look = Look.of(image := read_photo(photo.path).image)
    return look, Grid.of_pixels(*image.size).read(photo.kinds(image.size), look.grid.centres()).ravel().astype(np.int64)


def _random_probes(rng: np.random.Generator) -> Ints:
    """Small ones stay near their cell."""
    reach = np.exp(rng.uniform(np.log(2), np.log(REACH), (PROBES, 1)))
    middles, halves = rng.normal(0, reach / 2, (PROBES, 2)), rng.uniform(1, reach, (PROBES, 2))
    columns = rng.integers(VOCABULARY, size=PROBES), np.floor(middles - halves), np.ceil(middles + halves)
    return np.column_stack(columns).astype(np.int64)
