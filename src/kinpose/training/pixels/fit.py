"""All the steps of `kinpose train pixels`."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np
from rich.progress import Progress

from kinpose._utils.parallel import parallel_map
from kinpose.core.constraints import Constraints
from kinpose.core.evidence import Evidence
from kinpose.core.logistic import Logistic
from kinpose.core.options import SourceOptions
from kinpose.core.pose import Pose, Segmentation
from kinpose.datasets.coco import CocoPhoto
from kinpose.datasets.parts import read_part_set
from kinpose.decode.calibration import Calibration
from kinpose.decode.keypoints import Decoder
from kinpose.evaluation.parts import confusion, recall_and_iou, two_labels
from kinpose.evidence.sources import open_source
from kinpose.io.photo import read_photo
from kinpose.models.manifest import Model
from kinpose.pipeline import Pipeline, refine
from kinpose.pose.group.membership import classify_by
from kinpose.pose.group.model import GroupModel
from kinpose.pose.group.solver import GroupSolver
from kinpose.pose.independent import IndependentSolver
from kinpose.segment.crf.model import Energy, InstanceModel, PixelModel
from kinpose.segment.crf.segmenter import Crf
from kinpose.training.matching import fit_depth_order, fit_visibility_threshold, visibility_examples
from kinpose.training.pixels.examples import Example, PartExample, PeopleExample
from kinpose.training.pixels.label_cost import fit_keep, label_cost_examples, mask_ious, score_examples
from kinpose.training.pixels.mask import fit_mask
from kinpose.training.pixels.weights import PERSON_TERMS, TERMS, Cells, fit_weights
from kinpose.training.regression import fit_logistic

FIRST_POTTS, FIRST_SHIFT = 1.5, 0.7  # The shift is of all parts' biases: IoU is best a little past even odds.
POTTS_STEP, SHIFT_STEP = 2.0, 0.4
MIN_GAIN = 0.2  # Of IoU in percent, for a step. More smoothing than is needed makes borders in plain areas boxy.
EVERYBODY = Logistic({}, bias=1)

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Trainer:
    """The steps that fit a `PixelModel`, given the models before it."""

    calibration: Calibration
    group: GroupModel
    threads: int
    progress: Progress
    with_parts: bool = True  # Or the paper's model of 2 labels: a person, and the background.

    def each(self, title: str, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Map a function over items on all threads, with a progress bar."""
        return list(self.progress.track(parallel_map(function, items, self.threads), len(items), description=title))

    def example(self, evidence: Evidence) -> Example:
        """Run both solvers on one photo, as the methods `pixels` and `joint` would."""
        calibration, solver = self.calibration, GroupSolver(self.calibration, self.group)
        with ThreadPoolExecutor(1) as pool:
            refined = refine(
                evidence, decode := Decoder(Constraints(), calibration, pool), solver, pool, find_missed=True
            )
            independent, group = (
                own.propose(decode(maps), maps.pixels, pool)
                for own, maps in ((IndependentSolver(calibration), evidence), (solver, refined))
            )
        is_member = classify_by(self.group.member, self.group.member_threshold)
        return Example(
            evidence, independent, refined, group, [replace(p, alternatives=()) for p in group if is_member(p, ())]
        )

    def crf(self, evidence: Evidence, poses: Sequence[Pose], energy: Energy) -> Crf:
        """Build one photo's CRF."""
        with ThreadPoolExecutor(1) as pool:
            return Crf.of(evidence, poses, energy, self.calibration.limbs, pool)

    def fit(self, model_sha256: str, people: Sequence[PeopleExample], parts: Sequence[PartExample]) -> PixelModel:
        """Fit the energy, then each solver's label costs and scores, and last occlusion."""
        energy = self.energy(people, parts)
        people = [(photo, example) for photo, example in people if example.independent and example.group]
        alone, _ = self.instances([(photo, e.evidence, e.independent) for photo, e in people], energy)
        together, solved = self.instances(
            [(photo, e.refined, e.group) for photo, e in people if photo.exhaustive], energy
        )
        model = PixelModel(model_sha256, alone, together, self.group.visibility, 0.5, self.group.in_front, energy)
        return self.with_occlusion(model, solved)

    def energy(self, people: Sequence[PeopleExample], parts: Sequence[PartExample]) -> Energy:
        """Fit the part mask, the terms' weights and the Potts weight."""
        limbs = self.calibration.limbs
        mask = fit_mask(parts, limbs)
        labelled: list[PeopleExample | PartExample] = [*people, *parts]
        samples = self.each("Weights", lambda pair: Cells.of(pair[0], pair[1], mask, limbs), labelled)
        cells = [one if self.with_parts else one.without_parts() for one in samples if one]
        weights, biases = fit_weights(cells, TERMS if self.with_parts else PERSON_TERMS)
        return self.tune_smoothing(Energy(mask, weights, biases, potts=0), people, parts)

    def tune_smoothing(self, energy: Energy, people: Sequence[PeopleExample], parts: Sequence[PartExample]) -> Energy:
        """Climb to the Potts weight and the shift of the biases that give the best IoUs of parts and of people."""
        # Composed people have unnaturally sharp edges.
        masked = [(p, e) for p, e in people if e.members and not p.composed and all(q.masked for q in p.people)]
        by_person = self.each("People", lambda p: (p[0], self.crf(p[1].refined, p[1].members, energy)), masked)
        parts = [pair for pair in parts if pair[1].members]
        by_part = self.each("Parts", lambda p: (p[0], self.crf(p[1].refined, p[1].members, energy)), parts)

        def settings(steps: tuple[int, int]) -> tuple[float, float]:
            return FIRST_SHIFT + SHIFT_STEP * steps[0], FIRST_POTTS * POTTS_STEP ** steps[1]

        def figure(steps: tuple[int, int]) -> float:
            def solved(crf: Crf) -> Segmentation:
                shift, potts = settings(steps)
                shifted = [replace(own, costs=own.costs - np.float32(shift)) for own in crf.unaries]
                return replace(crf, unaries=shifted).solve(potts, EVERYBODY)

            ious = self.each("Smoothing", lambda p: mask_ious(p[0], solved(p[1])).max(axis=1, initial=0), by_person)
            table = np.sum(self.each("Smoothing", lambda p: confusion(p[0], solved(p[1]).parts), by_part), axis=0)
            of_parts = np.nanmean(recall_and_iou(table if self.with_parts else two_labels(table))[1])
            return float(of_parts + (100 * np.hstack(ious).mean() if ious else 0))

        shift, potts = settings(climb(figure))
        return replace(energy, biases=energy.biases + shift, potts=potts)

    def instances(
        self, photos: Sequence[tuple[CocoPhoto, Evidence, Sequence[Pose]]], energy: Energy
    ) -> tuple[InstanceModel, list[tuple[CocoPhoto, Segmentation]]]:
        """Fit the label cost and the score for one solver's proposals.

        Also returns the photos in which everybody is labelled, solved with them.
        """
        judged = self.each(
            "Label costs", lambda p: label_cost_examples(p[0], self.crf(*p[1:], energy), energy.potts), photos
        )
        keep, photos = fit_keep([pair for pairs in judged for pair in pairs]), [p for p in photos if p[0].exhaustive]
        solved = self.each("Cuts", lambda p: (p[0], self.crf(*p[1:], energy).solve(energy.potts, keep)), photos)
        score = fit_logistic([pair for one in solved for pair in score_examples(*one)], "a person")
        model = InstanceModel(keep, score)
        return model, [(photo, model.rescore(segmentation)) for photo, segmentation in solved]

    def with_occlusion(self, model: PixelModel, solved: Sequence[tuple[CocoPhoto, Segmentation]]) -> PixelModel:
        """Fit the visibility and the depth order of the method `joint`."""

        def judged(trial: PixelModel) -> list[tuple[CocoPhoto, Segmentation]]:
            occlusion = Pipeline(self.calibration, self.group, trial).occlusion
            return [(photo, occlusion.update_visibility(segmentation)) for photo, segmentation in solved]

        seen = [pair for photo, result in judged(model) for pair in visibility_examples(photo, result.poses)]
        model = model.replace(visibility=fit_logistic(seen, "a joint"))
        model = model.replace(visibility_threshold=fit_visibility_threshold([(p, s.poses) for p, s in judged(model)]))
        return model.replace(in_front=fit_depth_order(judged(model)))


def climb(figure: Callable[[tuple[int, int]], float]) -> tuple[int, int]:
    """Step from (0, 0) to the best of the four neighbours, for as long as that gains `MIN_GAIN`. No grid bounds it."""
    known, (x, y) = cache(figure), (0, 0)
    while known(best := max([(x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)], key=known)) > known((x, y)) + MIN_GAIN:
        x, y = best
    return x, y


def fit_pixel_model(
    model: Model, photos: Sequence[CocoPhoto], parts: Path, threads: int, progress: Progress, with_parts: bool = True
) -> PixelModel:
    """Run a model on photos with keypoints and on a part set, and fit the CRF to it."""
    part_photos = read_part_set(parts / "parts7", parts / "images")
    source = open_source(model, SourceOptions(preset="accurate"))  # So that `joint` also meets refined candidates.
    trainer = Trainer(Calibration.of(model), GroupModel.of(model), threads, progress, with_parts)
    people = trainer.each("People", lambda photo: trainer.example(source.gather(photo.open())), photos)
    examples = trainer.each(
        "Parts", lambda photo: trainer.example(source.gather(read_photo(photo.path).image)), part_photos
    )
    kinds = [photo.kinds(example.evidence.pixels.size) for photo, example in zip(part_photos, examples, strict=True)]
    return trainer.fit(model.sha256, list(zip(photos, people, strict=True)), list(zip(kinds, examples, strict=True)))
