"""What a scene's corrections have settled so far. A later correction may contradict it, but the model may not."""

from collections.abc import Iterable

from kinpose._utils.graphs import Pair
from kinpose.corrections import AddPerson, Correction, GiveRegion, PutInFront, RemovePerson
from kinpose.editing.pixels import in_photo
from kinpose.errors import CorrectionError
from kinpose.scene import Joint, Scene

PLACED = ("visible", "hidden")


def is_marked(joint: Joint) -> bool:
    """Return whether a user said that a joint is visible or hidden. The model is never that sure."""
    return joint.state in PLACED and joint.visibility in (0, 1)


def is_fixed(joint: Joint) -> bool:
    """Return whether a user gave a joint's position."""
    return joint.score == 1


def has_place(joint: Joint) -> bool:
    """Return whether a joint's position is the model's finding or a user's word, and no mere guess."""
    return joint.state in PLACED or is_fixed(joint)


def uncorrected(scene: Scene) -> Scene:
    """Return the scene that a scene's corrections refer to, which is itself if it has none."""
    return scene if scene.uncorrected is None else scene.uncorrected


def next_id(scene: Scene) -> int:
    """Return the lowest id above all that anybody in the scene has had."""
    removed = [correction.person for correction in scene.corrections if isinstance(correction, RemovePerson)]
    return max([0, *removed, *scene.front_to_back]) + 1


def given_regions(scene: Scene) -> list[GiveRegion]:
    """Return the regions that were given to the background, or to somebody who is still there."""
    owners = {None, *scene.front_to_back}
    return [c for c in scene.corrections if isinstance(c, GiveRegion) and c.person in owners]


def given_orders(scene: Scene) -> list[Pair]:
    """Return the pairs of ids that a user ordered and that still stand so, the front one first, the latest last."""
    place = {id: place for place, id in enumerate(scene.front_to_back)}
    latest_first = dict.fromkeys((c.person, c.of) for c in reversed(scene.corrections) if isinstance(c, PutInFront))
    return [(a, b) for a, b in reversed(latest_first) if a in place and b in place and place[a] < place[b]]


def named_ids(correction: Correction) -> list[int]:
    """Return the ids of the people whom a correction names."""
    if isinstance(correction, AddPerson) or correction.person is None:
        return []
    return [correction.person, correction.of] if isinstance(correction, PutInFront) else [correction.person]


def check_corrections(scene: Scene, corrections: Iterable[Correction]) -> None:
    """Raise `CorrectionError` unless each correction fits the scene as the earlier ones leave it. Needs no model."""
    ids, new_id = scene.front_to_back, next_id(scene)
    for correction in corrections:
        if not isinstance(correction, Correction):
            raise CorrectionError(f"expected a correction, got {type(correction).__name__}")
        for id in named_ids(correction):
            if id not in ids:
                raise CorrectionError(f"nobody has the id {id!r}; the ids are {sorted(ids)}")
        match correction:
            case RemovePerson(id):
                ids.remove(id)
            case AddPerson(x, y):
                if not in_photo(scene, x, y):
                    raise CorrectionError(f"({x:g}, {y:g}) is outside the photo")
                ids.append(new_id)
                new_id += 1
