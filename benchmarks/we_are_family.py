"""The experiments of "We Are Family", section 9, and the ceiling of the puppets.

python benchmarks/we_are_family.py orders GROUPS
python benchmarks/we_are_family.py occlusion COCO [network|hog]
"""

import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from math import factorial
from pathlib import Path
from statistics import median_low

import numpy as np

import kinpose
from kinpose._utils.graphs import connected_groups
from kinpose.core.constraints import Constraints
from kinpose.core.options import thread_count
from kinpose.core.skeleton import FACE, HIPS, SHOULDERS, Flag
from kinpose.core.window import BodyWindow, forced_order
from kinpose.datasets.coco import read_coco
from kinpose.decode.keypoints import decode_poses
from kinpose.evaluation.occlusion import limb_errors, match_people, oks, roc
from kinpose.evaluation.precision import average_precision, match_poses
from kinpose.io.discovery import find_photos
from kinpose.io.photo import read_photo
from kinpose.occlusion.orientations import count_orders
from kinpose.pose.group.inference import choose_puppets, interactions, person_puppets

ESTIMATOR, POOL = kinpose.Estimator("group", *sys.argv[3:]), ThreadPoolExecutor(thread_count(None))
SOURCE, SOLVER = ESTIMATOR.source, ESTIMATOR.pipeline.solver
CALIBRATION, MODEL = SOLVER.calibration, SOLVER.model
LIMIT = 100_000  # Of the orders counted in one group.

# Every joint's flag is then "seen", and stays so.
BLIND = CALIBRATION.replace(thresholds=replace(CALIBRATION.thresholds, seen=0))
SINGLE_PERSON = ("double_counting", "fill", "symmetry")
OCCLUSION, BETWEEN_PEOPLE = (
    ("occlusion_prior", "transitions"),
    ("exclusion", "shared_joints", "reward", "own_pixels", "own_joints"),
)
LADDER = {  # Each rung's calibration, and the terms that it lacks.
    "1PS": (BLIND, SINGLE_PERSON + OCCLUSION + BETWEEN_PEOPLE),
    "1PS+addU": (BLIND, OCCLUSION + BETWEEN_PEOPLE),
    "oclMPS": (CALIBRATION, SINGLE_PERSON + BETWEEN_PEOPLE),
    "oclMPS+addU": (CALIBRATION, BETWEEN_PEOPLE),
    "fullMPS": (CALIBRATION, ()),
}


def graph_of(evidence):
    return SOLVER.graph(SOLVER.select(decode_poses(evidence, Constraints(), CALIBRATION, POOL)))


def orders(folder):
    counts = defaultdict(list)
    for path in find_photos(folder / "images"):
        graph = graph_of(SOURCE.gather(read_photo(path).image))
        windows = graph.windows
        exact = approximate = 0
        for group in connected_groups(len(windows), graph.edges):
            edges = [edge for edge in graph.edges if edge[0] in group]
            edges.sort(key=lambda edge: max(windows[person].centre[0] for person in edge))
            forced = [edge[::lead] for edge in edges if (lead := forced_order(windows[edge[0]], windows[edge[1]]))]
            exact += count_orders(len(windows), edges, (), LIMIT)
            approximate += count_orders(len(windows), edges, forced, LIMIT)
        row = {"people": len(windows), "all": factorial(len(windows)), "exact": exact, "approximate": approximate}
        for name, count in row.items():
            counts[name].append(count)
    print("Medians:", {name: median_low(values) for name, values in counts.items()})


def true_priors(photo, pixels):
    """Each mode's eq. 9 for each labelled person, from the labels' own windows."""
    people = [person for person in photo.people if person.posed]
    windows = [
        BodyWindow.of(p.joints[:, :2], p.joints[:, 2] > Flag.ABSENT, p.box, CALIBRATION.limbs.template) for p in people
    ]
    edges, prior = interactions(windows, MODEL.body.reach, [person.box for person in people]), MODEL.body.people_prior
    for index, (person, window) in enumerate(zip(people, windows, strict=True)):
        others = [sum(edge) - index for edge in edges if index in edge]
        by_people = {"true people": prior.over_orders(window, [windows[other] for other in others])}
        if person.depth is not None:
            fronts = [windows[other] for other in others if people[other].depth < person.depth]
            by_people["true people and order"] = np.vstack([prior.alone, prior.behind(window, fronts)]).max(axis=0)
        yield (
            person,
            {
                name: np.maximum(probabilities, MODEL.body.border_prior.probabilities(window, pixels.box))
                for name, probabilities in by_people.items()
            },
        )


def occlusion(folder):
    hidden_scores, errors, matches = defaultdict(list), defaultdict(list), defaultdict(list)
    limbs_only = 1.0 - np.isin(np.arange(19), FACE + SHOULDERS + HIPS)
    for photo in read_coco(folder / "labels.json", folder / "images"):
        pixels = (evidence := SOURCE.gather(photo.open())).pixels
        graph = graph_of(evidence)
        found, everybody = match_people(photo.people, [m.xy for m in graph.members]), range(len(graph.members))
        proposed = {
            id(c): [person_puppets(n, graph, pixels, c, MODEL) for n in everybody] for c in (BLIND, CALIBRATION)
        }
        for rung, (calibration, lacking) in LADDER.items():
            model = MODEL.replace(weights=MODEL.weights | dict.fromkeys(lacking, 0))
            chosen = choose_puppets(graph, proposed[id(calibration)], model, POOL)
            errors[rung] += [
                limb_errors(p, chosen[n].xy[0], chosen[n].seen[0] | (calibration is BLIND)) for p, n in found
            ]
        poses = [SOLVER.pose(graph, person, chosen) for person in everybody]
        errors["with calibrated visibility"] += [limb_errors(p, poses[n].xy, poses[n].seen) for p, n in found]

        best, truths = [pose.xy for pose in poses], dict(true_priors(photo, pixels))
        for person, n in found:
            puppets, window = proposed[id(CALIBRATION)][n], graph.windows[n]
            best[n] = max(np.unique(puppets.xy, axis=0), key=lambda xy, person=person: oks(person, xy))
            free = MODEL.body.people_prior.over_orders(
                window, [graph.windows[o] for o in graph.neighbours[n]], reduced=False
            )
            modes = truths[person] | {
                "automatic": puppets.occlusion,
                "automatic, without 4.2": np.maximum(free, MODEL.body.border_prior.probabilities(window, pixels.box)),
                "each joint's frequency": MODEL.body.people_prior.unseen.mean(axis=0),
                "head and torso": limbs_only,
                "with the evidence": 1 - poses[n].visibility,
            }
            for name, probabilities in modes.items():
                hidden_scores[name].append(np.c_[probabilities[:17], person.joints[:, 2] != Flag.VISIBLE])
        for name, xy in (("chosen", [pose.xy for pose in poses]), ("best puppet", best)):
            matches[name].append(match_poses(photo, xy, [pose.score for pose in poses]))

    for name, rows in hidden_scores.items():
        false, true = roc(np.vstack(rows)[:, 0], np.vstack(rows)[:, 1] > 0)
        at_rates = ", ".join(f"{100 * np.interp(rate, false, true):.0f}" for rate in (0.1, 0.2, 0.4))
        print(f"ROC, {name}: area {100 * np.trapezoid(true, false):.1f}; at 10, 20 and 40% false alarms {at_rates}")
    for name, rows in errors.items():
        print(f"PCP, {name}:", *(f"{100 * np.mean(np.ravel(rows) <= at):.1f} at {at}" for at in (0.2, 0.5)), sep="  ")
    for name, rows in matches.items():
        print(f"Pose AP, {name}: {average_precision(np.vstack(rows)):.1f}")


if __name__ == "__main__":
    {"orders": orders, "occlusion": occlusion}[sys.argv[1]](Path(sys.argv[2]))
