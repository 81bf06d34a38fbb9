"""How many drags a labeller needs: the worst joint goes to its true place until a person's OKS is 0.9.

python benchmarks/drags.py COCO N [NETWORK]

It runs on every Nth photo, and compares with the number of drags if no other joint followed.
"""

import sys
from pathlib import Path

import numpy as np

from kinpose import Estimator
from kinpose.core.skeleton import COCO_JOINTS, keypoint_oks
from kinpose.corrections import MoveJoint
from kinpose.datasets.coco import read_coco
from kinpose.evaluation.benchmark import keypoints_of
from kinpose.evaluation.occlusion import match_people

GOAL = 0.9


def errors(label, person):
    alike = keypoint_oks(keypoints_of(person)[: len(COCO_JOINTS)], label.joints[:, :2], label.area)
    return np.where(label.joints[:, 2] > 0, 1 - alike, 0) / (label.joints[:, 2] > 0).sum()


def drags(estimator, photo):
    """Yield, for each person who is found, the drags with followers and without."""
    scene, editor = estimator(photo.path), None
    for label, place in match_people(photo.people, [keypoints_of(person) for person in scene]):
        person, corrections = scene[place], []
        alone = int((np.sort(errors(label, person)).cumsum() > 1 - GOAL).sum())
        while (error := errors(label, person)).sum() > 1 - GOAL:
            editor = editor or estimator.edit(scene)
            corrections.append(MoveJoint(person.id, COCO_JOINTS[error.argmax()], *label.joints[error.argmax(), :2]))
            person = editor.solve(corrections).person(person.id)
        yield len(corrections), alone


if __name__ == "__main__":
    folder, estimator = Path(sys.argv[1]), Estimator(model=sys.argv[3] if sys.argv[3:] else None)
    photos = read_coco(folder / "labels.json", folder / "images")[:: int(sys.argv[2])]
    counts = np.array([count for photo in photos for count in drags(estimator, photo)])
    followed, alone = counts.sum(axis=0)
    print(f"{len(counts)} people: {followed} drags, against {alone} if nothing followed: {followed / alone:.2f}")
