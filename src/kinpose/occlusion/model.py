"""The last stage: from a segmentation to visibility, a depth order and the people of a scene."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy import ndimage

from kinpose._utils.graphs import Pair
from kinpose.core.logistic import Logistic
from kinpose.core.pose import Segmentation
from kinpose.decode.limb_prior import LimbPrior
from kinpose.occlusion.depth_cues import beyond_stature, depth_cues, touching_pairs
from kinpose.occlusion.joint_states import build_joints, build_sticks
from kinpose.pose.group.scoring import VisibilityModel
from kinpose.scene import Person

Ordering: TypeAlias = Callable[[Sequence[float], Mapping[Pair, float]], list[int]]

EARLIER_MARGIN, EARLIER_NEARNESS = 1.5, 0.02  # What the last frame's order adds: to log odds, and for each place.
_AROUND = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)])


@dataclass(frozen=True)
class OcclusionModel:
    """How one method reasons about occlusion."""

    in_front: Logistic  # Reads `depth_cues`.
    ordering: Ordering  # `ranked_pairs` or `max_weight_order`.
    label_threshold: float  # On a hidden joint's score.
    limbs: LimbPrior
    visibility: VisibilityModel | None = None  # Reads the pixels too. Without one, the solver's visibility stands.

    def update_visibility(self, segmentation: Segmentation) -> Segmentation:
        """Judge each joint's visibility again, now that it is known whose pixels lie round it."""
        if not self.visibility:
            return segmentation
        poses = []
        for number, pose in enumerate(segmentation.poses, 1):
            near = segmentation.pixels.read(segmentation.owners, pose.xy[:, None] + _AROUND * pose.candidate.grid.step)
            own = (near == number).mean(axis=1)
            cues = {**pose.joint_cues, "mine": own, "theirs": (near > 0).mean(axis=1) - own}
            poses.append(self.visibility.apply(replace(pose, joint_cues=cues), cues["theirs"]))
        return replace(segmentation, poses=poses)

    def build_people(self, segmentation: Segmentation, earlier: Sequence[int] = ()) -> tuple[Person, ...]:
        """Build `Person` records from front to back, dropping poses with an empty mask.

        People are numbered from the front unless they were given, and `segmentation.owners` is renumbered in place to
        those ids. Given people keep the `earlier` order of their ids, unless the cues are clearly against it.
        """
        poses, owners = segmentation.poses, segmentation.owners
        if not poses:
            return ()
        windows, contacts = ndimage.find_objects(owners, len(poses)), touching_pairs(owners)
        margins = {pair: float(self.in_front.log_odds(depth_cues(segmentation, pair))) for pair in contacts}
        sizes = np.log([(pose.window or self.limbs.window_of(pose)).side for pose in poses])
        lows = np.array([window[0].stop - 0.1 * window[0].start if window else 0 for window in windows]) / len(owners)
        # Of people who do not touch, the lower is the nearer, unless size says otherwise, as for one who is lifted.
        nearness = (lows + beyond_stature(sizes - np.median(sizes))).tolist()
        ranks = {index: earlier.index(p.given.id) for index, p in enumerate(poses) if p.given and p.given.id in earlier}
        for first, second in contacts:
            if first in ranks and second in ranks:
                margins[first, second] += EARLIER_MARGIN * np.sign(ranks[second] - ranks[first])
        for index, rank in ranks.items():
            nearness[index] -= EARLIER_NEARNESS * (rank - len(earlier) / 2)
        order = [index for index in self.ordering(nearness, margins) if windows[index]]

        places = {index: place for place, index in enumerate(order)}
        ids = np.zeros(len(poses) + 1, np.uint16)
        ids[1:][order] = [given.id if (given := poses[index].given) else place + 1 for index, place in places.items()]
        for row in owners:  # Row by row, as indexing makes a 64-bit copy.
            row[:] = ids[row]
        behind: dict[int, list[int]] = {index: [] for index in order}
        for front, back in sorted(sorted(places[index] for index in pair) for pair in contacts):
            behind[order[back]].append(int(ids[order[front] + 1]))

        people = []
        for index in order:
            id, (rows, columns) = int(ids[index + 1]), windows[index]
            pose, box = poses[index], (columns.start, rows.start, columns.stop, rows.stop)
            joints, score = build_joints(pose, id, owners, self.label_threshold), round(pose.final_score, 4)
            sticks, extras = build_sticks(joints), pose.extra_keypoints
            people.append(Person(id, score, box, tuple(behind[index]), joints, sticks, extra_keypoints=extras))
        return tuple(people)
