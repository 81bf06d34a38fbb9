"""Detecting everybody, coarse to fine: the whole photo first, then finer tiles wherever people may be too small."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from scipy import ndimage
from scipy.special import expit, softmax

from kinpose.core.geometry import OUTWARDS, Floats, Grid, area, bounds, inside, intersection
from kinpose.core.resampling import resample
from kinpose.core.skeleton import PART_KINDS
from kinpose.evidence.network.contract import PATCH, STRIDE, reach_in_cells
from kinpose.evidence.network.presets import PEAK_THRESHOLD, PresetConfig

# Lengths are in pixels of the canvas that the network sees.
TILE_SIDE, TILE_MARGIN = 290, 35
ZOOM_REACH = 70  # Round a small person, within which the next pass looks for more.
FEATHER_CELLS = 8
MAX_FIRST_TILES = 16  # Along a panorama.
# Steps are photo pixels to a canvas pixel.
BLIND_STEP = 8.5  # Above this, people can vanish without a trace, so every tile is run again, finer.
EMPTY_STEP = 2  # The same while nobody is found, as a dense crowd can pass for a pattern.
CONFIDENT_PEAK = 0.4
MIN_CROWD = 6
SAME_ANCHOR_GAP = 0.12  # In square roots of the smaller box's area.
_AROUND = np.array(list(product((-1, 0, 1), repeat=2)))

RunNetwork = Callable[[Grid], tuple[Grid, dict[str, Floats], Floats]]


@dataclass(frozen=True)
class Detection:
    """A peak of the anchor heatmap, with its box."""

    anchor: Floats
    box: Floats
    score: float
    uncut: bool  # No edge of its tile cuts the box.


@dataclass(frozen=True)
class Tile:
    """A part of the photo. It owns the detections in its `core`, and its `canvas` adds a margin."""

    core: Floats
    canvas: Grid

    @classmethod
    def around(cls, core: Floats, pixels: Grid, step: float) -> "Tile":
        """Return the tile of a core, with about `step` photo pixels to one of its canvas."""
        box = intersection(core + TILE_MARGIN * step * OUTWARDS, pixels.box)
        return cls(core, Grid(box, *(PATCH * max(round(side / step / PATCH), 1) for side in box[2:] - box[:2])))


@dataclass(frozen=True)
class SearchResult:
    """The detections after NMS, and a (7, rows, columns) part map of the whole photo on `grid`."""

    detections: list[Detection]
    grid: Grid
    parts: Floats


def search(run: RunNetwork, pixels: Grid, pool: Executor, config: PresetConfig) -> SearchResult:
    """Detect people in the photo whose grid is `pixels`. `run` runs the network on one canvas of it."""
    step = max(
        float(np.sqrt(area(pixels.box) / config.first_patches)) / PATCH,
        max(pixels.size) / (MAX_FIRST_TILES * TILE_SIDE),
    )
    grid = pixels.divided(*np.ceil(np.array(pixels.size) / (step * STRIDE / 2)).astype(int).tolist())
    parts = np.zeros((len(PART_KINDS), grid.rows, grid.columns), np.float32)
    detections: list[Detection] = []
    tiles, spare = list(_tiles(pixels, step)), list[Tile]()
    while tiles:
        zoom_points, small = [], []
        while tiles:
            for tile, (cells, maps, _) in zip(tiles, pool.map(run, [tile.canvas for tile in tiles]), strict=True):
                kinds = softmax(maps["parts"], axis=0)
                found = find_anchors(tile.core, cells, maps, kinds, pixels, config.peak_threshold)
                detections += found
                small += [d for d in found if np.sqrt(area(d.box)) < 2 * config.small_person * step]
                zoom_points += [d.anchor for d in found if np.sqrt(area(d.box)) < config.small_person * step]
                zoom_points += list(_unexplained_points(tile, cells, kinds, detections, config))
                if seen := grid.within(cells.box):
                    parts[:, *seen[0]] += resample(kinds * _feather(cells), cells, seen[1])
            tiles, spare = _partition(spare, partial(_crowd_reaches, small))
        places = np.reshape(zoom_points, (-1, 2))
        finer = _tiles(pixels, step / 2) if step > config.finest_step else ()
        blind = step > (BLIND_STEP if detections else EMPTY_STEP)
        step /= 2
        tiles, spare = (list(finer), []) if blind else _zoomed(finer, places, pixels, step)
    return SearchResult(nms(detections), grid, parts / parts.sum(axis=0).clip(1e-6))


def _feather(cells: Grid) -> Floats:
    """Return weights that fall off towards a tile's edges, so that those leave no seam in the part map."""
    down, across = (np.minimum(np.arange(1, side + 1), np.arange(side, 0, -1)) for side in (cells.rows, cells.columns))
    return np.asarray((np.minimum.outer(down, across) / FEATHER_CELLS).clip(max=1), np.float32)


def _partition(tiles: Iterable[Tile], is_wanted: Callable[[Tile], bool]) -> tuple[list[Tile], list[Tile]]:
    """Return the tiles that are wanted, and the others."""
    marked = [(tile, is_wanted(tile)) for tile in tiles]
    return [tile for tile, wanted in marked if wanted], [tile for tile, wanted in marked if not wanted]


def _holds_any(points: Floats, tile: Tile) -> bool:
    return bool(inside(points, tile.core).any())


def _crowd_reaches(small: list[Detection], tile: Tile) -> bool:
    """Return whether small people crowd up to a tile. The coarser pass may have taken those in it for a pattern."""
    boxes = np.reshape([detection.box for detection in small if detection.score > CONFIDENT_PEAK], (-1, 4))
    reach = boxes + np.sqrt(area(boxes))[:, None] * OUTWARDS
    return np.count_nonzero(area(intersection(reach, tile.core))) >= MIN_CROWD


def _tiles(pixels: Grid, step: float) -> Iterator[Tile]:
    cores = pixels.divided(*(max(round(side / step / TILE_SIDE), 1) for side in pixels.size))
    for column, row in product(range(cores.columns), range(cores.rows)):
        core = cores.to_photo(np.array([[column - 0.5, row - 0.5], [column + 0.5, row + 0.5]])).ravel()
        yield Tile.around(core, pixels, step)


def _zoomed(tiles: Iterable[Tile], points: Floats, pixels: Grid, step: float) -> tuple[list[Tile], list[Tile]]:
    """Return the part of each tile that lies near the points which it holds, and tiles for all the rest."""
    holding, spare = _partition(tiles, partial(_holds_any, points))
    wanted = []
    for tile in holding:
        near = intersection(bounds([points[inside(points, tile.core)]]) + ZOOM_REACH * step * OUTWARDS, tile.core)
        (x0, y0, x1, y1), (left, top, right, bottom) = tile.core, near
        rest = np.array([(x0, y0, x1, top), (x0, bottom, x1, y1), (x0, top, left, bottom), (right, top, x1, bottom)])
        wanted.append(Tile.around(near, pixels, step))
        spare += [Tile.around(core, pixels, step) for core in rest[area(rest) > 0]]
    return wanted, spare


def find_anchors(
    core: Floats, cells: Grid, maps: dict[str, Floats], kinds: Floats, pixels: Grid, threshold: float
) -> list[Detection]:
    """Return the peaks of a canvas's anchor map that lie in the box `core`. `kinds` are its part probabilities."""
    heat, slack = expit(maps["anchor"][0]), np.tile(cells.step, 2) * OUTWARDS
    smooth = ndimage.gaussian_filter(heat, 0.8)  # Ripples on one broad peak are not several people.
    high = np.argwhere(heat > threshold)
    rows, columns = (high[:, None] + _AROUND).clip(0, np.subtract(heat.shape, 1)).T
    on_person = (1 - kinds[0, rows, columns]).max(axis=0) > PEAK_THRESHOLD
    is_peak = (smooth[*high.T] == smooth[rows, columns].max(axis=0)) & on_person
    rows, columns = rows[:, is_peak], columns[:, is_peak]
    # Every cell round a peak has its own idea of the anchor and the box, and their mean is steadier.
    xy, weights = cells.to_photo(np.stack([columns, rows], axis=-1)), (heat[rows, columns, None] ** 2).astype(float)
    votes = xy, np.tile(xy, 2) + reach_in_cells(maps["box"][:, rows, columns]) * slack
    anchors, boxes = ((vote * weights).sum(axis=0) / weights.sum(axis=0) for vote in votes)
    cuts = (np.abs(cells.box - pixels.box) > 1e-3) & ((boxes + 2 * slack - cells.box) * slack > 0)
    found = zip(anchors, intersection(boxes, pixels.box), heat[*high[is_peak].T].tolist(), cuts, strict=True)
    # A body that the tile's top edge cuts has its head, and its true anchor, in another tile.
    return [
        Detection(anchor, box, score, not cut.any())
        for anchor, box, score, cut in found
        if inside(anchor, core + 2 * slack) and not cut[1]
    ]


def _unexplained_points(
    tile: Tile, cells: Grid, kinds: Floats, detections: list[Detection], config: PresetConfig
) -> Floats:
    """Return the points where a tile shows somebody small whom no confident detection covers."""
    blobs, _ = ndimage.label(kinds[0] < 0.5)
    heights = STRIDE * np.array([np.inf, *(rows.stop - rows.start for rows, _ in ndimage.find_objects(blobs))])
    xy: Floats = cells.centres()[heights[blobs] < 2 * config.small_person]
    xy = xy[inside(xy, tile.core)]
    slack = 2 * np.tile(cells.step, 2) * OUTWARDS
    for detection in detections:
        if detection.score > CONFIDENT_PEAK:
            xy = xy[~inside(xy, detection.box + slack)]
    return xy


def nms(detections: Sequence[Detection], known: Sequence[Detection] = ()) -> list[Detection]:
    """Keep one detection for each anchor that is not `known`: the most confident, with a penalty for a cut box."""
    kept: list[Detection] = []
    anchors, sizes = np.empty((total := len(known) + len(detections), 2)), np.empty(total)
    for detection in (*known, *sorted(detections, key=lambda d: -d.score * (1 if d.uncut else 0.5))):
        size, count = np.sqrt(area(detection.box)), len(kept)
        gaps = np.hypot(*(anchors[:count] - detection.anchor).T)
        if count < len(known) or not (gaps < SAME_ANCHOR_GAP * np.minimum(sizes[:count], size)).any():
            anchors[count], sizes[count] = detection.anchor, size
            kept.append(detection)
    return kept[len(known) :]
