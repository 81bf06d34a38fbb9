"""What each term of the default adds on group photos: it is taken out in turn, and the rest stay as they were fitted.

python benchmarks/terms.py GROUPS [NETWORK]
"""

import sys
from dataclasses import replace
from pathlib import Path

import kinpose
from kinpose._utils.parallel import parallel_map
from kinpose.core.constraints import Constraints
from kinpose.core.options import thread_count
from kinpose.evaluation.benchmark import concatenate
from kinpose.evaluation.detection import FaceBenchmark
from kinpose.io.photo import read_photo
from kinpose.scene import ImageInfo

BETWEEN_PEOPLE = ("shared_joints", "exclusion", "reward", "own_joints", "own_pixels")

benchmark, estimator = (
    FaceBenchmark(Path(sys.argv[1])),
    kinpose.Estimator(model=sys.argv[2] if sys.argv[2:] else None, threads=1),
)
default = estimator.pipeline


def without(*terms):
    group, energy = default.group, default.crf.energy
    group_weights, pixel_weights = (
        {name: w * (name not in terms) for name, w in own.weights.items()} for own in (group, energy)
    )
    crf = default.crf.replace(energy=replace(energy, weights=pixel_weights))
    return replace(default, group=group.replace(weights=group_weights), crf=crf)


pipelines = {"nothing": default} | {term: without(term) for term in BETWEEN_PEOPLE if default.group.weights[term]}
pipelines |= {"arm": without("arm"), "all of them": without("arm", *BETWEEN_PEOPLE)}


def measure(index):
    photo = read_photo(benchmark.photos[index]).image
    evidence, image = default.refine(estimator.source.gather(photo), Constraints()), ImageInfo(None, "", *photo.size)
    return [
        benchmark.measure(index, own.run(evidence, Constraints(), image, estimator.made_by()))
        for own in pipelines.values()
    ]


rows = list(parallel_map(measure, range(len(benchmark.photos)), thread_count(None)))
for name, tallies in zip(pipelines, zip(*rows, strict=True), strict=True):
    print(
        f"Without {name}:",
        {figure: round(value, 1) for figure, value in benchmark.figures(concatenate(tallies)).items()},
    )
