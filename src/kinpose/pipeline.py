"""The stages in order. A method is a pair of a pose solver and a segmenter.

evidence -> decode -> pose -> segment -> occlusion -> Scene
              ^        |
              +-refine-+
"""

import hashlib
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Protocol, Self

from PIL import Image

from kinpose.core.constraints import Constraints
from kinpose.core.evidence import Evidence
from kinpose.core.geometry import Grid
from kinpose.core.options import PIXEL_METHODS, Method
from kinpose.core.pose import Pose, Segmentation
from kinpose.decode.calibration import Calibration
from kinpose.decode.external import without_shared_limbs
from kinpose.decode.keypoints import Decoder
from kinpose.decode.nms import filter_people
from kinpose.evidence.refine import mask_box, query_again
from kinpose.models.manifest import Model
from kinpose.occlusion.model import OcclusionModel
from kinpose.occlusion.order import max_weight_order, ranked_pairs
from kinpose.pose.group.model import GroupModel
from kinpose.pose.group.scoring import VisibilityModel
from kinpose.pose.group.solver import GroupSolver
from kinpose.pose.independent import IndependentSolver
from kinpose.scene import ImageInfo, MadeBy, Scene
from kinpose.segment.argmax import ArgmaxSegmenter
from kinpose.segment.crf.model import PixelModel
from kinpose.segment.crf.segmenter import CrfSegmenter
from kinpose.segment.hands import return_hands
from kinpose.segment.overrides import apply_overrides

DOUBTFUL = 0.1  # The probability of being a person, below which a candidate is not worth a joint model's time.


class PoseSolver(Protocol):
    """Takes a decoded pose for each candidate, and decides who is there and where their joints are."""

    def select(self, poses: Sequence[Pose]) -> list[Pose]:
        """Return those that are people, best first, with their joints unchanged."""

    def solve(self, poses: Sequence[Pose], pixels: Grid, pool: Executor) -> list[Pose]:
        """Return the final pose of each person."""

    def propose(self, poses: Sequence[Pose], pixels: Grid, pool: Executor) -> list[Pose]:
        """Return more poses than there are people, with alternatives, for a segmenter that selects among them."""


class Segmenter(Protocol):
    """Gives each pixel to one pose, and to one of its parts."""

    selects_people: ClassVar[bool]

    def segment(self, poses: Sequence[Pose], evidence: Evidence, pool: Executor) -> Segmentation:
        """Return the poses that it keeps, with their pixels."""


@dataclass(frozen=True)
class Pipeline:
    """One method, from evidence to a scene. It reads no file and runs no model of its own.

    The two optional models are its two switches. With `group`, poses are chosen together. With `crf`, pixels are
    labelled by graph cuts. With both, the evidence is also refined, and the pixels decide visibility and who owns a
    hand on a shoulder.
    """

    calibration: Calibration
    group: GroupModel | None = None
    crf: PixelModel | None = None
    threads: int = 1

    @classmethod
    def for_method(cls, method: Method, model: Model, threads: int) -> Self:
        """Load only the fitted files that `method` needs, so a model that is fitted halfway still serves."""
        calibration = Calibration.of(model)
        group = GroupModel.of(model) if method in ("group", "joint") else None
        return cls(calibration, group, PixelModel.of(model) if method in PIXEL_METHODS else None, threads)

    def run(self, evidence: Evidence, constraints: Constraints, image: ImageInfo, made_by: MadeBy) -> Scene:
        """Return the scene that best fits `evidence` and obeys `constraints`. It records `image` and `made_by`."""
        return self.assemble(self.segment(evidence, constraints), evidence.photo, image, made_by)

    def segment(self, evidence: Evidence, constraints: Constraints) -> Segmentation:
        """Run the stages up to the people's poses and pixels."""
        with ThreadPoolExecutor(self.threads) as pool:
            decode = Decoder(constraints, self.calibration, pool)
            poses = decode(evidence := self._refined(evidence, constraints, decode, pool))
            solve = self.solver.propose if self.segmenter.selects_people else self.solver.solve
            segmentation = self.segmenter.segment(solve(poses, evidence.pixels, pool), evidence, pool)
        segmentation = self.occlusion.update_visibility(segmentation)
        if self.group and self.crf:
            segmentation = return_hands(segmentation, self.calibration.limbs)
        apply_overrides(segmentation)
        return segmentation

    def assemble(
        self,
        segmentation: Segmentation,
        photo: Image.Image,
        image: ImageInfo,
        made_by: MadeBy,
        earlier: Sequence[int] = (),
    ) -> Scene:
        """Run the last stage, which uses up `segmentation`. `earlier` is the last frame's order of the given ids."""
        people = self.occlusion.build_people(segmentation, earlier)
        return Scene(people, segmentation.owners, segmentation.parts, image, made_by, photo)

    def refine(self, evidence: Evidence, constraints: Constraints) -> Evidence:
        """Return the evidence that `run` would end up with, which `run` then takes as it is."""
        with ThreadPoolExecutor(self.threads) as pool:
            return self._refined(evidence, constraints, Decoder(constraints, self.calibration, pool), pool)

    def _refined(self, evidence: Evidence, constraints: Constraints, decode: Decoder, pool: Executor) -> Evidence:
        if self.group and self.crf and not any(person.joints for person in constraints.people or ()):
            evidence = refine(evidence, decode, self.solver, pool, find_missed=constraints.people is None)
        return self._with_external_masks(self._with_external_poses(evidence, decode, pool), decode, pool)

    def _with_external_masks(self, evidence: Evidence, decode: Decoder, pool: Executor) -> Evidence:
        """Ask the mask model, if there is one, about the people with their final poses."""
        if not evidence.mask_model:
            return evidence
        poses = decode(evidence)
        people = self.solver.solve(poses, evidence.pixels, pool)
        masks = dict(zip((id(person.candidate) for person in people), evidence.mask_model(people), strict=True))
        candidates = [
            replace(candidate, external_mask=masks.get(id(pose.candidate)))
            for candidate, pose in zip(evidence.candidates, poses, strict=True)
        ]
        return replace(evidence, candidates=candidates, mask_model=None)

    def _with_external_poses(self, evidence: Evidence, decode: Decoder, pool: Executor) -> Evidence:
        """Ask the joint model, if there is one, about each candidate who may be a person."""
        if not evidence.joint_model:
            return evidence
        poses = decode(evidence)
        people = self.solver.select(poses)
        members = [person.candidate for person in people]
        boxes = {
            id(pose.candidate): pose.given.box if pose.given else mask_box(pose.candidate, members, evidence.pixels)
            for pose in (*people, *filter_people(poses, self.calibration, DOUBTFUL))
        }
        external = dict(zip(boxes, pool.map(evidence.joint_model, boxes.values()), strict=True))
        keys = [id(person.candidate) for person in people]
        external |= zip(keys, without_shared_limbs(people, [external[key] for key in keys]), strict=True)
        candidates = [
            replace(candidate, external=external.get(id(pose.candidate)))
            for candidate, pose in zip(evidence.candidates, poses, strict=True)
        ]
        return replace(evidence, candidates=candidates, joint_model=None)

    @cached_property
    def solver(self) -> PoseSolver:
        """The pose stage."""
        return GroupSolver(self.calibration, self.group) if self.group else IndependentSolver(self.calibration)

    @cached_property
    def segmenter(self) -> Segmenter:
        """The segmentation stage. The CRF has label costs for each solver's proposals."""
        if not self.crf:
            return ArgmaxSegmenter(self.calibration.argmax)
        return CrfSegmenter(self.crf.energy, self.crf.joint if self.group else self.crf.pixels, self.calibration.limbs)

    @cached_property
    def occlusion(self) -> OcclusionModel:
        """The occlusion stage."""
        threshold, limbs = self.calibration.thresholds.label, self.calibration.limbs
        if not self.group:
            return OcclusionModel(self.calibration.in_front, ranked_pairs, threshold, limbs)
        if not self.crf:
            return OcclusionModel(self.group.in_front, max_weight_order, threshold, limbs)
        visibility = VisibilityModel(self.crf.visibility, self.crf.visibility_threshold, self.calibration.placed)
        return OcclusionModel(self.crf.in_front, max_weight_order, threshold, limbs, visibility)

    @property
    def fitted_sha256(self) -> str:
        """The hash of all its fitted numbers."""
        files = (fitted.to_json() for fitted in (self.calibration, self.group, self.crf) if fitted)
        return hashlib.sha256("".join(files).encode()).hexdigest()


def refine(evidence: Evidence, decode: Decoder, solver: PoseSolver, pool: Executor, *, find_missed: bool) -> Evidence:
    """Run the pipeline's only loop: decode, select the people, and query the source again with what is now known."""
    if not evidence.refiner:
        return evidence
    return query_again(evidence, evidence.refiner, solver.select(decode(evidence)), pool, find_missed=find_missed)
