"""The edge network's ONNX file: a small U-Net that redraws a rough mask along the edges of a photo."""

from hashlib import sha256
from pathlib import Path

import numpy as np

from kinpose.core.geometry import Floats
from kinpose.errors import ModelError
from kinpose.evidence.sessions import open_session, read_model
from kinpose.models.manifest import Model


def own_edge_path(model: Model) -> Path:
    """Return the place of the file that `kinpose train edges` writes for a network. It need not exist."""
    return model.path.with_name(f"{model.path.stem}.edges.onnx")


class EdgeNetwork:
    """An `EdgeModel`: the one that was trained for `model`, or else the shipped one. Raises `ModelError`."""

    def __init__(self, model: Model) -> None:
        path = own if (own := own_edge_path(model)).exists() else own_edge_path(Model.shipped("network"))
        self._session, self.sha256 = open_session(graph := read_model(path), path, "cpu"), sha256(graph).hexdigest()
        if [node.name for node in self._session.get_inputs()] != ["tiles"]:
            raise ModelError(f"{path} is not a file that `kinpose train edges` made")

    def __call__(self, tiles: Floats) -> Floats:
        """Return (n, side, side) mask logits for (n, 4, side, side) colours and rough masks."""
        return np.asarray(self._session.run(None, {"tiles": tiles})[0][:, 0])
