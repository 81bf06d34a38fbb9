"""SAM 2.1 (Ravi et al.), prompted with boxes and joints. It needs the `sam` extra."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import Sam2Config, Sam2Model
from transformers.utils import logging

from kinpose.core.geometry import Floats
from kinpose.errors import ModelError

DEFAULT_SAM = "facebook/sam2.1-hiera-tiny"
NATIVE_SIDE = 1024
PIXEL_MEAN, PIXEL_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Sam:
    """A model from the Hugging Face hub or a folder, run on a square of `side` pixels. Raises `ModelError`."""

    def __init__(self, name: str = DEFAULT_SAM, side: int = NATIVE_SIDE) -> None:
        verbosity, self._side = logging.get_verbosity(), side
        logging.set_verbosity_error()  # type: ignore[no-untyped-call]  # Its files are for video too, and it says so.
        try:
            config: Any = Sam2Config.from_pretrained(name)
            config.vision_config.backbone_feature_sizes = [[side // stride] * 2 for stride in (4, 8, 16)]
            config.prompt_encoder_config.image_size = side
            loaded: Any = Sam2Model.from_pretrained(name, config=config, output_loading_info=True)
        except Exception as error:  # Those of transformers, the hub and its HTTP library share no base.
            raise ModelError(f"{name} could not be loaded as SAM 2.1: {str(error).splitlines()[0]}") from error
        finally:
            logging.set_verbosity(verbosity)
        self._model, report = loaded
        if report["missing_keys"]:
            raise ModelError(f"{name} is not a SAM 2.1 model")

    @torch.inference_mode()
    def segment(self, image: Image.Image, boxes: Floats, points: Sequence[Floats]) -> Floats:
        """Return (boxes, side / 4, side / 4) mask logits that cover the image.

        Each box has (n, 3) `points`: x, y, and 1 on its object or 0 on another. Pixel j spans j to j + 1.
        """
        scale = self._side / np.array(image.size)
        pixels = (np.array(image.resize((self._side,) * 2, Image.Resampling.BILINEAR)) / 255 - PIXEL_MEAN) / PIXEL_STD
        embeddings = self._model.get_image_embeddings(torch.tensor(pixels).float().permute(2, 0, 1)[None])
        masks = []
        for box, own in zip(boxes, points, strict=True):
            corners = torch.tensor(box * np.tile(scale, 2)).float()[None, None]
            run = partial(self._model, image_embeddings=embeddings, input_boxes=corners, multimask_output=False)
            mask = run().pred_masks[0].float()
            if len(own):  # Points alone give speckled masks. As a correction of the box's mask they add the hands.
                xy, labels = torch.tensor(own[:, :2] * scale).float(), torch.tensor(own[:, 2]).long()
                mask = run(input_points=xy[None, None], input_labels=labels[None, None], input_masks=mask).pred_masks[0]
            masks.append(mask.float())
        return torch.cat(masks)[:, 0].numpy()
