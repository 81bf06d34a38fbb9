"""The learned files that ship with kinpose. `network.md` is their card."""

from pathlib import Path

NETWORK = Path(__file__).with_name("network.onnx")
TRAINED_COCO_IDS = Path(__file__).with_name("network.coco-ids.txt")
