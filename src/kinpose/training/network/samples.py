"""Training samples from packs: crops of one person, and whole scenes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinpose.core.geometry import Floats, area
from kinpose.core.prompt import Prompt
from kinpose.core.skeleton import BODY_SHARE_OF_BOX, HIPS, JOINTS, Flag
from kinpose.errors import LabelError
from kinpose.evidence.network import contract
from kinpose.evidence.network.prompt import render
from kinpose.training.network.affine import Affine
from kinpose.training.network.noisy_prompts import noisy_box, noisy_prompt
from kinpose.training.network.packs import Record
from kinpose.training.network.photometric import augment_colours
from kinpose.training.network.tangles import Guest, GuestPool, tangled_wrists
from kinpose.training.network.targets import Targets, anchor_of, box_distances, person_targets, photo_targets
from kinpose.training.network.view import View
from kinpose.training.network.weighted_sampler import WeightedSampler

Subject = tuple[Record, int | None]  # None asks for a box on a photo with nobody in it.

CROP_SHARES = {"coco": 0.73, "lsp": 0.15, "pascal": 0.09, "nobody": 0.03}
SCENE_SHARES = {"coco": 0.78, "pascal": 0.15, "nobody": 0.07}
TANGLE_WEIGHT = 3  # How much more often a person with a real tangle is drawn.
GUEST_SHARE, SCENE_GUEST_SHARE, OCCLUDER_SHARE = 0.33, 0.3, 0.15
TILTED_SHARE, ROLLED_SHARE = 0.35, 0.04  # Rotated a little, and by any angle.
WAIST_UP_SHARES, LEGS_ONLY_SHARE = {"lsp": 0.3, "coco": 0.1, "pascal": 0}, 0.025


@dataclass(frozen=True)
class CropSpec:
    """A crop to render. Boxes and rows are in the upright frame: the photo after its rotation and flip."""

    record: Record
    person: int | None
    guests: list[Guest]
    to_frame: Affine
    box: Floats  # The prompt's.
    window: Floats
    rows: tuple[float, float]  # Where the photo is cut off.
    occluder: Record | None = None  # A photo of nobody, from which a piece covers part of the person.


class Sampler:
    """Makes batches of samples. Each depends only on its place in the run and on the generator given."""

    def __init__(self, records: Sequence[Record]) -> None:
        people: list[Subject] = [
            (record, int(index))
            for record in records
            for index in np.flatnonzero(record.posed | (record.kind == "pascal"))
        ]
        if not people:
            raise LabelError("the packs hold nobody with joints or parts")
        self._empty = [record for record in records if _group(record) == "nobody"]
        empty: list[Subject] = [(record, None) for record in self._empty]
        self._subjects = WeightedSampler(people + empty, lambda subject: _group(subject[0]), _crop_weight, CROP_SHARES)
        scenes = [record for record in records if record.kind != "lsp"]
        self._scenes = WeightedSampler(scenes, _group, _scene_weight, SCENE_SHARES) if scenes else None
        self._guests = GuestPool(records)

    def crops(self, first: int, count: int, patches: Sequence[float], rng: np.random.Generator) -> list[Targets]:
        """Return `count` crops in batches of like shape, one batch for each canvas area in `patches`."""
        specs = [self._plan_crop(*subject, rng) for subject in self._subjects.draw(first, count)]
        aspects = np.array([np.ptp(spec.window[::2]) / np.ptp(spec.window[1::2]) for spec in specs])
        batches = []
        for members, canvas_area in zip(np.array_split(aspects.argsort(), len(patches)), patches, strict=True):
            size = contract.crop_size(float(np.median(aspects[members])), canvas_area)
            batches.append(_stack([_render_crop(specs[member], size, rng) for member in rng.permutation(members)]))
        return batches

    def scenes(self, first: int, count: int, patches: Sequence[float], rng: np.random.Generator) -> list[Targets]:
        """Return `count` scenes, in one batch for each canvas area in `patches`. Packs of `lsp` alone give none."""
        if self._scenes is None:
            return []
        records, batches = self._scenes.draw(first, count), []
        for index, canvas_area in enumerate(patches):
            size = contract.canvas_size(np.exp(rng.uniform(-0.3, 0.5)), canvas_area)
            batches.append(_stack([self._scene(record, size, rng) for record in records[index :: len(patches)]]))
        return batches

    def _plan_crop(self, record: Record, person: int | None, rng: np.random.Generator) -> CropSpec:
        to_frame, rows = _random_pose(rng), (-np.inf, np.inf)
        if person is None:
            extent = np.array(record.open_photo().size)
            centre, half = extent * rng.uniform(0.3, 0.7, 2), extent.min() * rng.uniform(0.12, 0.45, 2)
            box = to_frame.boxes(np.r_[centre - half, centre + half])
            return CropSpec(record, None, [], to_frame, box, contract.crop_window(box, record.boxes), rows)

        tangled = tangled_wrists(record.boxes, record.joints, person).any()
        guests = self._draw_guests(record, [person] * rng.choice([1, 1, 2]), GUEST_SHARE * (not tangled), rng)
        boxes = to_frame.boxes(np.vstack([record.boxes, *(guest.box for guest in guests)]))
        box, joints = boxes[person].copy(), to_frame.joints(record.joints[person])
        height, draw = box[3] - box[1], rng.random()
        if height > 120 and anchor_of(joints)[1] < box[1] + 0.3 * height and not tangled:
            if draw < WAIST_UP_SHARES[record.kind]:
                box[3] -= height * rng.uniform(0.3, 0.65)
                rows = (-np.inf, box[3] if rng.random() < 0.75 else np.inf)
            elif draw > 1 - LEGS_ONLY_SHARE and (top := _above_legs(joints, box, rng)):
                box[1], rows, guests = top, (top, np.inf), []
        if record.kind == "coco" and rng.random() < 0.12:  # The search misjudges most how far down a person goes.
            box[3] += (box[3] - box[1]) * rng.uniform(-0.45, 0.4)
        box = noisy_box(box, joints, 0.6 if tangled or guests else 0.15, rng)
        others = np.delete(boxes, person, axis=0)
        window = contract.crop_window(box, others[rng.random(len(others)) < 0.85 * (record.kind != "pascal")])
        occluded = self._empty and not guests and rng.random() < OCCLUDER_SHARE
        occluder = self._empty[rng.integers(len(self._empty))] if occluded else None
        return CropSpec(record, person, guests, to_frame, box, window, rows, occluder)

    def _scene(self, record: Record, size: tuple[int, int], rng: np.random.Generator) -> Targets:
        extent = np.array(record.open_photo().size)
        step = np.sqrt(extent.prod() / np.prod(size)) * np.exp(rng.uniform(-0.6, 0.15))
        # Look towards somebody, but no further than keeps the canvas full.
        focus = rng.permutation(record.boxes)[0].reshape(2, 2).mean(axis=0) if len(record.boxes) else extent / 2
        slack = np.maximum(extent - step * np.array(size), 0) / 2
        centre = extent / 2 + (focus - extent / 2 + 0.15 * extent * rng.normal(size=2)).clip(-slack, slack)
        angle = rng.integers(1, 4) * np.pi / 2 * (rng.random() < ROLLED_SHARE)
        posed = np.flatnonzero(record.posed)
        if len(posed) and not angle and rng.random() < LEGS_ONLY_SHARE:
            person = rng.choice(posed)
            if top := _above_legs(record.joints[person], record.boxes[person], rng):
                centre[1] = top + step * size[1] / 2
        to_canvas = Affine.between(centre, np.divide(size, 2), 1 / step, angle, rng.random() < 0.5)
        view = View.of(record, to_canvas, size)
        for host in rng.choice(posed, rng.integers(1, 5)) if len(posed) and rng.random() < SCENE_GUEST_SHARE else ():
            for guest in self._draw_guests(record, [host], 1, rng):
                guest.paste(view, host, to_canvas)
        return photo_targets(view, record.kind) | {"photo": augment_colours(view, rng)}

    def _draw_guests(self, record: Record, hosts: list[int], share: float, rng: np.random.Generator) -> list[Guest]:
        wanted = hosts if rng.random() < share else []
        return [guest for host in wanted if (guest := self._guests.draw(record, host, rng))]


def _render_crop(spec: CropSpec, size: tuple[int, int], rng: np.random.Generator) -> Targets:
    record, person, centre = spec.record, spec.person, (spec.window[:2] + spec.window[2:]) / 2
    step = contract.crop_step(spec.window, size) * np.exp(0.06 * rng.normal())
    zoom = Affine.between(centre, np.divide(size, 2), 1 / step)
    to_canvas, box = zoom @ spec.to_frame, zoom.boxes(spec.box)
    view = View.of(record, to_canvas, size)
    if person is None:
        joints, true_box = np.zeros((len(JOINTS), 3)), box
        prompt = Prompt(box, rng.uniform(box[:2], [box[2], box[1::2].mean()]))
    else:
        for guest in spec.guests:
            guest.paste(view, person, to_canvas)
        if spec.occluder:
            _occlude(view, box, spec.occluder, rng)
        rows = (np.array(spec.rows) - centre[1]) / step + size[1] / 2
        view.keep_rows(*rows.clip(0, size[1]).astype(int))
        # The true box goes on beyond the canvas, so that a crop can tell that it was too small.
        visible_box = view.boxes[person]
        cut_by_canvas = np.r_[visible_box[:2] <= 0, visible_box[2:] >= size]
        true_box = np.where(cut_by_canvas, to_canvas.boxes(record.boxes[person]), visible_box)
        joints, prompt = view.joints[person], noisy_prompt(view, person, box, rng)
    targets = photo_targets(view, record.kind)
    targets |= person_targets(view, record.kind, person, targets["stroke_owners"])
    return {
        **targets,
        "photo": augment_colours(view, rng),
        "prompt": render(prompt, size),
        "own_reach": box_distances(view, true_box),
        "joints": joints,
        "area": np.array(BODY_SHARE_OF_BOX * area(true_box).clip(16)),
        "from_lsp": np.array(record.kind == "lsp"),
    }


def _occlude(view: View, box: Floats, source: Record, rng: np.random.Generator) -> None:
    """Cover part of a box with a piece of another photo, shaped like a sign or a ball."""
    photo, centre = source.open_photo().convert("RGB"), box[:2] + (box[2:] - box[:2]) * rng.uniform([0, 0.25], 1)
    scale = 1.2 * max(view.size) / min(photo.size)
    pixels = Affine.between(np.divide(photo.size, 2), centre, scale).warp_photo(photo, view.size)
    xy = np.indices(view.size).T - centre
    radii = np.sqrt(area(box)) * rng.uniform(0.08, 0.3, 2) + 1
    local = Affine.between(np.zeros(2), np.zeros(2), 1, 0.3 * rng.normal()).points(xy) / radii
    view.occlude(pixels, np.linalg.norm(local, rng.choice([2, np.inf]), axis=2) < 1)


def _random_pose(rng: np.random.Generator) -> Affine:
    """Draw a crop's rotation and flip."""
    draw = rng.random()
    angle = rng.uniform(-np.pi, np.pi) if draw < ROLLED_SHARE else 0.3 * rng.normal() * (draw > 1 - TILTED_SHARE)
    return Affine.between(np.zeros(2), np.zeros(2), 1, angle, rng.random() < 0.5)


def _above_legs(joints: Floats, box: Floats, rng: np.random.Generator) -> float | None:
    """Return a row near the hips at which to cut off all but the legs, or None if no legs are labelled."""
    hips, lowest = joints[HIPS, 1].mean(), joints[joints[:, 2] > Flag.ABSENT, 1].max()
    if (joints[HIPS, 2] <= Flag.ABSENT).any() or lowest - hips < 0.3 * (box[3] - box[1]):
        return None
    return float(hips + (lowest - hips) * rng.uniform(-0.35, 0.3))


def _group(record: Record) -> str:
    return "nobody" if record.kind == "coco" and not len(record.boxes) else record.kind


def _crop_weight(subject: Subject) -> float:
    """Favour people who are large, well labelled, not alone, and tangled."""
    record, person = subject
    if person is None:
        return 1.0
    longest = (record.boxes[person, 2:] - record.boxes[person, :2]).max()
    weight = min(longest, 200) ** 0.6 * (1 + 0.4 * record.masked[person]) * (1 + 0.2 * (len(record.boxes) > 1))
    weight *= (1 + (record.joints[person, :, 2] > Flag.ABSENT).sum()) ** 0.5
    return float(weight * (TANGLE_WEIGHT if tangled_wrists(record.boxes, record.joints, person).any() else 1))


def _scene_weight(record: Record) -> float:
    return 1 + min(int(record.posed.sum()), 10) / 2


def _stack(samples: list[Targets]) -> Targets:
    return {key: np.stack([sample[key] for sample in samples]) for key in samples[0]}
