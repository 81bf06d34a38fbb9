"""The CRF segmenter: from proposed poses to those that are people, and every pixel's owner and part."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from PIL import Image
from scipy import special

from kinpose.core.evidence import Evidence
from kinpose.core.logistic import Cues, Logistic
from kinpose.core.pose import Pose, Segmentation
from kinpose.core.skeleton import ELBOWS, WRISTS
from kinpose.decode.limb_prior import LimbPrior
from kinpose.segment.crf.edges import upsample_labels
from kinpose.segment.crf.expansion import PARTS, Labelling
from kinpose.segment.crf.field import Field
from kinpose.segment.crf.islands import remove_islands
from kinpose.segment.crf.model import Energy, InstanceModel
from kinpose.segment.crf.selection import Oracle, Unaries, add_instances, expand_until_converged
from kinpose.segment.crf.terms import Terms
from kinpose.segment.outlines import refine_outlines

PART_SHARE = 0.5  # Of the Potts cost, between two parts of one person.
HAND_SHARE = 0.25  # Of a forearm: how far the middle of the hand lies beyond the wrist.
ENERGY_GAP_COST = 0.25  # What a unit of an alternative's energy gap costs in each of its cells.


@dataclass(frozen=True)
class CrfSegmenter:
    """A `Segmenter` that needs no NMS: a duplicate explains too few pixels to pay its label cost."""

    selects_people: ClassVar[bool] = True

    energy: Energy
    instances: InstanceModel
    limbs: LimbPrior

    def segment(self, poses: Sequence[Pose], evidence: Evidence, pool: Executor) -> Segmentation:
        """Return the poses that pay their label cost, each as its best alternative and rescored, with their pixels."""
        if not poses:
            return Segmentation.blank([], evidence.pixels)
        crf = Crf.of(evidence, poses, self.energy, self.limbs, pool)
        result = self.instances.rescore(crf.solve(self.energy.potts, self.instances.keep))
        if evidence.edge_model:
            refine_outlines(result, evidence.photo, evidence.edge_model, pool)
        return result


@dataclass(frozen=True)
class Crf:
    """Eq. 1 for one photo."""

    photo: Image.Image
    field: Field
    poses: list[Pose]
    unaries: list[Unaries]  # For each pose.

    @classmethod
    def of(cls, evidence: Evidence, poses: Sequence[Pose], energy: Energy, limbs: LimbPrior, pool: Executor) -> Self:
        """Compute the terms for one or more proposed poses. A pose with an empty mask is left out."""
        field = Field.of(evidence, [pose.candidate for pose in poses])
        chosen = list(filter(None, pool.map(lambda pose: _best_alternative(pose, field, energy, limbs), poses)))
        return cls(evidence.photo, field, [pose for pose, _ in chosen], [unaries for _, unaries in chosen])

    def add(self, potts: float, keep: Logistic, oracle: Oracle | None = None) -> tuple[Labelling, dict[int, Cues]]:
        """Run `add_instances` from an empty labelling. Returns that labelling, and the cues of the poses added."""
        labelling = Labelling.empty(np.float32(potts) * self.field.borders, PART_SHARE)
        return labelling, add_instances(self.unaries, labelling, keep, oracle)

    def solve(self, potts: float, keep: Logistic) -> Segmentation:
        """Minimise the energy, and upsample the labels to the photo. The poses gain cues for what they explain."""
        labelling, added = self.add(potts, keep)
        expand_until_converged(self.unaries, labelling, list(added))
        for index in added:
            pose = self.poses[index]
            hands = (1 + HAND_SHARE) * pose.xy[WRISTS] - HAND_SHARE * pose.xy[ELBOWS]
            points = np.vstack([pose.xy[pose.seen], hands[pose.seen[WRISTS]]])
            joints = np.rint(self.field.grid.to_cells(points)).astype(int)
            remove_islands(labelling.labels, index + 1, self.unaries[index].window, joints)
        cells = np.bincount(labelling.owners.ravel(), minlength=len(self.poses) + 1)
        kept, numbers = [], np.zeros(len(cells), np.int64)
        for index in sorted(index for index in added if cells[index + 1] or self.poses[index].given):
            window, count = self.unaries[index].window, max(cells[index + 1], 1)
            gain = -(labelling.costs[window] + self.unaries[index].external)[
                labelling.labels[window] // PARTS == index + 1
            ].sum()
            cues = {**added[index], "won": np.log(count / self.unaries[index].area), "margin": gain / count}
            kept.append(self.poses[index].with_cues(cues))
            numbers[index + 1] = len(kept)
        labels = PARTS * numbers[labelling.owners] + labelling.labels % PARTS
        return Segmentation(kept, *upsample_labels(labels, self.field, self.photo))


def _best_alternative(pose: Pose, field: Field, energy: Energy, limbs: LimbPrior) -> tuple[Pose, Unaries] | None:
    """Choose among a pose and its alternatives by their unary gain. They are one person, so at most one can stay."""
    if not (terms := Terms.of(pose, field, energy.mask, limbs)):
        return None
    cues = {**pose.cues, "merit": special.logit(pose.score)}
    coarse = terms.thinned(float(pose.candidate.grid.step[0]))  # They differ by no less than a cell of their maps.

    def net_gain(option: Pose) -> float:
        unaries = Unaries.of(coarse.with_pose(option, energy.mask, limbs), energy, cues)
        return (unaries.unary_gain() - unaries.balance) / unaries.area - ENERGY_GAP_COST * option.energy_gap

    if pose.alternatives and (best := max((pose, *pose.alternatives), key=net_gain)) is not pose:
        pose, terms = best, terms.with_pose(best, energy.mask, limbs)
    return pose, Unaries.of(terms, energy, cues, bool(pose.given))
