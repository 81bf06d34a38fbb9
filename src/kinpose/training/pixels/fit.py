"""All the steps of `kinpose train pixels`."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import TypeVar

import numpy as np
from rich.progress import Progress

from kinpose.assembly.pose import Pose
from kinpose.evaluation.parts import confusion, recall_and_iou
from kinpose.evidence.base import Evidence
from kinpose.evidence.sources import open_source
from kinpose.group.method import order_cues
from kinpose.group.model import GroupModel
from kinpose.independent.calibration import Calibration
from kinpose.joint import method as joint
from kinpose.labels.coco import CocoPhoto, read_coco
from kinpose.labels.parts import read_part_set
from kinpose.logistic import Logistic
from kinpose.parallel import in_parallel
from kinpose.photo import read_photo
from kinpose.pixels import method as pixels
from kinpose.pixels.cut import Cut, Problem, Proposal
from kinpose.pixels.model import Energy, Judgement, PixelModel
from kinpose.training.matching import joints_seen, least_visibility, ordered_pairs
from kinpose.training.pixels.examples import Example, PartExample, PeopleExample
from kinpose.training.pixels.judgement import fit_keep, mask_ious, newcomers, qualities
from kinpose.training.pixels.mask import fit_mask
from kinpose.training.pixels.weights import Cells, fit_weights
from kinpose.training.regression import fit_logistic

POTTS = (0.7, 1.5, 3.0)  # Any more, and borders in plain areas turn boxy.
SHIFTS = (0.3, 0.7, 1.1)  # Of all parts' biases: IoU is best a little past even odds.
EVERYBODY = Logistic({}, bias=1)

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Trainer:
    calibration: Calibration
    group: GroupModel
    threads: int
    progress: Progress

    def each(self, title: str, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        return list(self.progress.track(in_parallel(function, items, self.threads), len(items), description=title))

    def example(self, evidence: Evidence) -> Example:
        with ThreadPoolExecutor(1) as pool:
            together = joint.propose(evidence, self.calibration, self.group, pool)
        real = [p for p in together.proposals if self.group.member.chance(p.cues) >= self.group.least_member]
        return Example(evidence, pixels.propose(evidence, self.calibration), together, [p.poses[0] for p in real])

    def problem(self, evidence: Evidence, proposals: Sequence[Proposal], energy: Energy) -> Problem:
        with ThreadPoolExecutor(1) as pool:
            return Problem.of(evidence, proposals, energy, self.calibration.limbs, pool)

    def fit(self, network_sha256: str, people: Sequence[PeopleExample], parts: Sequence[PartExample]) -> PixelModel:
        energy = self.energy(people, parts)
        people = [(photo, example) for photo, example in people if example.alone and example.together.proposals]
        alone, _ = self.judgement([(photo, e.evidence, e.alone) for photo, e in people], energy)
        together, cuts = self.judgement(
            [(photo, e.together.evidence, e.together.proposals) for photo, e in people], energy
        )
        model = PixelModel(network_sha256, alone, together, self.group.visibility, 0.5, self.group.in_front, energy)
        return self.with_occlusion(model, people, cuts)

    def energy(self, people: Sequence[PeopleExample], parts: Sequence[PartExample]) -> Energy:
        limbs = self.calibration.limbs
        mask = fit_mask(parts, limbs)
        labelled: list[PeopleExample | PartExample] = [*people, *parts]
        samples = self.each("Weights", lambda pair: Cells.of(pair[0], pair[1], mask, limbs), labelled)
        return self.smoothed(Energy(mask, *fit_weights([cells for cells in samples if cells]), potts=0), people, parts)

    def smoothed(self, energy: Energy, people: Sequence[PeopleExample], parts: Sequence[PartExample]) -> Energy:
        """With the Potts weight and the shift that give the best IoUs of parts and of people, by grid search."""

        def trials(example: Example) -> Iterator[Cut]:
            problem = self.problem(example.together.evidence, [Proposal([p], [0], {}) for p in example.members], energy)
            for shift, potts in product(SHIFTS, POTTS):
                shifted = [replace(h, costs=h.costs - np.float32(shift)) for h in problem.hypotheses]
                yield replace(problem, hypotheses=shifted).solve(potts, EVERYBODY)

        # Composed people have unnaturally sharp edges.
        masked = [(p, e) for p, e in people if e.members and all(q.masked and q.depth is None for q in p.people)]
        parts = [pair for pair in parts if pair[1].members]
        by_person = self.each(
            "People", lambda p: [mask_ious(p[0], c).max(axis=1, initial=0) for c in trials(p[1])], masked
        )
        by_part = self.each("Parts", lambda p: [confusion(p[0], result.parts) for result in trials(p[1])], parts)
        figures = np.array([np.nanmean(recall_and_iou(total)[1]) for total in np.sum(by_part, axis=0)])
        figures += 100 * np.hstack(by_person).mean(axis=1) if masked else 0
        shift, potts = list(product(SHIFTS, POTTS))[figures.argmax()]
        return replace(energy, biases=energy.biases + shift, potts=potts)

    def judgement(
        self, photos: Sequence[tuple[CocoPhoto, Evidence, Sequence[Proposal]]], energy: Energy
    ) -> tuple[Judgement, list[Cut]]:
        judged = self.each("Label costs", lambda p: newcomers(p[0], self.problem(*p[1:], energy), energy.potts), photos)
        keep = fit_keep([pair for pairs in judged for pair in pairs])
        cuts = self.each("Cuts", lambda p: self.problem(*p[1:], energy).solve(energy.potts, keep), photos)
        scored = [
            pair
            for (photo, _, proposals), result in zip(photos, cuts, strict=True)
            for pair in qualities(photo, result, [proposals[k.proposal].poses[k.puppet] for k in result.kept])
        ]
        return Judgement(keep, fit_logistic(scored, "a person")), cuts

    def with_occlusion(self, model: PixelModel, people: Sequence[PeopleExample], cuts: Sequence[Cut]) -> PixelModel:
        read = [joint.Read.of(example.together, result) for (_, example), result in zip(people, cuts, strict=True)]
        photos = [photo for photo, _ in people]

        def posed(trial: PixelModel) -> list[tuple[CocoPhoto, list[Pose]]]:
            return [(photo, one.poses(self.calibration, trial)) for photo, one in zip(photos, read, strict=True)]

        seen = [
            pair
            for (photo, poses), one in zip(posed(model), read, strict=True)
            for pair in joints_seen(photo, poses, one.joint_cues)
        ]
        model = replace(model, visibility=fit_logistic(seen, "a joint"))
        model = replace(model, least_visibility=least_visibility(posed(model)))
        pairs = [
            (order_cues(one.outcomes, poses, pair, one.cut.owners), first_in_front)
            for (photo, poses), one in zip(posed(model), read, strict=True)
            for pair, first_in_front in ordered_pairs(photo, poses, one.cut.owners)
        ]
        return replace(model, in_front=fit_logistic(pairs, "one person who hides another", ridge=2, bias=False))


def fit_pixel_model(model: Path, sets: Sequence[Path], parts: Path, threads: int, progress: Progress) -> PixelModel:
    photos = [photo for folder in sets for photo in read_coco(folder / "labels.json", folder / "images")]
    part_photos = read_part_set(parts / "parts7", parts / "images")
    source = open_source(model, 1, "accurate")  # So that `joint` also meets the candidates of a second look.
    trainer = Trainer(Calibration.of(model, source.sha256), GroupModel.of(model, source.sha256), threads, progress)
    people = trainer.each("People", lambda photo: trainer.example(source.gather(photo.open())), photos)
    with_parts = trainer.each(
        "Parts", lambda photo: trainer.example(source.gather(read_photo(photo.path).image)), part_photos
    )
    kinds = [photo.kinds(example.evidence.pixels.size) for photo, example in zip(part_photos, with_parts, strict=True)]
    return trainer.fit(source.sha256, list(zip(photos, people, strict=True)), list(zip(kinds, with_parts, strict=True)))
