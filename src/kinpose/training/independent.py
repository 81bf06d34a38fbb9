"""Fitting the calibration of the `independent` method to one network."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rich.progress import Progress

from kinpose.assembly.order import depth_cues
from kinpose.assembly.paint import PaintSettings, paint
from kinpose.assembly.pose import Pose
from kinpose.batch.finding import photos_in
from kinpose.body import COCO_JOINTS, JOINTS, Flag, joint_likeness
from kinpose.evaluation.benchmark import joined, percent
from kinpose.evaluation.occlusion import PCP_THRESHOLD, limb_errors, oks, pair_up
from kinpose.evaluation.parts import PartBenchmark
from kinpose.evaluation.precision import average_precision, match_poses
from kinpose.evidence.base import Evidence, EvidenceSource
from kinpose.evidence.sources import open_source
from kinpose.grid import Floats, box_iou
from kinpose.independent.calibration import Calibration, Thresholds
from kinpose.independent.choose import choose
from kinpose.independent.reading import Reading, read
from kinpose.labels.coco import CocoPhoto, LabelledPerson, read_coco
from kinpose.logistic import Cues, Logistic
from kinpose.parallel import in_parallel
from kinpose.photo import read_photo
from kinpose.training.limbs import fit_limb_prior
from kinpose.training.matching import SAME_PERSON_IOU, SAME_PERSON_OKS, net_people, ordered_pairs
from kinpose.training.regression import fit_logistic

# Allowed on the photos with nobody. Most of the network's are people after all, and HOG has the first paper's rate.
FALSE_PEOPLE_PER_PHOTO = {"network": 0.03, "hog": 0.5}

Match = tuple[LabelledPerson, Reading]


@dataclass(frozen=True)
class Sighting:
    """What the network made of one photo."""

    evidence: Evidence
    readings: list[Reading]

    @classmethod
    def of(cls, path: Path, source: EvidenceSource) -> "Sighting":
        evidence = source.gather(read_photo(path).image)
        readings = [read(candidate, evidence.pixels) for candidate in evidence.candidates]
        # The joint maps are most of the memory, and have now been read.
        light = [
            replace(r, candidate=replace(r.candidate, joints=np.empty(0), shown=np.empty(0), puppets=()))
            for r in readings
        ]
        return cls(replace(evidence, candidates=[reading.candidate for reading in light]), light)

    def poses(self, calibration: Calibration) -> list[Pose]:
        return choose(self.readings, self.evidence.pixels, calibration)


def fit_calibration(
    model: Path, coco: Path, parts: Path, no_people: Path, threads: int, progress: Progress
) -> Calibration:
    """Each of the three sets is a folder with `images` and their labels."""
    photos, part_set = read_coco(coco / "labels.json", coco / "images"), PartBenchmark(parts)
    sets = {"People": [p.path for p in photos], "Parts": part_set.photos, "Nobody": photos_in(no_people / "images")}
    source = open_source(model, threads=1)
    with_people, with_parts, with_nobody = (
        list(
            progress.track(
                in_parallel(lambda path: Sighting.of(path, source), paths, threads), len(paths), description=name
            )
        )
        for name, paths in sets.items()
    )
    for photo, sighting in zip(photos, with_people, strict=True):
        photo.check_size(sighting.evidence.pixels.size)
    return fit(source, list(zip(photos, with_people, strict=True)), part_set, with_parts, with_nobody)


def fit(
    source: EvidenceSource,
    labelled: Sequence[tuple[CocoPhoto, Sighting]],
    part_set: PartBenchmark,
    with_parts: Sequence[Sighting],
    with_nobody: Sequence[Sighting],
) -> Calibration:
    """First the chances, then each threshold in turn by the figure that it governs, and last the order."""
    calibration = _fit_chances(source.sha256, labelled, with_nobody)

    def found(trial: Calibration) -> float:
        return sum(net_people(photo, sighting.poses(trial)) for photo, sighting in labelled)

    def few_false(trial: Calibration) -> float:
        """Equal for every bar within the allowance, so that the lowest wins."""
        false = sum(len(sighting.poses(trial)) for sighting in with_nobody)
        return -max(false, FALSE_PEOPLE_PER_PHOTO[source.name] * len(with_nobody))

    def pose_ap(trial: Calibration) -> float:
        found = ((photo, sighting.poses(trial)) for photo, sighting in labelled)
        return average_precision(
            np.vstack([match_poses(photo, [p.xy for p in poses], [p.score for p in poses]) for photo, poses in found])
        )

    def occlusion_pcp(trial: Calibration) -> float:
        errors = []
        for photo, sighting in labelled:
            poses = sighting.poses(trial)
            errors += [
                limb_errors(person, poses[i].xy, poses[i].seen)
                for person, i in pair_up(photo.people, [p.xy for p in poses])
            ]
        return percent(np.ravel(errors) <= PCP_THRESHOLD)

    def part_miou(trial: Calibration) -> float:
        painted = (paint(sighting.poses(trial), sighting.evidence, trial.paint)[1] for sighting in with_parts)
        return part_set.figures(joined([part_set.measure_parts(*entry) for entry in enumerate(painted)]))["part_miou"]

    calibration = _tuned(calibration, "thresholds", "duplicate", (0.7, 0.6, 0.5, 0.4), found)
    calibration = _tuned(calibration, "thresholds", "fragment", (0.9, 0.8, 0.7, 0.6), found)
    calibration = _tuned(calibration, "thresholds", "face", (0.3, 0.4, 0.5, 0.6, 0.7), found)
    calibration = _tuned(calibration, "thresholds", "further", (0.3, 0.4, 0.5, 0.6, 0.7, 0.8), found)
    calibration = _tuned(
        calibration, "thresholds", "first", (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95), few_false
    )
    calibration = _tuned(calibration, "thresholds", "hinted", (0.02, 0.05, 0.1, 0.2), pose_ap)
    calibration = _tuned(calibration, "thresholds", "seen", (0.4, 0.5, 0.6, 0.7), occlusion_pcp)
    calibration = _tuned(calibration, "paint", "scene_weight", (0.35, 0.5, 0.65), part_miou)
    calibration = _tuned(calibration, "paint", "threshold", (0.3, 0.4, 0.5), part_miou)
    pairs = [pair for photo, sighting in labelled for pair in _ordered_pairs(photo, sighting, calibration)]
    return replace(calibration, in_front=fit_logistic(pairs, "one person who hides another", ridge=2, bias=False))


def _fit_chances(
    network_sha256: str, labelled: Sequence[tuple[CocoPhoto, Sighting]], with_nobody: Sequence[Sighting]
) -> Calibration:
    """The settings that `fit` goes on to tune start from the middle."""
    matches = [
        (person, sighting.readings[index])
        for photo, sighting in labelled
        for person, index in pair_up(photo.people, [reading.xy for reading in sighting.readings])
    ]
    verdicts = [(r.person_cues, *_verdict(r, photo)) for photo, sighting in labelled for r in sighting.readings]
    false = [reading.person_cues for sighting in with_nobody for reading in sighting.readings]
    real = fit_logistic(
        [(cues, real) for cues, real, _ in verdicts] + [(cues, np.zeros(())) for cues in false], "a person"
    )
    return Calibration(
        network_sha256=network_sha256,
        real=real,
        score=fit_logistic([(cues, quality) for cues, _, quality in verdicts], "a pose"),
        placed=_fit_joints(matches, lambda person, _: 1.0 * (person.joints[:, 2] > Flag.ABSENT)),
        shown=_fit_joints(matches, lambda person, _: _if_placed(person, person.joints[:, 2] == Flag.VISIBLE)),
        trust=_fit_joints(matches, lambda p, xy: _if_placed(p, joint_likeness(xy, p.joints[:, :2], p.area))),
        in_front=Logistic({}),
        thresholds=Thresholds(first=0.5, further=0.6, duplicate=0.5, fragment=0.8, face=0.5, hinted=0.1, seen=0.5),
        paint=PaintSettings(threshold=0.4, scene_weight=0.25),
        limbs=fit_limb_prior([_known_joints(*match) for match in matches]),
    )


def _verdict(reading: Reading, photo: CocoPhoto) -> tuple[Floats, Floats]:
    """Whether a candidate is somebody, and their OKS. Each is NaN where the labels cannot tell."""
    quality = max((oks(person, reading.xy) for person in photo.people if person.posed), default=0.0)
    if quality >= SAME_PERSON_OKS:
        return np.ones(()), np.array(quality)
    if any(box_iou(person.box, reading.candidate.box) >= SAME_PERSON_IOU for person in photo.people):
        return np.ones(()), np.array(np.nan)
    return np.array(np.nan if photo.crowded else 0.0), np.array(quality)


def _fit_joints(matches: list[Match], target: Callable[[LabelledPerson, Floats], Floats]) -> Logistic:
    coco = slice(len(COCO_JOINTS))
    examples = [
        (
            {name: cue[coco] for name, cue in r.joint_cues.items()},
            np.where(r.candidate.placed[coco] > 0, target(person, r.xy[coco]), np.nan),
        )
        for person, r in matches
    ]
    return fit_logistic(examples, "a labelled joint on a person who was found")


def _if_placed(person: LabelledPerson, values: Floats | NDArray[np.bool_]) -> Floats:
    return np.where(person.joints[:, 2] > Flag.ABSENT, values, np.nan)


def _known_joints(person: LabelledPerson, reading: Reading) -> tuple[Floats, NDArray[np.bool_]]:
    """COCO has no head top or neck, so those two are model-labelled."""
    extra = slice(len(COCO_JOINTS), len(JOINTS))
    known = np.r_[person.joints[:, 2] > Flag.ABSENT, reading.candidate.placed[extra] > 0.5]
    return np.vstack([person.joints[:, :2], reading.xy[extra]]), known


def _tuned(
    calibration: Calibration, group: str, name: str, values: Iterable[float], figure: Callable[[Calibration], float]
) -> Calibration:
    changed = (replace(getattr(calibration, group), **{name: value}) for value in values)
    return max((replace(calibration, **{group: settings}) for settings in changed), key=figure)


def _ordered_pairs(photo: CocoPhoto, sighting: Sighting, calibration: Calibration) -> Iterable[tuple[Cues, Floats]]:
    poses = sighting.poses(calibration)
    owners, _ = paint(poses, sighting.evidence, calibration.paint)
    return ((depth_cues(poses, pair, owners), first) for pair, first in ordered_pairs(photo, poses, owners))
