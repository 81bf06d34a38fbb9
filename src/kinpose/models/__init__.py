"""The learned files that ship with kinpose. Each has a card beside it."""

from pathlib import Path

NETWORK = Path(__file__).with_name("network.onnx")
TRAINED_COCO_IDS = Path(__file__).with_name("network.coco-ids.txt")
