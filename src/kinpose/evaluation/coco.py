"""Photos with COCO keypoints: poses, masks, hidden joints, occluders, sides and order."""

import re
from itertools import combinations, permutations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import trapezoid

from kinpose import models
from kinpose.core.geometry import Grid, box_iou
from kinpose.core.skeleton import ARMS, COCO_JOINTS, LEGS, LIMBS, Flag, Part, keypoint_oks
from kinpose.datasets.coco import CocoPhoto, LabelledPerson, read_coco
from kinpose.errors import LabelError
from kinpose.evaluation.benchmark import Benchmark, Curve, Observations, keypoints_of, percent
from kinpose.evaluation.occlusion import (
    LIMB_ENDS,
    MATCHING_OKS,
    PCP_THRESHOLD,
    hidden_under,
    known_order,
    limb_errors,
    match_people,
    on_neighbours,
    roc,
)
from kinpose.evaluation.precision import NO_MATCHES, average_precision, match_masks, match_poses
from kinpose.scene import Person, Scene

OVERLAP_IOU, NEIGHBOUR_IOU = 0.2, 0.1
PCP_THRESHOLDS = np.linspace(0.1, PCP_THRESHOLD, 9)

Match = tuple[LabelledPerson, Person]


class CocoBenchmark(Benchmark):
    """A set with `labels.json`, less the photos that the shipped network may have trained on."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        labelled = read_coco(folder / "labels.json", self.images)
        trained_on = set(map(int, models.TRAINED_COCO_IDS.read_text().split()))
        self.labelled = [photo for photo in labelled if not _is_training_photo(photo.path, trained_on)]
        self.photos = [photo.path for photo in self.labelled]
        left_out = f"{len(labelled) - len(self.photos)} of {len(labelled)}"
        note = f"Left out {left_out} photos: those of COCO that the shipped network may have trained on."
        if not self.photos:
            raise LabelError(f"{folder} has no photo to measure. {note}")
        self.notes.append(note)

    def measure(self, index: int, scene: Scene) -> Observations:
        photo = self.labelled[index]
        photo.check_size((scene.image.width, scene.image.height))
        poses, scores = [keypoints_of(person) for person in scene], [person.score for person in scene]
        matches = [(labelled, scene[place]) for labelled, place in match_people(photo.people, poses)]
        pose_rows = match_poses(photo, poses, scores)
        all_masked = all(person.masked for person in photo.people)
        return {
            "poses": pose_rows,
            "overlap_poses": pose_rows if _overlap(photo) else NO_MATCHES,
            "masks": match_masks(photo, [scene.mask(person) for person in scene], scores) if all_masked else NO_MATCHES,
            "found": np.arange(sum(person.posed for person in photo.people)) < len(matches),
            "clean": np.arange(sum(person.posed for person in photo.people))
            < sum(_is_clean(*match) for match in matches),
            "stolen": np.array([stolen for match in matches for stolen in _stolen(*match, photo)], bool),
            "doubts": np.reshape([row for match in matches for row in _hidden_scores(*match)], (-1, 2)),
            "limbs": np.ravel(
                [limb_errors(labelled, keypoints_of(person), _seen(person)) for labelled, person in matches]
            ),
            "sides": np.array([right for labelled, _ in matches for right in _sides(labelled, scene)], bool),
            **_between_people(matches, scene),
        }

    def figures(self, observations: Observations) -> dict[str, float]:
        hidden = observations["doubts"][:, 1] > 0
        false, true = (
            roc(observations["doubts"][:, 0], hidden) if 0 < hidden.sum() < len(hidden) else ([0, 1], [np.nan] * 2)
        )
        return {
            "pose_ap": average_precision(observations["poses"]),
            "overlap_pose_ap": average_precision(observations["overlap_poses"]),
            "mask_ap": average_precision(observations["masks"]),
            "people_found": percent(observations["found"]),
            "clean_people": percent(observations["clean"]),
            "stolen_per_1000_joints": 10 * percent(observations["stolen"]),
            "hidden_auc": 100 * float(trapezoid(true, false)),
            "occlusion_pcp": percent(observations["limbs"] <= PCP_THRESHOLD),
            "hidden_by_accuracy": percent(observations["occluders"]),
            "side_accuracy": percent(observations["sides"]),
            "order_accuracy": percent(observations["order"]),
        }

    def curves(self, observations: Observations) -> dict[str, Curve]:
        pcp = [percent(observations["limbs"] <= threshold) for threshold in PCP_THRESHOLDS]
        curves = {
            "occlusion_pcp": Curve("Error allowed, in limb lengths", "Limbs right (%)", PCP_THRESHOLDS.tolist(), pcp)
        }
        hidden = observations["doubts"][:, 1] > 0
        if 0 < hidden.sum() < len(hidden):
            false, true = roc(observations["doubts"][:, 0], hidden)
            rates = np.linspace(0, 1, 101)
            curves["occlusion_roc"] = Curve(
                "Visible joints called hidden (%)",
                "Hidden joints called hidden (%)",
                (100 * rates).tolist(),
                (100 * np.interp(rates, false, true)).tolist(),
            )
        return curves


def _is_training_photo(path: Path, trained_on: set[int]) -> bool:
    """Tell by a COCO name. Even ids are for training, but for multiples of 8, which calibrate. train2017 gave more."""
    if not (name := re.fullmatch(r"(?:COCO_\w+_)?(000000\d{6})", path.stem)):
        return False
    id = int(name[1])
    return id in trained_on or (id % 2 == 0 and id % 8 != 0)


def _overlap(photo: CocoPhoto) -> bool:
    boxes = [person.box for person in photo.people if person.posed]
    return any(box_iou(box, other) > OVERLAP_IOU for box, other in combinations(boxes, 2))


def _seen(person: Person) -> NDArray[np.bool_]:
    return np.array([person.joints[name].state == "visible" for name in COCO_JOINTS])


def _is_clean(labelled: LabelledPerson, person: Person) -> bool:
    """Return whether a labeller would need to place none of a person's labelled joints."""
    near = keypoint_oks(keypoints_of(person)[: len(COCO_JOINTS)], labelled.joints[:, :2], labelled.area) >= MATCHING_OKS
    placed = [person.joints[name].state in ("visible", "hidden") for name in COCO_JOINTS]
    return bool((near & placed)[labelled.joints[:, 2] > Flag.ABSENT].all())


def _stolen(labelled: LabelledPerson, person: Person, photo: CocoPhoto) -> list[bool]:
    """Return whether each arm and leg joint that is called visible is a neighbour's. Empty without a neighbour."""
    near = [o for o in photo.people if o is not labelled and o.posed and box_iou(o.box, labelled.box) > NEIGHBOUR_IOU]
    return list(on_neighbours(labelled, near, keypoints_of(person))[_seen(person)[ARMS + LEGS]]) if near else []


def _hidden_scores(labelled: LabelledPerson, person: Person) -> list[tuple[float, bool]]:
    flags = zip(COCO_JOINTS, labelled.joints[:, 2], strict=True)
    return [(1 - person.joints[name].visibility, flag == Flag.HIDDEN) for name, flag in flags if flag > Flag.ABSENT]


def _sides(labelled: LabelledPerson, scene: Scene) -> list[bool]:
    """Return whether the side is right, at the middle of each seen limb that the part image calls a limb."""
    ends = labelled.joints[LIMB_ENDS]
    pixels = Grid.of_pixels(scene.image.width, scene.image.height)
    given = pixels.read(scene.part_image, np.floor(ends[..., :2].mean(axis=1)))
    counts = (ends[..., 2] == Flag.VISIBLE).all(axis=1) & (given >= Part.LEFT_UPPER_ARM)
    return list((given % 2 == np.array(list(LIMBS)) % 2)[counts])


def _between_people(matches: list[Match], scene: Scene) -> Observations:
    masks = {labelled: labelled.mask() for labelled, _ in matches if labelled.masked}
    occluders, order = [], []
    for (front, front_found), (back, back_found) in permutations(matches, 2):
        if front.masked and (covered := hidden_under(back, masks[front])).any():
            occluders += [
                back_found.joints[COCO_JOINTS[j]].hidden_by == front_found.id for j in np.flatnonzero(covered)
            ]
        if front.masked and back.masked and known_order((front, back), (masks[front], masks[back])):
            order.append(scene.place(front_found) < scene.place(back_found))
    return {"occluders": np.array(occluders, bool), "order": np.array(order, bool)}
