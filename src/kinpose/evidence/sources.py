"""The source of evidence that a model file stands for."""

from pathlib import Path

from kinpose import models
from kinpose.errors import KinposeError
from kinpose.evidence.base import EvidenceSource
from kinpose.settings import DEFAULT_PRESET, Device, Preset


def open_source(
    model: Path, threads: int, preset: Preset = DEFAULT_PRESET, device: Device = "cpu", joints: str | None = None
) -> EvidenceSource:
    # Each is imported only when it is used, so that HOG evidence never loads onnxruntime.
    if model.suffix == models.HOG.suffix:
        from kinpose.evidence.hog.source import HogEvidence

        if (device, joints) != ("cpu", None):
            raise KinposeError("a device or a joint model needs the evidence `network`")
        return HogEvidence(model, threads)
    from kinpose.evidence.network import NetworkEvidence

    return NetworkEvidence(model, threads, preset, device, joints)
