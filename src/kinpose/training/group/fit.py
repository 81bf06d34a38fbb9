"""All the steps of `kinpose train group`."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from rich.progress import Progress

from kinpose._utils.parallel import parallel_map
from kinpose.core.constraints import Constraints
from kinpose.core.evidence import Evidence
from kinpose.core.geometry import Floats
from kinpose.core.logistic import Cues, Logistic
from kinpose.core.options import SourceOptions
from kinpose.core.pose import Pose
from kinpose.core.skeleton import ARMS, COCO_JOINTS, LEGS, Flag, keypoint_oks
from kinpose.datasets.coco import CocoPhoto, LabelledPerson, read_coco
from kinpose.decode.calibration import Calibration
from kinpose.decode.keypoints import decode_poses
from kinpose.evaluation.occlusion import PCP_THRESHOLD, limb_errors, on_neighbours
from kinpose.evidence.sources import open_source
from kinpose.models.manifest import Model
from kinpose.pose.group.inference import Graph, choose_puppets
from kinpose.pose.group.membership import classify_by, select_members
from kinpose.pose.group.model import GroupModel
from kinpose.pose.group.pairwise import NEGLIGIBLE_COST, PAIRWISE_TERMS
from kinpose.pose.group.puppets import Puppets
from kinpose.pose.group.scoring import score_pose
from kinpose.pose.group.solver import GroupSolver
from kinpose.segment.argmax import ArgmaxSegmenter
from kinpose.training.group.body import fit_body
from kinpose.training.group.truth import Example
from kinpose.training.group.weights import START, TERMS, UNARY, Problem, best_of, generate_constraints, grid_points
from kinpose.training.matching import (
    fit_depth_order,
    fit_visibility_threshold,
    is_new_person,
    net_people_found,
    pose_qualities,
    visibility_examples,
)
from kinpose.training.regression import fit_logistic

TRAINING_PUPPETS = 50  # For each person: the likeliest at the start.
EXPLORING = {name: weight or 0.01 for name, weight in START.items()}  # A term of weight 0 would not be computed.
STOLEN_LOSS = 0.05  # For a joint that is called seen on somebody else's: about as much again as its OKS costs.
PCP_SHARE = 0.25  # Of a puppet's loss. The rest is its OKS.

Decoded = tuple[CocoPhoto, list[Pose]]


def fit_group_model(model: Model, sets: Sequence[Path], threads: int, progress: Progress) -> GroupModel:
    """Run a calibrated model on COCO sets, and fit the group solver to it."""
    photos = [photo for folder in sets for photo in read_coco(folder / "labels.json", folder / "images")]
    source, calibration = open_source(model, SourceOptions()), Calibration.of(model)
    evidence = parallel_map(lambda photo: source.gather(photo.open()), photos, threads)
    labelled = list(zip(photos, progress.track(evidence, len(photos), description="Photos"), strict=True))
    with ThreadPoolExecutor(threads) as pool:
        return fit(model.sha256, labelled, calibration, pool, progress)


def fit(
    model_sha256: str,
    labelled: Sequence[tuple[CocoPhoto, Evidence]],
    calibration: Calibration,
    pool: Executor,
    progress: Progress,
) -> GroupModel:
    """Fit in the order of inference: membership, the body's statistics, the weights, and last the probabilities."""
    decoded = [(photo, decode_poses(evidence, Constraints(), calibration, pool)) for photo, evidence in labelled]
    member, threshold = _fit_membership(decoded, calibration)
    examples = [
        Example.of(
            photo, evidence, select_members(poses, calibration, classify_by(member, threshold)), calibration.limbs
        )
        for (photo, evidence), (_, poses) in zip(labelled, decoded, strict=True)
    ]
    blank, body = Logistic({}), fit_body(examples, calibration.limbs)
    model = GroupModel(model_sha256, member, threshold, EXPLORING, blank, 0.5, blank, blank, body)
    graphs = [Graph.of(example.members, calibration.limbs, body.reach) for example in examples]

    def sampled(model: GroupModel) -> Iterator[list[Puppets]]:
        for example, graph in progress.track(list(zip(examples, graphs, strict=True)), description="Puppets"):
            yield GroupSolver(calibration, model).puppets(graph, example.evidence.pixels, pool)

    problem = problem_of(examples, graphs, sampled(model), model)
    trials = pool.map(partial(generate_constraints, problem), points := grid_points())
    model = model.replace(weights=best_of(problem, progress.track(trials, len(points), description="Weights")))
    solver = GroupSolver(calibration, model)
    choices = (
        (graph, choose_puppets(graph, own, model, pool)) for graph, own in zip(graphs, sampled(model), strict=True)
    )
    poses = [[solver.pose(graph, person, chosen) for person in range(len(chosen))] for graph, chosen in choices]
    return fit_probabilities(list(zip(examples, poses, strict=True)), calibration, model)


def _fit_membership(decoded: Sequence[Decoded], calibration: Calibration) -> tuple[Logistic, float]:
    examples = [example for photo, poses in decoded for example in _membership_examples(photo, poses, calibration)]
    member = fit_logistic(examples, "a person beside another")

    def found(threshold: float) -> float:
        is_new = classify_by(member, threshold)
        return sum(net_people_found(photo, select_members(poses, calibration, is_new)) for photo, poses in decoded)

    return member, max((0.6, 0.5, 0.4, 0.3), key=found)


def _membership_examples(photo: CocoPhoto, poses: list[Pose], calibration: Calibration) -> list[tuple[Cues, Floats]]:
    """Return the cues of each pose that is near a member, and whether the labels call it a new person."""
    examples: list[tuple[Cues, Floats]] = []

    def is_new(pose: Pose, members: Sequence[Pose]) -> bool:
        examples.append((pose.cues, new := is_new_person(photo, pose, members)))
        return bool(new == 1)

    select_members(poses, calibration, is_new)
    return examples


def problem_of(
    examples: Sequence[Example], graphs: Sequence[Graph], proposals: Iterator[list[Puppets]], model: GroupModel
) -> Problem:
    """Collect all photos' best puppets, with their terms and losses, for learning the weights."""
    terms: list[Floats] = []
    losses, pairwise = [], {}
    for example, graph, puppets in zip(examples, graphs, proposals, strict=True):
        kept = [own.top(model.weights, TRAINING_PUPPETS) for own in puppets]
        for first, second in graph.edges:
            costs = np.array([term(kept[first], kept[second], model.body) for term in PAIRWISE_TERMS.values()])
            if np.ptp(costs, axis=(1, 2)).max() > NEGLIGIBLE_COST:
                pairwise[len(terms) + first, len(terms) + second] = costs
        terms += [np.column_stack([own.terms[name] for name in TERMS[:UNARY]]) for own in kept]
        for index, own in enumerate(kept):
            truth = example.truths.get(index)
            losses.append(_losses(truth.person, example.photo, own) if truth else np.zeros(len(own.states)))
    return Problem(terms, losses, pairwise)


def _losses(person: LabelledPerson, photo: CocoPhoto, puppets: Puppets) -> Floats:
    alike = keypoint_oks(puppets.xy[:, : len(COCO_JOINTS)], person.joints[:, :2], person.area)
    right = [limb_errors(person, *puppet) <= PCP_THRESHOLD for puppet in zip(puppets.xy, puppets.seen, strict=True)]
    return np.asarray(
        1
        - (1 - PCP_SHARE) * alike[:, person.joints[:, 2] > Flag.ABSENT].mean(axis=1)
        - PCP_SHARE * np.mean(right, axis=1)
        + STOLEN_LOSS * (on_neighbours(person, photo.people, puppets.xy) & puppets.seen[:, ARMS + LEGS]).sum(axis=1)
    )


def fit_probabilities(
    solved: Sequence[tuple[Example, list[Pose]]], calibration: Calibration, model: GroupModel
) -> GroupModel:
    """Fit the classifiers that read the chosen puppets: visibility, score and depth order."""

    def scored(trial: GroupModel) -> list[tuple[CocoPhoto, list[Pose]]]:
        return [(example.photo, [score_pose(p, calibration, trial) for p in poses]) for example, poses in solved]

    seen: list[tuple[Cues, Floats]] = []
    qualities: list[tuple[Cues, Floats]] = []
    for photo, poses in scored(model):
        seen += visibility_examples(photo, poses)
        qualities += zip([pose.cues for pose in poses], pose_qualities(photo, poses), strict=True)
    model = model.replace(visibility=fit_logistic(seen, "a joint"), score=fit_logistic(qualities, "a pose"))
    model = model.replace(visibility_threshold=fit_visibility_threshold(scored(model)))
    segment = ArgmaxSegmenter(calibration.argmax).segment
    pairs = zip(scored(model), solved, strict=True)
    return model.replace(
        in_front=fit_depth_order((photo, segment(poses, e.evidence)) for (photo, poses), (e, _) in pairs)
    )
