"""The source of evidence that a model file stands for."""

from pathlib import Path

from kinpose import models
from kinpose.evidence.base import EvidenceSource


def open_source(model: Path, threads: int) -> EvidenceSource:
    # Each is imported only when it is used, so that HOG evidence never loads onnxruntime.
    if model.suffix == models.HOG.suffix:
        from kinpose.evidence.hog.source import HogEvidence

        return HogEvidence(model, threads)
    from kinpose.evidence.network import NetworkEvidence

    return NetworkEvidence(model, threads)
