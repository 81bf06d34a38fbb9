"""The ablation of the second paper's table 3. Each row's weights are fitted anew on the first set.

python benchmarks/pixel_and_part.py PASCAL_FIT PASCAL
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from rich.progress import Progress

from kinpose.core.options import SourceOptions, thread_count
from kinpose.datasets.parts import read_part_set
from kinpose.decode.calibration import Calibration
from kinpose.evaluation.parts import confusion, recall_and_iou, two_labels
from kinpose.evidence.sources import open_source
from kinpose.io.photo import read_photo
from kinpose.models.manifest import Model
from kinpose.pose.group.model import GroupModel
from kinpose.segment.crf.model import PixelModel
from kinpose.segment.crf.selection import Unaries
from kinpose.segment.crf.terms import KINDS
from kinpose.training.pixels.fit import EVERYBODY, Trainer
from kinpose.training.pixels.weights import TERMS, Cells, fit_weights

TEXTURE, SHAPE = ("somebody", "kind", "superpixel"), ("instance", "rivalry", "mask", "mask_part")
ROWS = {"texture": TEXTURE, "instance + mask": SHAPE, "instance + mask + colour": (*SHAPE, "colour"), "all": TERMS}

source = open_source(network := Model.shipped("network"), SourceOptions(preset="accurate"))
calibration, group, model = (kind.of(network) for kind in (Calibration, GroupModel, PixelModel))
trainer = Trainer(calibration, group, thread_count(None), Progress(disable=True))


def over(folder, function):
    def on_photo(photo):
        image = read_photo(photo.path).image
        return function(photo.kinds(image.size), trainer.example(source.gather(image)))

    return trainer.each("Photos", on_photo, read_part_set(Path(folder) / "parts7", Path(folder) / "images"))


def without_people(crf, energy):
    """One label for each part, open to the whole photo."""
    field, weights = crf.field, energy.weights
    gains = (
        weights["somebody"] * field.somebody + weights["kind"] * field.kinds + weights["superpixel"] * field.superpixels
    )
    costs = -(gains + energy.biases[:, None, None])[KINDS].astype(np.float32)
    everywhere = Unaries(np.s_[0 : field.grid.rows, 0 : field.grid.columns], costs, costs[0].size, 0, 0 * costs[0], {})
    return replace(crf, poses=crf.poses[:1], unaries=[everywhere])


def confusions(kinds, example):
    for name, energy in energies.items():
        parts = np.zeros_like(kinds)
        if example.members and (crf := trainer.crf(example.refined, example.members, energy)).poses:
            crf = without_people(crf, energy) if name == "texture" else crf
            parts = crf.solve(energy.potts, EVERYBODY).parts
        yield confusion(kinds, parts)


cells = [c for c in over(sys.argv[1], lambda *photo: Cells.of(*photo, model.energy.mask, calibration.limbs)) if c]
energies = {}
for name, terms in ROWS.items():
    weights, biases = fit_weights(cells, terms)
    energies[name] = replace(model.energy, weights=weights, biases=biases)
for name, total in zip(ROWS, np.sum(over(sys.argv[2], lambda *photo: list(confusions(*photo))), axis=0), strict=True):
    figures = [f"{mean:.1f}" for table in (two_labels(total), total) for mean in np.mean(recall_and_iou(table), axis=1)]
    print("{}: two labels, recall {} and IoU {}; parts, recall {} and IoU {}".format(name, *figures))
