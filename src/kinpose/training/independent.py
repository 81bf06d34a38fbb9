"""Fitting the calibration of the `independent` method to one network."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from rich.progress import Progress

from kinpose._utils.parallel import parallel_map
from kinpose.core.evidence import Evidence
from kinpose.core.geometry import Floats, box_iou
from kinpose.core.logistic import Logistic
from kinpose.core.options import SourceOptions
from kinpose.core.pose import Pose, Segmentation
from kinpose.core.skeleton import COCO_JOINTS, JOINTS, Flag, keypoint_oks
from kinpose.datasets.coco import CocoPhoto, LabelledPerson, read_coco
from kinpose.decode.calibration import ArgmaxSettings, Calibration, Thresholds
from kinpose.decode.keypoints import calibrate, decode_peaks
from kinpose.evaluation.benchmark import percent
from kinpose.evaluation.occlusion import PCP_THRESHOLD, limb_errors, match_people, oks
from kinpose.evaluation.parts import PartBenchmark, confusion, recall_and_iou
from kinpose.evaluation.precision import average_precision, match_poses
from kinpose.evidence.sources import open_source
from kinpose.io.discovery import find_photos
from kinpose.io.photo import read_photo
from kinpose.models.manifest import Model
from kinpose.pose.independent import IndependentSolver
from kinpose.segment.argmax import ArgmaxSegmenter
from kinpose.training.coupling import fit_coupling
from kinpose.training.limb_prior import fit_limb_prior
from kinpose.training.matching import (
    SAME_PERSON_IOU,
    SAME_PERSON_OKS,
    fit_depth_order,
    fit_label_threshold,
    net_people_found,
)
from kinpose.training.regression import fit_logistic

# Allowed on the photos with nobody. Most of a network's are people after all, and HOG has the first paper's rate.
FALSE_PEOPLE_PER_PHOTO, HOG_FALSE_PEOPLE_PER_PHOTO = 0.05, 0.5

Match = tuple[LabelledPerson, Pose]


@dataclass(frozen=True)
class DecodedPhoto:
    """A photo's evidence, with the uncalibrated pose of each candidate."""

    evidence: Evidence
    peaks: list[Pose]

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        """Decode the heatmaps, and then drop them, as they are most of the memory."""
        light = [replace(c, heatmaps=np.empty(0), visibility=None, puppets=()) for c in evidence.candidates]
        peaks = (decode_peaks(candidate, evidence.pixels) for candidate in evidence.candidates)
        return cls(
            replace(evidence, candidates=light), [replace(p, candidate=c) for p, c in zip(peaks, light, strict=True)]
        )

    def poses(self, calibration: Calibration) -> list[Pose]:
        """Return the poses that the independent solver would give."""
        return IndependentSolver(calibration).select(
            [calibrate(p, self.evidence.pixels, calibration) for p in self.peaks]
        )

    def segmentation(self, calibration: Calibration) -> Segmentation:
        """Return those poses with their pixels."""
        return ArgmaxSegmenter(calibration.argmax).segment(self.poses(calibration), self.evidence)


def fit_calibration(
    model: Model, coco: Path, parts: Path, no_people: Path, threads: int, progress: Progress
) -> Calibration:
    """Run a model on three sets and calibrate it. Each is a folder with `images` and their labels."""
    photos, part_set = read_coco(coco / "labels.json", coco / "images"), PartBenchmark(parts)
    sets = {"People": [p.path for p in photos], "Parts": part_set.photos, "Nobody": find_photos(no_people / "images")}
    source = open_source(model, SourceOptions())

    def decode(path: Path) -> DecodedPhoto:
        return DecodedPhoto.of(source.gather(read_photo(path).image))

    with_people, with_parts, with_nobody = (
        list(progress.track(parallel_map(decode, paths, threads), len(paths), description=name))
        for name, paths in sets.items()
    )
    for photo, decoded in zip(photos, with_people, strict=True):
        photo.check_size(decoded.evidence.pixels.size)
    return fit(model, list(zip(photos, with_people, strict=True)), part_set, with_parts, with_nobody)


def fit(
    model: Model,
    labelled: Sequence[tuple[CocoPhoto, DecodedPhoto]],
    part_set: PartBenchmark,
    with_parts: Sequence[DecodedPhoto],
    with_nobody: Sequence[DecodedPhoto],
) -> Calibration:
    """Fit the probabilities, then each threshold in turn by the metric that it governs, and last the depth order."""
    calibration = _fit_probabilities(model.sha256, labelled, with_nobody)
    allowed = HOG_FALSE_PEOPLE_PER_PHOTO if model.manifest.kind == "hog" else FALSE_PEOPLE_PER_PHOTO

    def found(trial: Calibration) -> float:
        return sum(net_people_found(photo, decoded.poses(trial)) for photo, decoded in labelled)

    def few_false(trial: Calibration) -> float:
        """Score every threshold alike within the allowance, so that the lowest wins."""
        false = sum(len(decoded.poses(trial)) for decoded in with_nobody)
        return -max(false, allowed * len(with_nobody))

    def pose_ap(trial: Calibration) -> float:
        found = ((photo, decoded.poses(trial)) for photo, decoded in labelled)
        return average_precision(
            np.vstack([match_poses(photo, [p.xy for p in poses], [p.score for p in poses]) for photo, poses in found])
        )

    def occlusion_pcp(trial: Calibration) -> float:
        errors = []
        for photo, decoded in labelled:
            poses = decoded.poses(trial)
            errors += [
                limb_errors(person, poses[i].xy, poses[i].seen)
                for person, i in match_people(photo.people, [p.xy for p in poses])
            ]
        return percent(np.ravel(errors) <= PCP_THRESHOLD)

    def part_miou(trial: Calibration) -> float:
        tables = [
            confusion(photo.kinds(decoded.evidence.pixels.size), decoded.segmentation(trial).parts)
            for photo, decoded in zip(part_set.labelled, with_parts, strict=True)
        ]
        return float(np.nanmean(recall_and_iou(np.sum(tables, axis=0))[1]))

    calibration = _tuned(calibration, "thresholds", "duplicate", (0.7, 0.6, 0.5, 0.4), found)
    calibration = _tuned(calibration, "thresholds", "fragment", (0.9, 0.8, 0.7, 0.6), found)
    calibration = _tuned(calibration, "thresholds", "face", (0.3, 0.4, 0.5, 0.6, 0.7), found)
    calibration = _tuned(calibration, "thresholds", "further", (0.3, 0.4, 0.5, 0.6, 0.7, 0.8), found)
    calibration = _tuned(
        calibration, "thresholds", "first", (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95), few_false
    )
    calibration = _tuned(calibration, "thresholds", "hinted", (0.005, 0.02, 0.05, 0.1, 0.2), pose_ap)
    calibration = _tuned(calibration, "thresholds", "seen", (0.4, 0.5, 0.6, 0.7), occlusion_pcp)
    label = fit_label_threshold((photo, decoded.poses(calibration)) for photo, decoded in labelled)
    calibration = calibration.replace(thresholds=replace(calibration.thresholds, label=label))
    calibration = _tuned(calibration, "argmax", "scene_weight", (0.35, 0.5, 0.65), part_miou)
    calibration = _tuned(calibration, "argmax", "threshold", (0.3, 0.4, 0.5), part_miou)
    segmented = ((photo, decoded.segmentation(calibration)) for photo, decoded in labelled)
    return calibration.replace(in_front=fit_depth_order(segmented))


def _fit_probabilities(
    model_sha256: str, labelled: Sequence[tuple[CocoPhoto, DecodedPhoto]], with_nobody: Sequence[DecodedPhoto]
) -> Calibration:
    """Fit the classifiers and the limb prior. The thresholds get middling values, for `fit` to tune."""
    matches = [
        (person, decoded.peaks[index])
        for photo, decoded in labelled
        for person, index in match_people(photo.people, [peaks.xy for peaks in decoded.peaks])
    ]
    targets = [(r.cues, *_targets(r, photo)) for photo, decoded in labelled for r in decoded.peaks]
    false = [peaks.cues for decoded in with_nobody for peaks in decoded.peaks]
    real = fit_logistic(
        [(cues, real) for cues, real, _ in targets] + [(cues, np.zeros(())) for cues in false], "a person"
    )
    return Calibration(
        model_sha256=model_sha256,
        person=real,
        score=fit_logistic([(cues, quality) for cues, _, quality in targets], "a pose"),
        placed=_fit_joints(matches, lambda person, _: 1.0 * (person.joints[:, 2] > Flag.ABSENT)),
        visible=_fit_joints(matches, lambda person, _: _if_placed(person, person.joints[:, 2] == Flag.VISIBLE)),
        confidence=_fit_joints(matches, lambda p, xy: _if_placed(p, keypoint_oks(xy, p.joints[:, :2], p.area))),
        in_front=Logistic({}),
        thresholds=Thresholds(first=0.5, further=0.6, duplicate=0.5, fragment=0.8, face=0.5, hinted=0.1, seen=0.5),
        argmax=ArgmaxSettings(threshold=0.4, scene_weight=0.25),
        limbs=fit_limb_prior([_known_joints(*match) for match in matches]),
        coupling=fit_coupling([(person, peaks.xy) for person, peaks in matches]),
    )


def _targets(peaks: Pose, photo: CocoPhoto) -> tuple[Floats, Floats]:
    """Return whether a candidate is a person, and their OKS. Each is NaN where the labels cannot tell."""
    quality = max((oks(person, peaks.xy) for person in photo.people if person.posed), default=0.0)
    if quality >= SAME_PERSON_OKS:
        return np.ones(()), np.array(quality)
    if any(box_iou(person.box, peaks.candidate.box) >= SAME_PERSON_IOU for person in photo.people):
        return np.ones(()), np.array(np.nan)
    return np.array(np.nan if photo.crowded else 0.0), np.array(quality)


def _fit_joints(matches: list[Match], target: Callable[[LabelledPerson, Floats], Floats]) -> Logistic:
    coco = slice(len(COCO_JOINTS))
    examples = [
        (
            {name: cue[coco] for name, cue in r.joint_cues.items()},
            np.where(r.candidate.presence[coco] > 0, target(person, r.xy[coco]), np.nan),
        )
        for person, r in matches
    ]
    return fit_logistic(examples, "a labelled joint on a person who was found")


def _if_placed(person: LabelledPerson, values: Floats | NDArray[np.bool_]) -> Floats:
    return np.where(person.joints[:, 2] > Flag.ABSENT, values, np.nan)


def _known_joints(person: LabelledPerson, peaks: Pose) -> tuple[Floats, NDArray[np.bool_]]:
    """Return 19 joints and which are known. COCO has no head top or neck, so those two are model-labelled."""
    extra = slice(len(COCO_JOINTS), len(JOINTS))
    known = np.r_[person.joints[:, 2] > Flag.ABSENT, peaks.candidate.presence[extra] > 0.5]
    return np.vstack([person.joints[:, :2], peaks.xy[extra]]), known


def _tuned(
    calibration: Calibration, group: str, name: str, values: Iterable[float], figure: Callable[[Calibration], float]
) -> Calibration:
    changed = (replace(getattr(calibration, group), **{name: value}) for value in values)
    return max((calibration.replace(**{group: settings}) for settings in changed), key=figure)
