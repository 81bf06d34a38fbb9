"""The evidence network's ONNX file, checked against the contract and run on parts of a photo."""

from pathlib import Path

import numpy as np
from PIL import Image

from kinpose.core.geometry import Floats, Grid, crop_and_resize
from kinpose.core.options import Device
from kinpose.core.prompt import Prompt
from kinpose.core.resampling import resample
from kinpose.errors import ModelError
from kinpose.evidence.network import contract
from kinpose.evidence.network.contract import MAP_COUNTS, MAPS, MIRRORED_MAPS, MIRRORED_WHOLE, PATCH, STRIDE
from kinpose.evidence.network.dequantize import dequantize
from kinpose.evidence.network.prompt import MIRRORED_PROMPT, NEIGHBOUR_ANCHORS, PROMPT_PLANES, render
from kinpose.evidence.sessions import check_device, open_session, read_model
from kinpose.models.manifest import Model

# For each version of the contract: the planes of a prompt, and the canvas pixels to one of their cells.
_PROMPTS = {1: (NEIGHBOUR_ANCHORS, 1.0), 2: (PROMPT_PLANES, STRIDE)}


class Network:
    """An ONNX session that follows any version of the contract. Raises `ModelError` for any other file.

    Each call takes one canvas, as a batch would couple them through the 8-bit scaling.
    """

    def __init__(self, model: Model, device: Device = "cpu") -> None:
        check_device(device)
        _check_version(path := model.path, model.manifest.contract)
        self._session = open_session(graph := read_model(path), path, "cpu")
        # From the file itself, which users copy without its manifest.
        self.version = int(self._session.get_modelmeta().custom_metadata_map.get(contract.VERSION_KEY, 1))
        _check_version(path, self.version)
        self._check(f"{path} is not a network that `kinpose train network` made")
        if device != "cpu":
            self._session = open_session(dequantize(graph), path, device)

    def _check(self, wrong: str) -> None:
        names = [node.name for node in (*self._session.get_inputs(), *self._session.get_outputs())]
        if names != (expected := ["photo", "prompt", "maps", "whole"]):
            raise ModelError(f"{wrong}: expected the inputs and outputs {expected}, got {names}")
        try:
            outputs = self._run(np.zeros((3, 2 * PATCH, PATCH)), self._render(None, (PATCH, 2 * PATCH)))
        except Exception as error:
            raise ModelError(f"{wrong}: it does not take float32 canvases of any size") from error
        expected_shapes = [(MAP_COUNTS[self.version], 8, 4), (contract.WHOLE_COUNT,)]
        if (shapes := [output.shape for output in outputs]) != expected_shapes:
            raise ModelError(f"{wrong}: expected outputs of shapes {expected_shapes}, got {shapes}")

    def crop_for(self, prompt: Prompt, patches: int) -> Grid:
        """Return the canvas, of about this many patches, on which to show the person of a prompt."""
        # Version 1 was never taught to look beyond the box, so a wider crop would only cost it detail.
        window = contract.crop_window(prompt.box, prompt.neighbour_boxes[: None if self.version > 1 else 0])
        centre, (width, height) = (window[:2] + window[2:]) / 2, window[2:] - window[:2]
        size = contract.crop_size(width / height, patches)
        half = contract.crop_step(window, size) * np.array(size) / 2
        return Grid(np.r_[centre - half, centre + half], *size)

    def run(
        self, photo: Image.Image, canvas: Grid, prompt: Prompt | None = None, mirrored: bool = False
    ) -> tuple[Grid, dict[str, Floats], Floats]:
        """Run on the crop of `photo` that `canvas` names, with an optional prompt in photo coordinates.

        Returns the grid of the maps, the maps by name, and the outputs for the whole canvas. All are logits but for the
        map `colours`, which is the crop itself. If `mirrored`, the crop is flipped and the outputs are flipped back.
        """
        pixels = crop_and_resize(photo, canvas).transpose(2, 0, 1)
        planes = self._render(prompt and prompt.transformed(lambda xy: canvas.to_cells(xy) + 0.5), canvas.size)
        if mirrored:
            maps, whole = self._run(pixels[..., ::-1], planes[MIRRORED_PROMPT[: len(planes)], :, ::-1])
            maps, whole = maps[MIRRORED_MAPS[: len(maps)], :, ::-1], whole[MIRRORED_WHOLE]
        else:
            maps, whole = self._run(pixels, planes)
        grid = canvas.divided(round(canvas.columns / STRIDE), round(canvas.rows / STRIDE))
        named = {name: maps[planes] for name, planes in MAPS.items() if planes.start < len(maps)}
        if prompt and self.version == 1:
            del named["anchor"]  # It learned anchors on whole photos only.
        return grid, named | {"colours": resample(pixels, canvas, grid)}, whole

    def _render(self, prompt: Prompt | None, size: tuple[int, int]) -> Floats:
        planes, stride = _PROMPTS[self.version]
        if prompt is None:
            return np.zeros((planes, round(size[1] / stride), round(size[0] / stride)), np.float32)
        return render(prompt if self.version > 1 else Prompt(prompt.box, prompt.anchor), size, stride)[:planes]

    def _run(self, pixels: Floats, prompt: Floats) -> list[Floats]:
        feed = {"photo": pixels, "prompt": prompt}
        outputs = self._session.run(None, {name: np.ascontiguousarray(x[None], np.float32) for name, x in feed.items()})
        return [output[0] for output in outputs]


def _check_version(path: Path, version: int) -> None:
    if version > contract.VERSION:
        raise ModelError(f"{path} follows version {version} of the contract, and kinpose knows {contract.VERSION}")
