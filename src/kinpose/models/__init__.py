"""The learned files that ship with kinpose. Each has a card beside it."""

from pathlib import Path

NETWORK = Path(__file__).with_name("network.onnx")
TRAINED_COCO_IDS = Path(__file__).with_name("network.coco-ids.txt")


def calibration_path(network: Path) -> Path:
    """Where `kinpose train independent` puts the numbers that it fits to a network."""
    return network.with_suffix(".independent.json")
