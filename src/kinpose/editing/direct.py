"""What each correction says, done exactly and with no model."""

from dataclasses import replace

import numpy as np

from kinpose.core.geometry import segment_distance
from kinpose.core.layouts import ATTACHED
from kinpose.core.skeleton import BONES, JOINTS, KIND_OF_PART, MIRROR, Part, both
from kinpose.corrections import Correction, GiveRegion, MarkJoint, MoveJoint, PutInFront, RemovePerson, SwapSides
from kinpose.editing.ledger import given_orders, is_marked, named_ids
from kinpose.editing.merge import (
    carry_attached,
    hidden,
    judged,
    owner_under,
    with_contacts,
    with_joints,
    with_person,
    with_pixels,
)
from kinpose.editing.pixels import Area, coordinates, in_photo, is_nudge, positions, spot_radius
from kinpose.occlusion.order import ranked_pairs
from kinpose.scene import Joint, Scene

SWAPPED_JOINTS = {
    "all": range(len(JOINTS)),
    "arms": both("shoulder") + both("elbow") + both("wrist"),
    "legs": both("hip") + both("knee") + both("ankle"),
}


def apply_directly(scene: Scene, correction: Correction) -> Scene:
    """Return the scene with a checked correction made and recorded. `AddPerson` has no effect without the model."""
    after = scene
    for id in named_ids(correction):
        after = with_person(after, replace(after.person(id), edited=True))
    match correction:
        case MoveJoint(id, name, x, y):
            after = _move_joint(after, id, name, round(x, 2), round(y, 2))
        case MarkJoint(id, name, state):
            after = _mark_joint(after, id, name, state)
        case SwapSides(id, limbs):
            after = _swap_sides(after, id, limbs)
        case PutInFront(front, back):
            after = _put_in_front(after, front, back)
        case GiveRegion(owner, outline, with_background):
            area = Area.of_outline(after, outline)
            after = _give(after, owner, area.where((after.person_image[area.window] > 0) | with_background))
        case RemovePerson(id):
            others = tuple(person for person in after if person.id != id)
            after = _give(replace(after, people=others), None, Area.of_person(after, id))
    return scene.corrected(after, [correction])


def _move_joint(scene: Scene, id: int, name: str, x: float, y: float) -> Scene:
    person = scene.person(id)
    old = person.joints[name]
    new = replace(old, x=x, y=y, score=1.0)
    scene = with_person(scene, carry_attached(person, name, new))
    if not in_photo(scene, x, y):
        return _with_joint(scene, id, name, replace(new, state="outside", visibility=0.0, hidden_by=None))
    if is_marked(old):
        return _mark_joint(_with_joint(scene, id, name, new), id, name, old.state)
    # A hidden joint that is only nudged, such as the far ear, is still behind the same thing.
    nudged = is_nudge(person, name, x, y)
    still_hidden = old.state == "hidden" and nudged and owner_under(scene, old) == owner_under(scene, new)
    return _with_joint(scene, id, name, (hidden if still_hidden else judged)(new, id, scene))


def _mark_joint(scene: Scene, id: int, name: str, state: str) -> Scene:
    person = scene.person(id)
    joint = replace(person.joints[name], visibility=0.0, hidden_by=None)
    if joint.state == "outside":
        return scene
    if state == "hidden":
        return _with_joint(scene, id, name, hidden(joint, id, scene))
    if state == "unknown":
        return _with_joint(scene, id, name, replace(joint, state="unknown"))
    scene, at = _with_joint(scene, id, name, replace(joint, state="visible", visibility=1.0)), (joint.x, joint.y)
    if owner_under(scene, joint) == id:
        return scene
    return _give(scene, id, Area.around(scene, [(at, at)], spot_radius(person)))


def _with_joint(scene: Scene, id: int, name: str, joint: Joint) -> Scene:
    return with_person(scene, with_joints(scene.person(id), {name: joint}))


def _swap_sides(scene: Scene, id: int, limbs: str) -> Scene:
    person, swapped, area = scene.person(id), SWAPPED_JOINTS[limbs], Area.of_person(scene, id)
    joints = {JOINTS[joint]: person.joints[JOINTS[MIRROR[joint]]] for joint in swapped}
    opposite = np.arange(len(Part), dtype=np.uint8)
    for part, ends in BONES.items():
        if part != Part.HEAD and all(end in swapped for end in ends):
            opposite[part] ^= 1  # A left part is even, and its right twin follows it.
    twins = {
        own: twin
        for joint in swapped
        for own, twin in zip(ATTACHED.get(JOINTS[joint], ()), ATTACHED.get(JOINTS[MIRROR[joint]], ()), strict=True)
    }
    extras = {twins.get(name, name): point for name, point in person.extra_keypoints.items()}
    scene = with_person(scene, replace(with_joints(person, joints), extra_keypoints=extras))
    return with_pixels(scene, area, id, opposite[scene.part_image[area.window]])


def _put_in_front(scene: Scene, front: int, back: int) -> Scene:
    """Move `front` to just before `back`. Of those between, only whom a user put before `front` goes along."""
    order, earlier = scene.front_to_back, given_orders(scene)
    start, moving = order.index(back), [front]
    if order.index(front) < start:
        return scene
    for id in reversed(order[start + 1 : order.index(front)]):
        if any((id, other) in earlier for other in moving):
            moving.insert(0, id)
    order[start:] = moving + [id for id in order[start:] if id not in moving]
    # Where the user's orders now form a cycle, the earliest gives way.
    ranks = {(order.index(a), order.index(b)): rank for rank, (a, b) in enumerate([*earlier, (front, back)], 1)}
    order = [order[place] for place in ranked_pairs(range(len(order), 0, -1), ranks)]
    moved = [id for id, before in zip(order, scene.front_to_back, strict=True) if id != before]
    return with_contacts(replace(scene, people=tuple(map(scene.person, order))), moved)


def _give(scene: Scene, id: int | None, area: Area) -> Scene:
    """Give an area to a person, or to the background. A pixel keeps its kind of part, and takes the nearest bone's."""
    if id is None:
        return with_pixels(scene, area, 0, 0)
    xy, kinds = np.array(positions(scene.person(id)), np.float32), KIND_OF_PART.astype(np.uint8)
    kind, (xs, ys) = kinds[scene.part_image[area.window]], coordinates(area.window)
    parts, nearest = np.zeros_like(kind), np.full(kind.shape, np.inf, np.float32)
    for part, (near, far) in BONES.items():
        distance = segment_distance(xs, ys[:, None], xy[near], xy[far])
        nearer = (distance < nearest) & ((kind == 0) | (kind == kinds[part]))
        parts[nearer], nearest[nearer] = part, distance[nearer]
    return with_pixels(scene, area.where(scene.person_image[area.window] != id), id, parts)
