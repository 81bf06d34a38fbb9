"""Learning the label cost, and what is read from a finished cut: scores, visibility and order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from kinpose.assembly.pose import Pose
from kinpose.grid import Floats
from kinpose.labels.coco import CocoPhoto
from kinpose.logistic import Cues, Logistic, logit
from kinpose.pixels.cut import Cut, Problem
from kinpose.training.matching import is_newcomer, pose_qualities
from kinpose.training.regression import fit_logistic

EVEN_ODDS = 1 / 3  # As in `net_people`, a missed person is twice as bad as a spare one.
BY_MERIT = Logistic({"merit": 1})


def newcomers(photo: CocoPhoto, problem: Problem, potts: float) -> list[tuple[Cues, Floats]]:
    """The first stage with the labels as its judge: each candidate's cues, and whether they were somebody new."""
    added: list[Pose] = []
    judged = []

    def verdict(index: int, cues: Cues) -> bool:
        judged.append((cues, new := is_newcomer(photo, pose := problem.choices[index][2], added)))
        if new == 1:
            added.append(pose)
        return bool(new == 1)

    problem.add(potts, BY_MERIT, verdict)
    return judged


def fit_keep(judged: Sequence[tuple[Cues, Floats]]) -> Logistic:
    keep = fit_logistic(judged, "a candidate")
    return replace(keep, bias=round(keep.bias - float(logit(EVEN_ODDS)), 4))


def qualities(photo: CocoPhoto, result: Cut, poses: Sequence[Pose]) -> Iterator[tuple[Cues, Floats]]:
    """For each person kept, the mean of their OKS and their mask's IoU, or whichever of the two is labelled."""
    masked = all(person.masked for person in photo.people)
    best_iou = mask_ious(photo, result).max(axis=0, initial=0) if masked else np.full(len(poses), np.nan)
    for kept, both in zip(result.kept, np.c_[pose_qualities(photo, poses), best_iou], strict=True):
        yield kept.cues, np.array(np.nan if np.isnan(both).all() else np.nanmean(both))


def mask_ious(photo: CocoPhoto, result: Cut) -> Floats:
    """(labelled people, kept people)."""
    masks, count = [person.mask() for person in photo.people], len(result.kept)
    sizes = np.bincount(result.owners.ravel(), minlength=count + 1)[1:]
    common = np.reshape(
        [np.bincount(result.owners[mask], minlength=count + 1)[1:] for mask in masks], (len(masks), count)
    )
    return np.asarray(common / np.maximum(sizes + np.reshape([mask.sum() for mask in masks], (-1, 1)) - common, 1))
