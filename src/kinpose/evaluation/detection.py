"""Sets that ask only who is there: group photos with face boxes, and photos with nobody."""

import json
from itertools import combinations
from math import dist
from pathlib import Path

import msgspec
import numpy as np
from scipy.optimize import linear_sum_assignment

from kinpose._utils.serialisation import from_plain
from kinpose.core.geometry import Grid
from kinpose.core.skeleton import without_side
from kinpose.evaluation.benchmark import Benchmark, Observations, percent
from kinpose.io.discovery import find_photos
from kinpose.io.labels import parsing
from kinpose.scene import Scene

MIN_FACE_HEIGHT = 20
FACE_SLACK = 1.2
SAME_LIMB = 0.3  # The most by which two claims on one limb differ at either end, in its lengths.


class Tangles(msgspec.Struct):
    """One photo's labels of who lies on whom. People are indices into its faces."""

    limbs: list[tuple[float, float, int]] = []  # A point on a hand or forearm that lies on another, and its owner.
    order: list[tuple[int, int]] = []  # The front one first.


class FaceBenchmark(Benchmark):
    """A face is found when a nose lies on it. An extra is a person with a visible nose that is on no face."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        with parsing(path := folder / "faces.json", "a list of face boxes for each photo"):
            listed = json.loads(path.read_bytes())
            self._faces = [np.array(boxes, float).reshape(-1, 2, 2) for boxes in listed.values()]
            if not all(np.isfinite(faces).all() for faces in self._faces):
                raise ValueError("a box has a number that is not finite")
        self.photos = [self.images / name for name in listed]
        with parsing(path := folder / "tangles.json", "the limbs and the order of each photo's faces"):
            tangles = from_plain(json.loads(path.read_bytes()), dict[str, Tangles]) if path.exists() else {}
        self._tangles = [tangles.get(name, Tangles()) for name in listed] if tangles else None

    def measure(self, index: int, scene: Scene) -> Observations:
        faces, noses = self._faces[index], [person.joints["nose"] for person in scene]
        sizes = faces[:, 1] - faces[:, 0]
        large = sizes[:, 1] >= MIN_FACE_HEIGHT
        offsets = np.reshape([(nose.x, nose.y) for nose in noses], (-1, 1, 2)) - faces.mean(axis=1)
        on_face = (np.abs(offsets) <= FACE_SLACK * sizes / 2).all(axis=2)
        paired = np.zeros_like(on_face)
        paired[linear_sum_assignment(on_face * (1 + large), maximize=True)] = True
        paired &= on_face
        extras = sum(nose.state == "visible" and not row.any() for nose, row in zip(noses, paired, strict=True))
        found = {"faces": paired.any(axis=0)[large], "extras": np.array([extras])}
        found["shared"] = np.array([shared_limbs(scene)])
        if self._tangles:
            places, tangles = {face: place for place, face in np.argwhere(paired).tolist()}, self._tangles[index]
            pixels = Grid.of_pixels(scene.image.width, scene.image.height)
            owned = [
                face in places and pixels.read(scene.person_image, np.array([x, y])) == scene[places[face]].id
                for x, y, face in tangles.limbs
            ]
            ordered = [places[front] < places[back] for front, back in tangles.order if {front, back} <= set(places)]
            found |= {"limbs": np.array(owned, bool), "order": np.array(ordered, bool)}
        return found

    def figures(self, observations: Observations) -> dict[str, float]:
        names = {
            "faces": "faces_found",
            "extras": "extras_per_100_photos",
            "shared": "shared_limbs_per_100_photos",
            "limbs": "limb_owner_accuracy",
            "order": "order_accuracy",
        }
        return {name: percent(observations[key]) for key, name in names.items() if key in observations}


def shared_limbs(scene: Scene) -> int:
    """Count the visible limbs that two people both claim, of either side."""
    sticks = [
        (p.id, without_side(name), s.ends)
        for p in scene
        for name, s in p.sticks.items()
        if s.state == "visible" and name != without_side(name)
    ]
    return sum(
        a != b and kind == other_kind and max(map(dist, ends, other_ends)) < SAME_LIMB * dist(*ends)
        for (a, kind, ends), (b, other_kind, other_ends) in combinations(sticks, 2)
    )


class NoPeopleBenchmark(Benchmark):
    """Photos with nobody, on which every detection is a false positive."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.photos = find_photos(self.images)

    def measure(self, index: int, scene: Scene) -> Observations:
        return {"people": np.array([len(scene)])}

    def figures(self, observations: Observations) -> dict[str, float]:
        return {"false_people": float(observations["people"].sum())}
