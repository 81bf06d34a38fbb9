"""Floors on real photos, on samples small enough for every run. docs/accuracy.md has the full figures."""

import numpy as np
import pytest

import kinpose
from kinpose.core.skeleton import FACE, HIPS, SHOULDERS, both

pytest.importorskip("pycocotools")

from kinpose.datasets.coco import read_coco
from kinpose.evaluation.benchmark import concatenate, keypoints_of
from kinpose.evaluation.comparison import BENCHMARKS
from kinpose.evaluation.consistency import contradictions
from kinpose.evaluation.occlusion import match_people


@pytest.fixture(scope="module")
def coco(labelled_photos):
    return read_coco(labelled_photos / "coco/labels.json", labelled_photos / "coco/images")


@pytest.mark.parametrize(
    ("kind", "every", "floors"),
    [  # Each is 3 to 5 under what its sample gives.
        ("coco", 16, {"pose_ap": 53, "hidden_auc": 77, "mask_ap": 53, "side_accuracy": 89}),
        ("groups", 10, {"faces_found": 90}),
        ("pascal", 12, {"part_miou": 69, "edge_f": 55}),
        ("buffy", 20, {"total_pcp": 96}),
        ("parse", 12, {"strict_pcp": 82}),
    ],
)
def test_figures_stay_above_their_floors(estimator, labelled_photos, kind, every, floors):
    benchmark, tallies = BENCHMARKS[kind](labelled_photos / kind), []
    for index in range(0, len(benchmark.photos), every):
        scene = estimator.estimate(benchmark.photos[index])
        assert list(contradictions(scene)) == []
        tallies.append(benchmark.measure(index, scene))
    figures = benchmark.figures(concatenate(tallies))
    assert not {name: figures[name] for name, floor in floors.items() if not figures[name] >= floor}


@pytest.mark.parametrize(
    ("kind", "method", "every", "figure", "floor"),
    [  # These samples give 90.7, 64.8 and 77.4.
        ("buffy", "pixels", 16, "total_pcp", 88),
        ("parse", "pixels", 10, "strict_pcp", 62),
        ("groups", "group", 16, "faces_found", 74),
    ],
)
def test_hog_stays_above_its_floors(labelled_photos, kind, method, every, figure, floor):
    benchmark, hog = BENCHMARKS[kind](labelled_photos / kind), kinpose.Estimator(method, "hog")
    scenes = {index: hog(benchmark.photos[index]) for index in range(0, len(benchmark.photos), every)}
    figures = benchmark.figures(concatenate([benchmark.measure(*pair) for pair in scenes.items()]))
    assert all(map(len, scenes.values()))
    assert figures[figure] >= floor
    assert figures.get("extras_per_100_photos", 0) < 120


def test_streets_and_rooms_hold_almost_nobody(estimator, labelled_photos):
    photos = sorted((labelled_photos / "no-people/images").iterdir())[::4]
    assert len(photos) > 20
    assert sum(len(estimator.estimate(photo)) for photo in photos) <= 3


def test_the_face_of_somebody_seen_from_behind_is_not_visible(estimator, coco):
    def turned_away(person):
        left, right = person.joints[SHOULDERS]
        return (
            person.area > 5000
            and left[2] == right[2] == 2
            and left[0] < right[0]
            and not person.joints[FACE[:3], 2].any()
        )

    states = []
    for photo in [photo for photo in coco if any(map(turned_away, photo.people))][:20]:
        scene = estimator.estimate(photo.path)
        pairs = match_people(photo.people, [keypoints_of(person) for person in scene])
        states += [scene[place].joints["nose"].state for person, place in pairs if turned_away(person)]
    assert len(states) >= 12
    assert states.count("visible") <= 0.15 * len(states)


def test_ankles_are_outside_a_photo_cut_at_the_waist(estimator, coco):
    def standing(person):
        rows = [person.joints[ends, 1].mean() for ends in (SHOULDERS, HIPS, both("ankle"))]
        return person.joints[SHOULDERS + HIPS + both("ankle"), 2].all() and (np.diff(rows) > 50).all()

    states = []
    chosen = [(photo, person) for photo in coco for person in photo.people if standing(person)]
    for photo, person in chosen[:20]:
        scene = estimator.estimate(photo.open().crop((0, 0, photo.size[0], person.joints[HIPS, 1].mean())))
        found = min(
            scene, key=lambda found: np.abs(keypoints_of(found)[SHOULDERS] - person.joints[SHOULDERS, :2]).sum()
        )
        states += [found.joints[f"{side}_ankle"].state for side in ("left", "right")]
    assert states.count("outside") >= 0.9 * len(states) > 30
