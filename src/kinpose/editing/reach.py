"""Who and what a correction bears on, beyond what it says. This is the one place that decides it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from kinpose.core.geometry import area, intersection
from kinpose.core.skeleton import BONES, JOINTS
from kinpose.corrections import AddPerson, Correction, MarkJoint, MoveJoint, PutInFront, RemovePerson
from kinpose.editing.ledger import given_regions, has_place, is_fixed, is_marked, next_id
from kinpose.editing.merge import with_pixels
from kinpose.editing.pixels import Area, is_nudge, near_segments, positions, size_of, spot_radius, within_outline
from kinpose.scene import Person, Scene

LIMB_SHARE = 0.08  # Of a person's longer side: how far from its bone a limb's pixels lie, with the hand or foot.


@dataclass(frozen=True)
class Reach:
    """What the model may change after a correction. All else is copied from the scene as it was.

    Attributes:
        area: the pixels that may change.
        owner: whose they must be, before or after, to change. 0 is the background.
        grain: in pixels. A change of owner that is thinner than this is noise along an edge, and is left out.
    """

    area: Area
    owner: int
    grain: float = 0

    def people(self, scene: Scene) -> list[Person]:
        """Return those who have a say in the area, and so are solved again."""
        return [p for p in scene if p.id == self.owner or area(intersection(np.array(p.box, float), self.area.box))]


def reach_of(correction: Correction, before: Scene, after: Scene) -> Reach | None:
    """Return what a correction bears on, given the scene before and after its joints moved. None if that is all."""
    match correction:
        case MoveJoint(id, name, x, y) if not is_nudge(before.person(id), name, x, y):
            return _limb_reach(id, before, after)
        case MarkJoint(id, name, "hidden" | "unknown"):
            # Take back the spot that the joint may have got for being marked visible.
            joint, radius = before.person(id).joints[name], spot_radius(before.person(id))
            if joint.state == "visible" and is_marked(joint):
                return Reach(Area.around(after, [((joint.x, joint.y),) * 2], 1.5 * radius), id, radius / 2)
        case PutInFront(front, back) if front in after.person(back).behind:
            return Reach(Area.of_person(after, back), front, spot_radius(after.person(front)))
        case RemovePerson(id) if before.person(id).behind or any(id in person.behind for person in before):
            return Reach(Area.of_person(before, id), 0, spot_radius(before.person(id)))
        case AddPerson():
            return Reach(Area.of_box(after, (0, 0, after.image.width, after.image.height)), next_id(before))
    return None


def _limb_reach(id: int, before: Scene, after: Scene) -> Reach | None:
    """Return the bones of which an end has moved, anybody's, where they were and where they are."""
    segments = []
    for old, new in zip(before, after, strict=True):
        for person, xy, other in ((old, positions(old), positions(new)), (new, positions(new), positions(old))):
            placed = (joint for joint, name in enumerate(JOINTS) if has_place(person.joints[name]))
            moved = {joint for joint in placed if xy[joint] != other[joint]}
            segments += [(xy[near], xy[far]) for near, far in BONES.values() if moved & {near, far}]
    if not segments:
        return None
    return Reach(
        Area.around(after, segments, LIMB_SHARE * size_of(after.person(id))), id, spot_radius(after.person(id))
    )


def take_within(reach: Reach, scene: Scene, proposal: Scene) -> Scene:
    """Return `scene` with what lies within reach copied from `proposal`, in which the people there are solved again."""
    window = reach.area.window
    old, new = scene.person_image[window], proposal.person_image[window]
    present = np.isin(new, [0, reach.owner, *scene.front_to_back])
    free = reach.area.where(present & ((old == reach.owner) | (new == reach.owner)))
    unsettled = free.where(~_settled(scene, free))
    if reach.owner and reach.owner not in scene.front_to_back:
        scene = _with_newcomer(scene, proposal, reach.owner)
        unsettled = unsettled if unsettled.mask.any() else free  # Everybody has pixels.
    changed = unsettled.where((old == new) | _without_slivers(unsettled.mask & (old != new), reach.grain))
    return with_pixels(scene, changed, new, proposal.part_image[window])


def _settled(scene: Scene, within: Area) -> NDArray[np.bool_]:
    """Return the pixels of a window that a user has spoken for: in a region, or under a visible joint of theirs."""
    window, settled = within.window, np.zeros_like(within.mask)
    latest = scene.corrections[-1]
    for region in given_regions(scene):
        # Whoever is added in an erased region is why it was erased.
        if not (region.person is None and isinstance(latest, AddPerson) and _holds(region.outline, latest)):
            settled |= within_outline(window, region.outline)
    for person in scene:
        vouched = [j for j in person.joints.values() if j.state == "visible" and (is_marked(j) or is_fixed(j))]
        if vouched and (own := within.mask & (scene.person_image[window] == person.id)).any():
            settled |= own & near_segments(window, [((j.x, j.y),) * 2 for j in vouched], spot_radius(person))
    return settled


def _holds(outline: tuple[tuple[float, float], ...], click: AddPerson) -> bool:
    x, y = round(click.x), round(click.y)
    return bool(within_outline(np.s_[y : y + 1, x : x + 1], outline).any())


def _without_slivers(mask: NDArray[np.bool_], grain: float) -> NDArray[np.bool_]:
    """Open a mask with a square of side `grain`, and give what is left its corners back."""
    side = int(grain) | 1
    return np.asarray(mask & ndimage.maximum_filter(ndimage.minimum_filter(mask, side, mode="nearest"), 3 * side))


def _with_newcomer(scene: Scene, proposal: Scene, id: int) -> Scene:
    """Put somebody into the order, behind and before those whom they touch in `proposal`. Nobody else moves."""
    newcomer, order = proposal.person(id), scene.front_to_back
    earliest = max((order.index(front) + 1 for front in newcomer.behind), default=0)
    latest = min((order.index(other.id) for other in proposal if id in other.behind), default=len(order))
    place = min(max(proposal.front_to_back.index(id), earliest), latest)
    return replace(scene, people=(*scene.people[:place], replace(newcomer, edited=True), *scene.people[place:]))
