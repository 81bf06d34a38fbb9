"""`Tracker`: the pipeline on one frame after another, with the last frame as its prompt and its constraint."""

from dataclasses import replace
from itertools import count

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from kinpose.core.constraints import Constraints, GivenPerson
from kinpose.core.evidence import Evidence, EvidenceSource, FollowingSource
from kinpose.core.geometry import Floats, Grid, area, inside, intersection
from kinpose.core.pose import Pose, Segmentation
from kinpose.core.prompt import APPROXIMATE, Prompt
from kinpose.core.skeleton import FACE, HEAD_TOP, JOINTS, NECK, SHOULDERS
from kinpose.core.window import BodyWindow
from kinpose.decode.nms import distinct_face_score
from kinpose.errors import KinposeError
from kinpose.pipeline import Pipeline
from kinpose.scene import ImageInfo, MadeBy, Person, Scene
from kinpose.video.cuts import is_cut
from kinpose.video.motion import match_blocks
from kinpose.video.steadying import MAX_GAP, hold_outlines, steadied
from kinpose.video.tracks import Sighting, Track, associate

# In seconds.
SEARCH_INTERVAL = 0.45  # Between searches for small newcomers. Large ones are found in any frame.
MAX_ABSENCE, MAX_HIDDEN = 3.0, 10.0  # For which an id is kept: in any case, and while whoever hid them is there.
PROMPT_THRESHOLD = 0.5  # On the score of a joint that prompts the next frame.
START_SCORE, KEEP_SCORE = 0.4, 0.2  # That a newcomer needs, and somebody known. Fainter figures would flicker.
FACE_SHARE = 0.6
MAX_ID = np.iinfo(np.uint16).max


class Tracker:
    """Follows the people of one clip.

    All that it knows comes from the finished scenes, through `observe`. So a new tracker that is shown the saved scenes
    goes on exactly as the old one would have.
    """

    def __init__(self, source: EvidenceSource, pipeline: Pipeline, made_by: MadeBy) -> None:
        self.made_by, self._source, self._pipeline = made_by, source, pipeline
        self._tracks: dict[int, Track] = {}
        self._last: Scene | None = None
        self._last_id, self._searched = 0, -np.inf

    def step(self, photo: Image.Image, image: ImageInfo) -> Scene:
        """Return the scene of the next frame, which `image` describes. Raises `KinposeError` when the ids run out."""
        time = self._begin(photo, image)
        last = self._last if self._last is not None and time - _time_of(self._last.image) <= MAX_GAP else None
        segmentation = self._pipeline.segment(self._evidence(photo, last, time), Constraints())
        ids = self._identify(segmentation, photo, time)
        segmentation, poses = segmentation.only(list(ids)), []
        for id, pose in zip(ids.values(), segmentation.poses, strict=True):
            pose = self._steadied(pose, last.person(id)) if last and id in last.front_to_back else pose
            poses.append(replace(pose, given=GivenPerson(id, pose.candidate.box)))
        if last:
            hold_outlines(segmentation, list(ids.values()), photo, last)
        order = last.front_to_back if last else []
        scene = self._pipeline.assemble(replace(segmentation, poses=poses), photo, image, self.made_by, order)
        self._remember(scene, time)
        return scene

    def observe(self, scene: Scene) -> None:
        """Take a finished scene for the next frame's, in place of `step`."""
        self._remember(scene, self._begin(scene.open_photo(), scene.image))

    def _begin(self, photo: Image.Image, image: ImageInfo) -> float:
        """Start afresh after a cut. Returns the frame's time."""
        if self._last is not None and is_cut(self._last.open_photo(), photo):
            self._tracks, self._last, self._searched = {}, None, -np.inf
        return _time_of(image)

    def _evidence(self, photo: Image.Image, last: Scene | None, time: float) -> Evidence:
        if last is None or not isinstance(self._source, FollowingSource):
            return self._source.gather(photo)
        pixels, before, prompts = Grid.of_pixels(*photo.size), last.open_photo(), []
        for person in last:
            prompt = _moved(_prompt_of(person), self._tracks[person.id], before, photo, time)
            if area(box := intersection(prompt.box, pixels.box)):
                prompts.append(replace(prompt, box=box))
        return self._source.follow(photo, prompts, thorough=time >= self._searched + SEARCH_INTERVAL)

    def _identify(self, segmentation: Segmentation, photo: Image.Image, time: float) -> dict[int, int]:
        """Return the id of each pose that is to be shown, by its index."""
        colours, limbs, owners = np.asarray(photo), self._pipeline.calibration.limbs, segmentation.owners
        boxes = ndimage.find_objects(owners, len(segmentation.poses)) if segmentation.poses else []
        scores = list(map(_evidence_for, segmentation.poses))
        sightings = {
            index: Sighting.of(limbs.window_of(pose), box, owners[box] == index + 1, segmentation.parts, colours)
            for index, (pose, box) in enumerate(zip(segmentation.poses, boxes, strict=True))
            if box and scores[index] >= KEEP_SCORE
        }
        matches = associate(self._tracks, list(sightings.values()), time, segmentation.pixels.box)
        found = dict(zip(sightings, matches, strict=True))
        newcomers = [index for index, id in found.items() if not id and scores[index] >= START_SCORE]
        if self._last_id + len(newcomers) > MAX_ID:
            raise KinposeError(f"the clip shows more than {MAX_ID:,} people: cut it into pieces")
        return {index: id for index, id in found.items() if id} | dict(zip(newcomers, count(self._last_id + 1)))

    def _steadied(self, pose: Pose, before: Person) -> Pose:
        xy, scores, _ = _joints_of(before)
        track, weights = self._tracks[before.id], np.minimum(scores, pose.confidence) + 1e-6
        # The body's own shift in this very frame, as any velocity from earlier ones lags when it turns.
        shift = np.quantile(pose.xy - xy, 0.5, axis=0, weights=weights, method="inverted_cdf")
        return steadied(pose, xy + shift, scores, track.window.side)

    def _remember(self, scene: Scene, time: float) -> None:
        colours, template = np.asarray(scene.open_photo()), self._pipeline.calibration.limbs.template
        for person in scene:
            (xy, _, placed), (x0, y0, x1, y1) = _joints_of(person), person.box
            window, box = BodyWindow.of(xy, placed, np.array(person.box, float), template), np.s_[y0:y1, x0:x1]
            sighting = Sighting.of(window, box, scene.person_image[box] == person.id, scene.part_image, colours)
            track = self._tracks.get(person.id)
            self._tracks[person.id] = (
                track.seen(sighting, time) if track else Track(time, window, sighting.box, sighting.look)
            )
        pixels, present = Grid.of_pixels(scene.image.width, scene.image.height), set(scene.front_to_back)
        for id, track in [(id, track) for id, track in self._tracks.items() if id not in present]:
            if track.hidden_by is None:
                place = track.window.centre + track.shift(time)
                hider = int(pixels.read(scene.person_image, place) * inside(place, pixels.box))
                self._tracks[id] = track = replace(track, hidden_by=hider)
            if time - track.time > (MAX_HIDDEN if track.hidden_by in present else MAX_ABSENCE):
                del self._tracks[id]
        if time >= self._searched + SEARCH_INTERVAL:
            self._searched = time
        self._last, self._last_id = scene, max([self._last_id, *present])


def _evidence_for(pose: Pose) -> float:
    """Return a pose's score, or more for a plain face: a poor pose is no reason to leave it out, or unblurred."""
    return max(pose.score, distinct_face_score(pose, []) * FACE_SHARE)


def _time_of(image: ImageInfo) -> float:
    assert image.time is not None
    return image.time


def _joints_of(person: Person) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """Return a person's (19, 2) joints, their scores, and which of them have a place."""
    joints = [person.joints[name] for name in JOINTS]
    placed = np.array([joint.state in ("visible", "hidden") for joint in joints])
    return np.array([(joint.x, joint.y) for joint in joints]), np.array([joint.score for joint in joints]), placed


def _prompt_of(person: Person) -> Prompt:
    xy, scores, placed = _joints_of(person)
    known = next((xy[some][placed[some]] for some in (FACE, [HEAD_TOP, NECK], SHOULDERS) if placed[some].any()), None)
    sure = np.where((placed & (scores > PROMPT_THRESHOLD))[:, None], xy, np.nan)
    return Prompt(
        np.array(person.box) - 0.5, np.full(2, np.nan) if known is None else known.mean(axis=0), sure, APPROXIMATE
    )


def _moved(prompt: Prompt, track: Track, before: Image.Image, after: Image.Image, time: float) -> Prompt:
    """Move a prompt as the picture has moved. The network trusts its joints, so stale ones would make it lag."""
    known, joints = ~np.isnan(prompt.joints[:, 0]), prompt.joints.copy()
    if not known.any():
        return prompt.transformed(track.shift(time).__add__)
    shifts = match_blocks(before, after, joints[known], track.shift(time), track.window.side)
    joints[known] += shifts
    return replace(prompt.transformed(np.median(shifts, axis=0).__add__), joints=joints)
