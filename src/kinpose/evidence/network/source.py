"""The network as a source of evidence: one search of the whole photo, then a crop of each person."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image
from scipy import ndimage

from kinpose.core.candidate import Candidate
from kinpose.core.constraints import GivenPerson
from kinpose.core.evidence import Evidence, Refiner
from kinpose.core.geometry import Floats, Grid, bounds, box_iou
from kinpose.core.layouts import LAYOUTS
from kinpose.core.options import SourceOptions
from kinpose.core.prompt import Prompt
from kinpose.core.resampling import resample
from kinpose.evidence.edge_network import EdgeNetwork
from kinpose.evidence.joint_model import JointModel
from kinpose.evidence.mask_model import MaskModel
from kinpose.evidence.network.crops import Crop, crop_everybody
from kinpose.evidence.network.crowd import Crowd
from kinpose.evidence.network.presets import PEAK_THRESHOLD, PRESETS, PresetConfig
from kinpose.evidence.network.runtime import Network
from kinpose.evidence.network.search import CONFIDENT_PEAK, Detection, SearchResult, search
from kinpose.evidence.refine import mask_box
from kinpose.models.manifest import Model

MAX_CROPS = 3  # Of one anchor.
MIN_RECROP_QUALITY = 0.2
MIN_BLOB = 150  # In cells of the part map.
MAX_COVERED_SHARE = 0.1


class NetworkSource:
    """A `PromptableSource` that runs kinpose's networks, and any other models that the options name."""

    def __init__(self, model: Model, options: SourceOptions) -> None:
        self._network, self._threads = Network(model, options.device), options.threads
        self._config = PRESETS[options.preset]
        self._joint_model = (
            None if options.joints is None else JointModel(options.joints, options.device, options.skeleton)
        )
        self.settings = {"preset": str(options.preset), "device": str(options.device)}
        self._mask_model = None if options.masks is None else MaskModel(options.masks, options.threads)
        if self._mask_model:
            self.settings["masks"] = self._mask_model.name
        self._edges = EdgeNetwork(model) if self._config.edges else None
        if self._edges:
            self.settings["edges_sha256"] = self._edges.sha256
        if self._joint_model:
            self.settings["joints_sha256"] = self._joint_model.sha256
            self.settings["skeleton"] = next(name for name in LAYOUTS if LAYOUTS[name] == self._joint_model.layout)

    def gather(self, photo: Image.Image, given: Sequence[GivenPerson] | None = None) -> Evidence:
        """Search the photo, then crop each of the `given` people, or else each detection and each uncovered blob."""
        if given is None:
            return self._detect(photo, self._config, [])
        pixels = Grid.of_pixels(*photo.size)
        with ThreadPoolExecutor(self._threads) as pool:
            found = search(partial(self._network.run, photo), pixels, pool, replace(self._config, finest_step=np.inf))
            prompts = list(map(partial(Crowd(found.detections).given_prompt, pixels=pixels), given))
            crops = pool.map(lambda prompt: self._crop(photo, prompt, CONFIDENT_PEAK), prompts)
            candidates = [replace(crop.candidate, box=prompt.box) for crop, prompt in zip(crops, prompts, strict=True)]
        return self._evidence(photo, found, candidates)

    def follow(self, photo: Image.Image, prompts: Sequence[Prompt], *, thorough: bool) -> Evidence:
        """Crop the people of the last frame, and whom else a search finds. It zooms in only if it is `thorough`."""
        config = self._config if thorough else replace(self._config, finest_step=np.inf, peak_threshold=CONFIDENT_PEAK)
        return replace(self._detect(photo, config, prompts), refiner=None)  # The last frame was their first look.

    def _detect(self, photo: Image.Image, config: PresetConfig, expected: Sequence[Prompt]) -> Evidence:
        pixels, before = Grid.of_pixels(*photo.size), Crowd([Detection(p.anchor, p.box, 1, True) for p in expected])

        def follow(prompt: Prompt) -> Crop:
            placed = before.prompt(prompt.box, None if np.isnan(prompt.anchor[0]) else prompt.anchor)
            posed = replace(placed, joints=prompt.joints, strength=prompt.strength)
            return self._describe(photo, posed, CONFIDENT_PEAK).anchored()

        def describe(crowd: Crowd, detection: Detection) -> Crop:
            return self._describe(photo, crowd.prompt(detection.box, detection.anchor), detection.score)

        def describe_blob(crowd: Crowd, box: Floats) -> Candidate:
            return self._describe(photo, crowd.prompt(box, None), PEAK_THRESHOLD).candidate

        with ThreadPoolExecutor(self._threads) as pool:
            found = search(partial(self._network.run, photo), pixels, pool, config)
            candidates = crop_everybody(found.detections, describe, pixels, pool, list(pool.map(follow, expected)))
            candidates += pool.map(partial(describe_blob, Crowd(found.detections)), _uncovered_boxes(found, candidates))
        return self._evidence(photo, found, candidates)

    def _evidence(self, photo: Image.Image, found: SearchResult, candidates: list[Candidate]) -> Evidence:
        budget = self._config.refine_budget
        refiner = Refiner(partial(self._describe_flipped, photo), budget) if budget else None
        joint_model = partial(self._joint_model.predict, photo) if self._joint_model else None
        mask_model = partial(self._mask_model.predict, photo) if self._mask_model else None
        return Evidence(photo, found.grid, found.parts, candidates, refiner, joint_model, mask_model, self._edges)

    def prompt(self, photo: Image.Image, prompt: Prompt) -> Candidate:
        """Return the candidate whom a prompt is about. Its box may be rough."""
        candidate = self._describe(photo, prompt, CONFIDENT_PEAK).candidate
        return replace(
            candidate, external=self._joint_model.predict(photo, candidate.box) if self._joint_model else None
        )

    def _describe(self, photo: Image.Image, prompt: Prompt, score: float) -> Crop:
        """Crop a person, and again if the crop cuts them, or its answer shows that the box was far off."""
        pixels, least = Grid.of_pixels(*photo.size), self._config.recrop_iou
        for _ in range(MAX_CROPS):
            found = (crop := self._crop(photo, prompt, score)).candidate
            is_cut = least > 0 and crop.is_cut(pixels)
            if found.quality < MIN_RECROP_QUALITY or (box_iou(found.box, prompt.box) >= least and not is_cut):
                break
            prompt = replace(prompt, box=bounds([found.box, mask_box(found, [], pixels)]) if is_cut else found.box)
        return crop

    def _describe_flipped(self, photo: Image.Image, prompt: Prompt) -> Candidate:
        """Run the network on the flipped crop. Its errors differ, so averaging helps."""
        return self._crop(photo, prompt, PEAK_THRESHOLD, mirrored=True).candidate

    def _crop(self, photo: Image.Image, prompt: Prompt, score: float, mirrored: bool = False) -> Crop:
        canvas = self._network.crop_for(prompt, self._config.crop_patches)
        return Crop.of(prompt, score, Grid.of_pixels(*photo.size), self._network.run(photo, canvas, prompt, mirrored))


def _uncovered_boxes(found: SearchResult, candidates: list[Candidate]) -> list[Floats]:
    """Return the boxes of people whom the part map shows but no candidate covers. Most have no face in the photo."""
    covered = np.zeros(found.parts.shape[1:], bool)
    for candidate in candidates:
        if seen := found.grid.within(candidate.grid.box):
            covered[seen[0]] |= resample(candidate.mask[None], candidate.grid, seen[1])[0] > 0.5
    blobs, _ = ndimage.label(found.parts[0] < 0.5)
    boxes = []
    for number, (rows, columns) in enumerate(ndimage.find_objects(blobs), 1):
        under = covered[rows, columns][blobs[rows, columns] == number]
        if len(under) >= MIN_BLOB and under.mean() < MAX_COVERED_SHARE:
            boxes.append(found.grid.box_of((rows, columns)))
    return boxes
