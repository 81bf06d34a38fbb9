import numpy as np
import pytest
from PIL import Image

from kinpose.core.geometry import GREY, Grid, crop_and_resize, inside
from kinpose.core.resampling import resample


@pytest.mark.parametrize("seed", range(20))
def test_within_keeps_exactly_the_cells_that_lie_wholly_inside(seed):
    rng = np.random.default_rng(seed)
    grid = Grid(np.r_[rng.uniform(-9, 9, 2), rng.uniform(20, 60, 2)], *rng.integers(1, 12, 2))
    box = np.sort(rng.uniform(-20, 70, (2, 2)), axis=0).ravel()
    expected = inside(grid.centres() - grid.step / 2, box) & inside(grid.centres() + grid.step / 2, box)
    kept = np.zeros_like(expected)
    if found := grid.within(box):
        kept[found[0]] = True
        np.testing.assert_allclose(found[1].centres(), grid.centres()[found[0]])
    np.testing.assert_array_equal(kept, expected)


@pytest.mark.parametrize("box", [(-30.2, -11.7, 130.0, 99.0), (50.3, 30.1, 70.9, 52.6), (-0.5, -0.5, 119.5, 79.5)])
def test_a_bright_spot_stays_where_it_is(box):
    photo, canvas = Image.new("RGB", (120, 80)), Grid(np.array(box), 70, 56)
    photo.paste("white", (60, 40, 63, 43))
    seen = crop_and_resize(photo, canvas)[..., 0]
    weights = seen * inside(canvas.centres(), np.array([50, 30, 72, 52]))
    np.testing.assert_allclose(np.average(canvas.centres().reshape(-1, 2), 0, weights.ravel()), (61, 41), atol=0.1)
    assert (seen[~inside(canvas.centres(), Grid.of_pixels(120, 80).box)] == GREY).all()


def test_shrinking_does_not_alias():
    stripes = Image.fromarray(np.tile(np.array([0, 255], np.uint8), (1000, 500))).convert("RGB")
    assert np.ptp(crop_and_resize(stripes, Grid(np.array([10.0, 10, 950, 950]), 70, 70))) < 12


@pytest.mark.parametrize("seed", range(30))
def test_maps_are_resampled_as_pillow_resizes_each(seed):
    rng = np.random.default_rng(seed)
    grid = Grid(np.array([-5.0, 3, 60, 40]), *rng.integers(1, 40, 2).tolist())
    box = np.sort(rng.uniform(grid.box[:2], grid.box[2:], (2, 2)), axis=0).ravel() if seed % 3 else grid.box
    maps, onto = rng.random((2, grid.rows, grid.columns), np.float32), Grid(box, *rng.integers(1, 30, 2).tolist())
    for plane, ours in zip(maps, resample(maps, grid, onto), strict=True):
        theirs = Image.fromarray(plane).resize(onto.size, Image.Resampling.BILINEAR, grid.corners_of(onto))
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
