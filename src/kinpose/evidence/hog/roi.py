"""From a root to a candidate: the best poses in its region of interest (ROI), their heatmaps and their masks."""

from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from scipy.special import expit, softmax

from kinpose.core.candidate import Candidate, Puppet
from kinpose.core.geometry import Floats, Grid, crop_and_resize, inside, intersection
from kinpose.core.logistic import Cues, logit
from kinpose.core.skeleton import FACE, HEAD_TOP, JOINTS, NECK
from kinpose.evidence.hog import shape
from kinpose.evidence.hog.colours import DETAIL, NEUTRAL, REDNESS, colour_maps
from kinpose.evidence.hog.detector import Root, grid_around
from kinpose.evidence.hog.features import hog_features
from kinpose.evidence.hog.layout import FULL_BODY, TORSO_CELLS
from kinpose.evidence.hog.messages import Messages
from kinpose.evidence.hog.mixture import Parse, project
from kinpose.evidence.hog.model import HogModel
from kinpose.evidence.hog.ranking import k_best_parses
from kinpose.evidence.hog.texture import PartMap

PUPPETS = 8  # K of section 3.
RANKED = 32  # The most poses that are read to find them.
DISTINCT = 2  # In cells. A pose with no joint further than this from a better one's is the same.
SHARPNESS = 8.0  # Log odds for a unit of score.
NECK_STIFFNESS, MAX_NECK_COST = 0.1, 5.0  # Holds the neck to its root, or the window's best person would always win.
FACE_SIGMA = 0.8  # In cells.
SPLIT_SIGMA = 1.5  # In cells: about half a limb's width.


@dataclass(frozen=True)
class Roi:
    """A window round a root, solved again with the colours that the root's pose shows the person to have."""

    root: Root
    grid: Grid
    pixels: NDArray[np.uint8]
    features: Floats  # Projected on the mixture's basis.
    colours: Floats
    responses: Floats
    messages: Messages

    @classmethod
    def of(cls, photo: Image.Image, root: Root) -> Self:
        """Compute it from the photo."""
        mixture, reach = root.body.mixture, (1.6, 1.3, 3.1) if root.body.layout is FULL_BODY else (1.5, 1.1, 1.7)
        grid = grid_around(root.neck, root.cell, *(round(TORSO_CELLS * torsos) for torsos in reach))
        pixels = crop_and_resize(photo, grid.divided(DETAIL * grid.columns, DETAIL * grid.rows)).astype(np.uint8)
        features = project(hog_features(photo, grid), mixture.basis)
        colours = colour_maps(pixels, grid.to_cells(root.xy))
        responses = mixture.coloured_responses(features, colours)
        away = (((grid.centres() - root.neck) / root.cell) ** 2).sum(axis=2)
        responses[0] -= np.minimum(NECK_STIFFNESS * away, MAX_NECK_COST)
        return cls(root, grid, pixels, features, colours, responses, Messages.of(mixture, responses))

    def best_parses(self, count: int) -> list[Parse]:
        """Return up to `count` distinct poses, best first."""
        body, kept, joints = self.root.body, list[Parse](), list[Floats]()
        ranked = k_best_parses(self.messages, *self.messages.best_root(), body.layout.limb_middles)
        for parse in islice(ranked, RANKED):
            xy = np.nan_to_num(body.joints(parse), nan=-2 * DISTINCT)
            if all(np.abs(xy - other).max() > DISTINCT for other in joints):
                kept.append(parse)
                joints.append(xy)
            if len(kept) == count:
                break
        return kept

    def bone_distances(self, parse: Parse) -> Floats:
        """Return `shape.bone_distances` for a pose, on this grid."""
        return shape.bone_distances(self.root.body.joints(parse), (self.grid.rows, self.grid.columns))

    def mask_cues(self, parse: Parse, texture: Floats) -> Cues:
        """Return the (rows, columns) cues that a cell shows the person with this pose.

        HOG's evidence lies on outlines, half of it outside the person. So it is blurred, and counts near the bones.
        """
        bone_distance = self.bone_distances(parse).min(axis=0)
        split = shape.split_score(self.root.body.mixture, parse, self.features)
        near = np.exp(-(bone_distance**2) / 8)
        return {
            "hog": near * ndimage.gaussian_filter(split, SPLIT_SIGMA) * 100,
            "apart": bone_distance,
            "on_bone": np.exp(-(bone_distance**2)),
            "colour": near * (self.colours[..., :REDNESS].max(axis=2) + NEUTRAL),
            "texture": near * logit(1 - texture[0]),
        }

    def heatmaps(self) -> tuple[Floats, Floats]:
        """Return (19, rows, columns) heatmaps from the max-marginals, and each joint's probability of being present."""
        body, (seen, unseen) = self.root.body, self.messages.marginals()
        tops = seen.max(axis=(1, 2))
        maps, placed = np.zeros((len(JOINTS), *seen.shape[1:]), np.float32), np.zeros(len(JOINTS))
        for joint, part in body.layout.part_of.items():
            maps[joint] = ndimage.shift(
                np.exp(SHARPNESS * (seen[part] - tops[part])), body.nudges[joint, ::-1], order=1
            )
            placed[joint] = np.clip(expit(SHARPNESS * (tops[part] - unseen[part])), 0.02, 0.98)
        head = np.zeros((len(JOINTS), 2))
        head[[HEAD_TOP, NECK]] = [ndimage.center_of_mass(maps[joint] + 1e-12)[::-1] for joint in (HEAD_TOP, NECK)]
        x, y = self._with_face(head)[FACE].T[..., None, None]
        rows, columns = np.ogrid[: self.grid.rows, : self.grid.columns]
        maps[FACE] = np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * FACE_SIGMA**2))
        placed[FACE] = placed[NECK]
        maps += 1e-9
        return maps / maps.sum(axis=(1, 2), keepdims=True), placed

    def _with_face(self, cells: Floats) -> Floats:
        """Return (19, 2) joints in cells, with the face's from the detector or else from the head."""
        if not self.root.face:
            return shape.with_face(cells)
        return np.vstack([self.grid.to_cells(self.root.face.keypoints()), cells[len(FACE) :]])

    def candidate(self, model: HogModel, part_map: PartMap, pixels: Grid) -> Candidate:
        """Build the candidate."""
        root, grid, parses = self.root, self.grid, self.best_parses(PUPPETS)
        in_photo, texture = inside(grid.centres(), pixels.box), part_map.at(grid.centres())
        puppets = [
            Puppet(
                xy=grid.to_photo(self._with_face(root.body.joints(parse))),
                energy_gap=SHARPNESS * (parses[0].score - parse.score),
                mask=(model.own.probability(self.mask_cues(parse, texture)) * in_photo).astype(np.float32),
            )
            for parse in parses
        ]
        maps, placed = self.heatmaps()
        shares = softmax([-puppet.energy_gap for puppet in puppets])
        mine = np.average([puppet.mask for puppet in puppets], axis=0, weights=shares).astype(np.float32)
        kinds, parts = shape.kinds(self.bone_distances(parses[0])) * texture[1:] ** 0.3, (1 - mine) * texture
        parts[1:] += mine * kinds / kinds.sum(axis=0)
        margin = 0.15 * TORSO_CELLS * root.cell
        box = np.r_[np.nanmin(puppets[0].xy, axis=0) - margin, np.nanmax(puppets[0].xy, axis=0) + margin]
        return Candidate(
            box=intersection(box, pixels.box),
            anchor=root.face.centre if root.face else None,
            detection_score=float(model.person.probability(root.cues)),
            quality=float(model.quality.probability(root.cues)),
            grid=grid,
            heatmaps=maps,
            presence=placed,
            mask=mine,
            parts=parts.astype(np.float32),
            colours=np.asarray(Image.fromarray(self.pixels).reduce(DETAIL)),
            puppets=puppets,
        )
