"""What the labels say of the poses that a method found: the targets that every method is fitted to."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from kinpose.core.geometry import Floats, box_iou
from kinpose.core.logistic import Cues, Logistic
from kinpose.core.pose import Pose, Segmentation
from kinpose.core.skeleton import COCO_JOINTS, FACE, JOINTS, Flag, keypoint_oks
from kinpose.datasets.coco import CocoPhoto, LabelledPerson
from kinpose.evaluation.occlusion import MATCHING_OKS, PCP_THRESHOLD, known_order, limb_errors, match_people, oks
from kinpose.occlusion.depth_cues import depth_cues, touching_pairs
from kinpose.training.regression import fit_logistic

SAME_PERSON_OKS, SAME_PERSON_IOU = 0.3, 0.4


def same_person(person: LabelledPerson, pose: Pose) -> bool:
    """Return whether a pose is of this labelled person, by box, OKS or face."""
    same_box = box_iou(person.box, pose.candidate.box) >= SAME_PERSON_IOU
    return bool(same_box or (person.posed and (oks(person, pose.xy) >= SAME_PERSON_OKS or _same_face(person, pose))))


def _same_face(person: LabelledPerson, pose: Pose) -> bool:
    """Compare the faces alone, as a pose in the back row may borrow the front row's body."""
    alike = keypoint_oks(pose.xy[: len(COCO_JOINTS)], person.joints[:, :2], person.area)[FACE]
    seen = person.joints[FACE, 2] == Flag.VISIBLE
    return bool(seen.sum() >= 3 and alike[seen].mean() >= SAME_PERSON_OKS)


def people_found(photo: CocoPhoto, poses: Sequence[Pose]) -> int:
    """Count the labelled people whom the poses find. Each pose counts for one at most."""
    same = [same_person(person, pose) for person in photo.people for pose in poses]
    table = np.reshape(same, (len(photo.people), len(poses)))
    return int(table[linear_sum_assignment(table, maximize=True)].sum())


def net_people_found(photo: CocoPhoto, poses: Sequence[Pose]) -> float:
    """Count the people found, less half of the poses left over. AP would hardly notice a low-scoring duplicate."""
    found = people_found(photo, poses)
    return 0 if photo.crowded else found - (len(poses) - found) / 2


def is_new_person(photo: CocoPhoto, pose: Pose, earlier: Sequence[Pose]) -> Floats:
    """Return 1 if a pose is a labelled person whom no earlier one is, else 0, or NaN in an unlabelled crowd."""
    if photo.crowded and not any(same_person(person, pose) for person in photo.people):
        return np.array(np.nan)
    return np.array(float(people_found(photo, [*earlier, pose]) > people_found(photo, earlier)))


def pose_qualities(photo: CocoPhoto, poses: Sequence[Pose]) -> Floats:
    """Return each pose's OKS with a person whom no better pose took, or NaN for somebody with no keypoints."""
    left, qualities = [person for person in photo.people if person.posed], np.zeros(len(poses))
    for index, pose in sorted(enumerate(poses), key=lambda entry: -entry[1].score):
        likeness = [oks(person, pose.xy) for person in left]
        qualities[index] = max(likeness, default=0)
        if qualities[index] >= MATCHING_OKS:
            left.pop(int(np.argmax(likeness)))
        elif any(same_person(person, pose) for person in photo.people if not person.posed):
            qualities[index] = np.nan
    return qualities


def visibility_examples(photo: CocoPhoto, poses: Sequence[Pose]) -> Iterator[tuple[Cues, Floats]]:
    """Yield each matched pose's joint cues, and whether each joint is seen: NaN with no label or no position."""
    for person, index in match_people(photo.people, [pose.xy for pose in poses]):
        seen = np.full(len(JOINTS), np.nan)
        seen[: len(COCO_JOINTS)] = person.joints[:, 2] == Flag.VISIBLE
        yield poses[index].joint_cues, np.where(poses[index].confidence > 0, seen, np.nan)


def fit_visibility_threshold(posed: Sequence[tuple[CocoPhoto, Sequence[Pose]]]) -> float:
    """Return the threshold on visibility that gives the best occlusion-aware PCP."""
    matches = [
        (person, poses[i]) for photo, poses in posed for person, i in match_people(photo.people, [p.xy for p in poses])
    ]

    def limbs_right(least: float) -> int:
        return sum(
            int((limb_errors(person, p.xy, p.visibility >= least) <= PCP_THRESHOLD).sum()) for person, p in matches
        )

    return max((0.5, 0.55, 0.6, 0.65, 0.7), key=limbs_right)


def fit_label_threshold(posed: Iterable[tuple[CocoPhoto, Sequence[Pose]]]) -> float:
    """Return the score below which an unseen joint is no help to a labeller, being more often wrong than right."""
    gains = dict.fromkeys((0.05, 0.1, 0.15, 0.2, 0.25, 0.3), 0)
    for photo, poses in posed:
        for person, index in match_people(photo.people, [pose.xy for pose in poses]):
            pose, labelled = poses[index], np.flatnonzero(person.joints[:, 2] > Flag.ABSENT)
            right = keypoint_oks(pose.xy[: len(COCO_JOINTS)], person.joints[:, :2], person.area) >= MATCHING_OKS
            for threshold in gains:
                kept = labelled[~pose.seen[labelled] & (pose.confidence[labelled] >= threshold)]
                gains[threshold] += int((2 * right[kept] - 1).sum())
    return max(gains, key=gains.__getitem__)


def fit_depth_order(segmented: Iterable[tuple[CocoPhoto, Segmentation]]) -> Logistic:
    """Fit the classifier of `depth_cues` to the touching people whose order the labels tell.

    A missing mask is model-labelled.
    """
    examples = []
    for photo, segmentation in segmented:
        people = {index: person for person, index in match_people(photo.people, [p.xy for p in segmentation.poses])}
        for pair in touching_pairs(owners := segmentation.owners):
            if set(pair) <= set(people):
                masks = [people[index].mask() if people[index].masked else owners == index + 1 for index in pair]
                if (first_in_front := known_order([people[index] for index in pair], masks)) is not None:
                    examples.append((depth_cues(segmentation, pair), np.array(float(first_in_front))))
    return fit_logistic(examples, "one person who hides another", ridge=2, bias=False)
