from dataclasses import replace

import numpy as np
import pytest
from dolls import POOL, Group, decoded, doll
from PIL import Image
from scipy import ndimage

from kinpose.core.pose import Segmentation
from kinpose.evidence.edge_network import EdgeNetwork
from kinpose.models.manifest import Model
from kinpose.segment.outlines import KEEP_BIAS, TILE, refine_outlines


def rough(group, shift):
    """The dolls' true labels, moved aside."""
    poses = decoded(group.evidence())
    return Segmentation(
        poses, *(np.roll(plane, shift, axis=1) for plane in (group.owners.astype(np.uint16), group.parts))
    )


def scaled(scale):
    return Group(
        [doll(90 * scale, 30 * scale, 190 * scale), doll(135 * scale, 20 * scale, 190 * scale)],
        (251 * scale, 241 * scale),
    )


@pytest.mark.parametrize(("scale", "shift"), [(1, 2), (4, 8)])
def test_the_shipped_network_pulls_outlines_onto_the_photos_edges(scale, shift):
    result = rough(group := scaled(scale), shift)
    before = (result.owners != group.owners).sum()
    refine_outlines(result, group.photo(), EdgeNetwork(Model.shipped("network")), POOL)
    assert (result.owners != group.owners).sum() < 0.6 * before
    np.testing.assert_array_equal(result.owners > 0, result.parts > 0)
    assert (result.parts == group.parts)[result.owners > 0].mean() > 0.75


def test_tiles_leave_no_seam_and_people_who_touch_no_crack():
    """A model that shrinks any mask by a pixel gives just what that gives on the whole photo."""
    ys, xs = np.mgrid[:241, :251]
    owners = np.where(np.hypot(xs - 125, ys - 120) < 100, 1 + (xs > ys), 0).astype(np.uint16)
    result = replace(rough(group := scaled(1), 0), owners=owners.copy(), parts=(owners > 0).astype(np.uint8))
    refine_outlines(result, group.photo(), lambda tiles: 40 * ndimage.minimum_filter(tiles[:, 3], (1, 3, 3)) - 20, POOL)
    whole = ndimage.gaussian_filter(40.0 * ndimage.minimum_filter(owners > 0, 3) - 20, 0.8, radius=2) > -KEEP_BIAS
    np.testing.assert_array_equal(result.owners, owners * whole)


def test_the_work_follows_the_outline_and_not_the_area():
    counts = []
    for side in (300, 1200):
        result, tiles = rough(group := scaled(1), 0), []
        padded = (
            np.pad(plane, [(0, side - len(plane)), (0, side - plane.shape[1])])
            for plane in (result.owners, result.parts)
        )
        result = replace(result, owners=next(padded), parts=next(padded))

        def model(batch, tiles=tiles):
            tiles += list(batch)
            return 20 * batch[:, 3] - 10

        refine_outlines(result, Image.fromarray(group.colours).crop((0, 0, side, side)), model, POOL)
        assert {tile.shape for tile in tiles} == {(4, TILE, TILE)}
        counts.append(len(tiles))
    assert counts[0] == counts[1]
