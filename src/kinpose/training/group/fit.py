"""All the steps of `kinpose train group`."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from rich.progress import Progress

from kinpose.assembly.paint import paint
from kinpose.assembly.pose import Pose
from kinpose.body import COCO_JOINTS, Flag, joint_likeness
from kinpose.evaluation.occlusion import PCP_THRESHOLD, limb_errors
from kinpose.evidence.base import Evidence
from kinpose.evidence.sources import open_source
from kinpose.grid import Floats
from kinpose.group.inference import Graph, choose_together, puppets_of
from kinpose.group.members import Member, admit, judge_by
from kinpose.group.method import order_cues
from kinpose.group.model import GroupModel
from kinpose.group.outcome import Outcome
from kinpose.group.puppets import Puppets
from kinpose.group.sticks import exclusion
from kinpose.independent.calibration import Calibration
from kinpose.independent.reading import Reading, read
from kinpose.labels.coco import CocoPhoto, LabelledPerson, read_coco
from kinpose.logistic import Cues, Logistic
from kinpose.parallel import in_parallel
from kinpose.training.group.body import fit_body
from kinpose.training.group.truth import Example
from kinpose.training.group.weights import START, TERMS, Problem, best_of, generate_constraints, grid_points
from kinpose.training.matching import (
    is_newcomer,
    joints_seen,
    least_visibility,
    net_people,
    ordered_pairs,
    pose_qualities,
)
from kinpose.training.regression import fit_logistic

TRAINING_PUPPETS = 100  # For each person: the likeliest at the start.
PCP_SHARE = 0.25  # Of a puppet's loss. The rest is its OKS.

Sighting = tuple[CocoPhoto, Evidence, list[Reading]]


def fit_group_model(model: Path, sets: Sequence[Path], threads: int, progress: Progress) -> GroupModel:
    photos = [photo for folder in sets for photo in read_coco(folder / "labels.json", folder / "images")]
    source = open_source(model, threads=1)
    calibration = Calibration.of(model, source.sha256)
    evidence = in_parallel(lambda photo: source.gather(photo.open()), photos, threads)
    labelled = list(zip(photos, progress.track(evidence, len(photos), description="Photos"), strict=True))
    with ThreadPoolExecutor(threads) as pool:
        return fit(source.sha256, labelled, calibration, pool, progress)


def fit(
    network_sha256: str,
    labelled: Sequence[tuple[CocoPhoto, Evidence]],
    calibration: Calibration,
    pool: Executor,
    progress: Progress,
) -> GroupModel:
    """In the order of inference: who is in the group, the body's statistics, the weights, and last the chances."""
    sightings = [(photo, seen, [read(c, seen.pixels) for c in seen.candidates]) for photo, seen in labelled]
    member, least_member = _fit_membership(sightings, calibration)
    is_new = judge_by(member, least_member)
    examples = [Example.of(p, e, admit(readings, e.pixels, calibration, is_new)) for p, e, readings in sightings]
    blank, body = Logistic({}), fit_body(examples, calibration.limbs)
    model = GroupModel(network_sha256, member, least_member, START, blank, 0.5, blank, blank, body)

    graphs = [Graph.of(example.members, body.reach) for example in examples]

    def proposals(model: GroupModel) -> Iterator[list[Puppets]]:
        for example, graph in progress.track(list(zip(examples, graphs, strict=True)), description="Puppets"):
            of_person = partial(
                puppets_of, graph=graph, pixels=example.evidence.pixels, calibration=calibration, model=model
            )
            yield list(pool.map(of_person, range(len(graph.members))))

    problem = problem_of(examples, graphs, proposals(model), model)
    trials = pool.map(partial(generate_constraints, problem), points := grid_points())
    model = replace(model, weights=best_of(problem, progress.track(trials, len(points), description="Weights")))
    outcomes = [
        [
            Outcome.of(*pair, calibration)
            for pair in zip(graph.members, choose_together(graph, puppets, model, pool), strict=True)
        ]
        for graph, puppets in zip(graphs, proposals(model), strict=True)
    ]
    return fit_chances(list(zip(examples, outcomes, strict=True)), calibration, model)


def _fit_membership(sightings: Sequence[Sighting], calibration: Calibration) -> tuple[Logistic, float]:
    examples = [example for sighting in sightings for example in _newcomers(sighting, calibration)]
    member = fit_logistic(examples, "a person beside another")

    def found(least: float) -> float:
        admitted = ((p, admit(rs, e.pixels, calibration, judge_by(member, least))) for p, e, rs in sightings)
        return sum(net_people(photo, [member.pose for member in members]) for photo, members in admitted)

    return member, max((0.6, 0.5, 0.4, 0.3), key=found)


def _newcomers(sighting: Sighting, calibration: Calibration) -> list[tuple[Cues, Floats]]:
    """The cues of each candidate in company, and whether they are somebody new."""
    photo, evidence, readings = sighting
    judged: list[tuple[Cues, Floats]] = []

    def is_new(candidate: Member, kept: Sequence[Member]) -> bool:
        judged.append((candidate.cues, new := is_newcomer(photo, candidate.pose, [member.pose for member in kept])))
        return bool(new == 1)

    admit(readings, evidence.pixels, calibration, is_new)
    return judged


def problem_of(
    examples: Sequence[Example], graphs: Sequence[Graph], proposals: Iterator[list[Puppets]], model: GroupModel
) -> Problem:
    terms: list[Floats] = []
    losses, clashes = [], {}
    for example, graph, puppets in zip(examples, graphs, proposals, strict=True):
        kept = [own.leading(model.weights, TRAINING_PUPPETS) for own in puppets]
        for first, second in graph.edges:
            if (table := exclusion(kept[first].sticks, kept[second].sticks, model.body.exclusion)).any():
                clashes[len(terms) + first, len(terms) + second] = table
        terms += [np.column_stack([own.terms[name] for name in TERMS[:-1]]) for own in kept]
        for index, own in enumerate(kept):
            truth = example.truths.get(index)
            losses.append(_losses(truth.person, own) if truth else np.zeros(len(own.states)))
    return Problem(terms, losses, clashes)


def _losses(person: LabelledPerson, puppets: Puppets) -> Floats:
    alike = joint_likeness(puppets.xy[:, : len(COCO_JOINTS)], person.joints[:, :2], person.area)
    right = [limb_errors(person, *puppet) <= PCP_THRESHOLD for puppet in zip(puppets.xy, puppets.seen, strict=True)]
    return np.asarray(
        1
        - (1 - PCP_SHARE) * alike[:, person.joints[:, 2] > Flag.ABSENT].mean(axis=1)
        - PCP_SHARE * np.mean(right, axis=1)
    )


def fit_chances(
    solved: Sequence[tuple[Example, list[Outcome]]], calibration: Calibration, model: GroupModel
) -> GroupModel:
    def posed(trial: GroupModel) -> list[tuple[CocoPhoto, list[Pose]]]:
        return [(example.photo, [o.pose(calibration, trial) for o in outcomes]) for example, outcomes in solved]

    seen: list[tuple[Cues, Floats]] = []
    scored: list[tuple[Cues, Floats]] = []
    for (photo, poses), (_, outcomes) in zip(posed(model), solved, strict=True):
        seen += joints_seen(photo, poses, [outcome.joint_cues for outcome in outcomes])
        scored += zip([outcome.person_cues for outcome in outcomes], pose_qualities(photo, poses), strict=True)
    model = replace(model, visibility=fit_logistic(seen, "a joint"), score=fit_logistic(scored, "a pose"))
    model = replace(model, least_visibility=least_visibility(posed(model)))
    pairs = []
    for (photo, poses), (example, outcomes) in zip(posed(model), solved, strict=True):
        owners, _ = paint(poses, example.evidence, calibration.paint)
        pairs += [
            (order_cues(outcomes, poses, pair, owners), first) for pair, first in ordered_pairs(photo, poses, owners)
        ]
    return replace(model, in_front=fit_logistic(pairs, "one person who hides another", ridge=2, bias=False))
