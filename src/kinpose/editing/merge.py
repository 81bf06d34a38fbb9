"""Changing some of a scene, and with it only what must follow for the scene not to contradict itself."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from kinpose.core.geometry import OUTWARDS, bounds, inside
from kinpose.core.layouts import ATTACHED
from kinpose.editing.ledger import PLACED, is_marked
from kinpose.editing.pixels import Area, near_segments, spot_radius
from kinpose.occlusion.depth_cues import touching_pairs
from kinpose.occlusion.joint_states import BESIDE_PHOTO, build_sticks, name_occluder, owners_near
from kinpose.scene import Joint, Person, Scene

# How often a misplaced joint is seen if its true place is on its owner's pixels, and if it is not: see `judged`.
VISIBILITY_ON_OWN, VISIBILITY_ELSEWHERE = 0.9, 0.3


def with_person(scene: Scene, person: Person) -> Scene:
    """Return the scene with a new record for one of its people."""
    return replace(scene, people=tuple(person if other.id == person.id else other for other in scene))


def with_joints(person: Person, joints: Mapping[str, Joint]) -> Person:
    """Return a person with some joints replaced, and sticks to match."""
    merged = {**person.joints, **joints}
    return person if merged == person.joints else replace(person, joints=merged, sticks=build_sticks(merged))


def carry_attached(person: Person, name: str, to: Joint) -> Person:
    """Return a person whose hand, foot or face points have gone along with the joint that is moving `to` a place."""
    across, down = to.x - person.joints[name].x, to.y - person.joints[name].y
    moved = {
        key: replace(point, x=round(point.x + across, 2), y=round(point.y + down, 2))
        for key, point in person.extra_keypoints.items()
        if key in ATTACHED.get(name, ())
    }
    return replace(person, extra_keypoints={**person.extra_keypoints, **moved})


def with_pixels(scene: Scene, area: Area, owners: NDArray[np.uint16] | int, parts: NDArray[np.uint8] | int) -> Scene:
    """Return the scene with new labels in an area. `owners` and `parts` are single values, or fill its window.

    Boxes, contacts and the states of joints follow where owners changed. Nobody loses their last few pixels.
    """
    window, old = area.window, scene.person_image[area.window]
    area = area.where((old != owners) | (scene.part_image[window] != parts))
    area = area.where(~_last_spots(scene, area.where(old != owners)))
    if not area.mask.any():
        return scene
    after = replace(scene, person_image=scene.person_image.copy(), part_image=scene.part_image.copy())
    np.copyto(after.person_image[window], owners, where=area.mask)
    np.copyto(after.part_image[window], parts, where=area.mask)
    new = after.person_image[window]
    if not (moved := new != old).any():
        return after
    ids = set(np.union1d(old[moved], new[moved]).tolist())
    around = area.box + (_beside(scene) + 1) * OUTWARDS

    def followed(person: Person) -> Person:
        near = {name: joint for name, joint in person.joints.items() if inside(np.array([joint.x, joint.y]), around)}
        person = with_joints(person, {name: _reread(joint, person.id, scene, after) for name, joint in near.items()})
        return replace(person, box=_box(after, person, area)) if person.id in ids else person

    return with_contacts(replace(after, people=tuple(map(followed, after))), ids)


def with_contacts(scene: Scene, ids: Collection[int]) -> Scene:
    """Return the scene with `behind` worked out anew for each pair that has one of these people in it."""
    touching = {(a + 1, b + 1) for pair in touching_pairs(scene.person_image) for a, b in (pair, pair[::-1])}
    people = []
    for place, person in enumerate(scene):
        behind = tuple(
            front
            for front in scene.front_to_back[:place]
            if ((front, person.id) in touching if front in ids or person.id in ids else front in person.behind)
        )
        people.append(person if set(behind) == set(person.behind) else replace(person, behind=behind))
    return replace(scene, people=tuple(people))


def judged(joint: Joint, id: int, scene: Scene) -> Joint:
    """Return a joint of person `id` as visible if it lies on their pixels or on background beside them, else hidden."""
    under = owner_under(scene, joint)
    if under == id or (not under and id in _owners_beside(scene, joint)):
        return replace(joint, state="visible", visibility=VISIBILITY_ON_OWN, hidden_by=None)
    return hidden(replace(joint, visibility=VISIBILITY_ELSEWHERE), id, scene)


def hidden(joint: Joint, id: int, scene: Scene) -> Joint:
    """Return a joint of person `id` as hidden, by whatever the pixels show there."""
    occluder = name_occluder(id, owner_under(scene, joint), _owners_beside(scene, joint))
    return replace(joint, state="hidden", hidden_by=occluder)


def owner_under(scene: Scene, joint: Joint) -> int:
    """Return the id at a joint that is in the photo, or 0."""
    return int(scene.person_image[round(joint.y), round(joint.x)])


def _reread(joint: Joint, id: int, before: Scene, after: Scene) -> Joint:
    """Return a joint as it was, unless the pixels under it changed hands or no longer bear out its state."""
    if joint.state not in PLACED:
        return joint
    was, now = owner_under(before, joint), owner_under(after, joint)
    named = id if joint.state == "visible" else joint.hidden_by
    if was == now and not (isinstance(named, int) and named not in _owners_beside(after, joint)):
        return joint
    if joint.state == "hidden" and (is_marked(joint) or now != id):
        return hidden(joint, id, after)
    anew = judged(joint, id, after)
    return joint if anew.state == joint.state else anew


def _beside(scene: Scene) -> int:
    return max(round(BESIDE_PHOTO * max(scene.person_image.shape)), 2)


def _owners_beside(scene: Scene, joint: Joint) -> list[int]:
    return owners_near(scene.person_image, round(joint.x), round(joint.y), _beside(scene))


def _box(scene: Scene, person: Person, gained: Area) -> tuple[int, int, int, int]:
    """Return the box of a person's pixels, which lie in their old box or in `gained`."""
    window = Area.of_box(scene, bounds([np.array(person.box), gained.box])).window
    ((rows, columns),) = ndimage.find_objects((scene.person_image[window] == person.id).view(np.uint8))
    top, left = window[0].start, window[1].start
    return left + columns.start, top + rows.start, left + columns.stop, top + rows.stop


def _last_spots(scene: Scene, lost: Area) -> NDArray[np.bool_]:
    """Return a spot, in the window of `lost`, for each person who has no pixel outside it."""
    owners, spots = scene.person_image[lost.window], np.zeros_like(lost.mask)
    counts = np.bincount(owners[lost.mask], minlength=max(scene.front_to_back, default=0) + 1)
    for person in scene:
        if counts[person.id] and counts[person.id] == Area.of_person(scene, person.id).mask.sum():
            rows, columns = np.nonzero(own := owners == person.id)
            middle = len(rows) // 2
            at = float(columns[middle] + lost.box[0]), float(rows[middle] + lost.box[1])
            spots |= own & near_segments(lost.window, [(at, at)], spot_radius(person))
    return spots
