import io

import numpy as np
import pytest
from rich.progress import Progress

pytest.importorskip("torch")

from kinpose.errors import LabelError
from kinpose.evidence.edge_network import EdgeNetwork, own_edge_path
from kinpose.models import NETWORK
from kinpose.models.manifest import Manifest, Model
from kinpose.training.edges.fit import collect_outlines, export_edges, fit_edges
from kinpose.training.network.packs import Record, encode_plane, write_pack

QUIET = Progress(disable=True)


def test_an_edge_network_learns_from_a_pack_and_then_serves_its_model(estimator, astronaut, tmp_path):
    astronaut.save(photo := io.BytesIO(), "PNG")
    plane = encode_plane(estimator(astronaut).mask(1).astype(np.uint8))
    for name, polygons in (("exact", False), ("polygons", True)):
        record = Record(
            "coco", photo.getvalue(), plane, np.zeros((1, 4)), np.zeros((1, 19, 3)), np.ones(1, bool), polygons
        )
        write_pack(tmp_path / name, [record])
    with pytest.raises(LabelError, match="exact masks"):
        collect_outlines(NETWORK, [tmp_path / "polygons"], 1, QUIET)
    (outline,) = collect_outlines(NETWORK, [tmp_path / "exact"], 1, QUIET)

    model = Model(tmp_path / "mine.onnx", Manifest.for_file(tmp_path / "mine.onnx", "network"))
    shipped = EdgeNetwork(model)
    export_edges(fit_edges([outline], 40, QUIET), own_edge_path(model))
    own, rng = EdgeNetwork(model), np.random.default_rng(1)
    tiles = np.array([outline.tile(rng) for _ in range(40)], np.float32) / 255
    wrong = [
        ((mask > 0.5) != tiles[:, 4])[tiles[:, 5] > 0].mean() for mask in (own(tiles[:, :4].copy()) > 0, tiles[:, 3])
    ]
    assert own.sha256 != shipped.sha256
    assert wrong[0] < wrong[1]
