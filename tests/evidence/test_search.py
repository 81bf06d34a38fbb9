from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from kinpose.core.geometry import Grid, box_iou, inside
from kinpose.core.logistic import logit
from kinpose.evidence.network.contract import REACH_UNIT, STRIDE
from kinpose.evidence.network.presets import PRESETS
from kinpose.evidence.network.search import search


class ShortSighted:
    """A network that finds people over 40 canvas pixels tall, senses those over 12, and misses the rest."""

    def __init__(self, boxes):
        self.boxes, self.looks = np.reshape(boxes, (-1, 4)), 0
        self.anchors = self.boxes[:, :2] + (self.boxes[:, 2:] - self.boxes[:, :2]) * (0.5, 0.1)

    def __call__(self, canvas):
        self.looks += 1
        grid = canvas.divided(round(canvas.columns / STRIDE), round(canvas.rows / STRIDE))
        xy = grid.centres()
        heat, reach, parts = np.zeros(xy.shape[:2]), np.ones((*xy.shape[:2], 4)), np.zeros((7, *xy.shape[:2]))
        parts[0] = 9
        for box, anchor in zip(self.boxes, self.anchors, strict=True):
            height = (box[3] - box[1]) / canvas.step[1]
            parts[2][inside(xy, box)] = 18 * (height > 12)
            if height > 40 and inside(anchor, canvas.box):
                spot = 0.9 * np.exp(-(((xy - anchor) / grid.step) ** 2).sum(axis=2) / 3)
                reach[spot > heat] = (np.dstack([xy - box[:2], box[2:] - xy]) / np.tile(canvas.step, 2)).clip(1)[
                    spot > heat
                ]
                heat = np.maximum(heat, spot)
        return (
            grid,
            {"anchor": logit(heat)[None], "box": np.log(reach / REACH_UNIT).transpose(2, 0, 1), "parts": parts},
            None,
        )


def found_by(network, size):
    with ThreadPoolExecutor(1) as pool:
        return search(network, Grid.of_pixels(*size), pool, PRESETS["balanced"])


@pytest.mark.parametrize(
    ("size", "height", "across", "down"),
    [((640, 480), 300, 3, 1), ((1600, 1200), 110, 20, 8), ((8000, 6000), 130, 7, 5), ((9000, 700), 200, 50, 2)],
)
def test_everybody_is_found_once_wherever_the_tiles_meet(size, height, across, down):
    middles = Grid.of_pixels(*size).divided(across, down).centres().reshape(-1, 2)
    half = np.array([0.2, 0.5]) * height
    network = ShortSighted(np.hstack([middles - half, middles + half]))
    boxes = np.array([detection.box for detection in found_by(network, size).detections])
    assert len(boxes) == across * down
    assert (box_iou(boxes[:, None], network.boxes).max(axis=0) > 0.5).all()


def test_a_crowd_that_passes_for_a_pattern_is_followed_from_wherever_it_shows():
    middles = Grid.of_pixels(1280, 1200).divided(20, 15).centres().reshape(-1, 2)
    boxes = np.hstack([middles - 30, middles + 30])
    everybody, one_corner = ShortSighted(boxes), ShortSighted(boxes[:1])

    def network(canvas):
        return (everybody if canvas.step[0] < 1.5 else one_corner)(canvas)

    assert len(found_by(network, (1280, 1200)).detections) == 300


def test_a_giant_and_a_speck_are_both_found():
    network = ShortSighted([(300, 200, 1500, 2900), (3500, 1500, 3540, 1600)])
    assert len(found_by(network, (4000, 3000)).detections) == 2


def test_no_finer_tile_is_run_without_a_reason():
    network = ShortSighted([(300, 100, 700, 1100)])
    found_by(network, (1600, 1200))
    assert network.looks == 1


@pytest.mark.parametrize("size", [(1, 1), (3, 50_000), (640, 480), (16_000, 12_000)])
def test_the_part_map_is_bounded_and_covers_the_photo(size):
    found = found_by(ShortSighted([]), size)
    assert found.parts[0].size < 60_000
    np.testing.assert_allclose(found.parts.sum(axis=0), 1, atol=1e-4)


def test_one_small_person_costs_a_finer_look_at_their_surroundings_alone():
    network, canvases = ShortSighted([(100, 100, 400, 1100), (1000, 300, 1040, 420)]), []
    found = found_by(lambda canvas: canvases.append(canvas) or network(canvas), (1600, 1200))
    assert len(found.detections) == 2
    assert 0 < max(np.prod(canvas.size) for canvas in canvases[1:]) < 0.7 * np.prod(canvases[0].size)


def test_a_crowd_that_passes_for_a_pattern_all_over_is_found():
    middles = Grid.of_pixels(900, 840).divided(12, 10).centres().reshape(-1, 2)
    everybody, nobody = ShortSighted(np.hstack([middles - 33, middles + 33])), ShortSighted([])
    found = found_by(lambda canvas: (everybody if canvas.step[0] < 1.6 else nobody)(canvas), (900, 840))
    assert len(found.detections) == 120
