"""One root looked at closely: its best poses, where each joint may be, and which cells are its own."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.special import expit

from kinpose.body import FACE, HEAD_TOP, JOINTS, NECK
from kinpose.evidence.base import Candidate, Puppet
from kinpose.evidence.hog import shape
from kinpose.evidence.hog.colours import Likeness
from kinpose.evidence.hog.detector import Root, around
from kinpose.evidence.hog.features import describe
from kinpose.evidence.hog.layout import FULL_BODY, TORSO_CELLS
from kinpose.evidence.hog.messages import Messages
from kinpose.evidence.hog.mixture import HIDDEN, Parse
from kinpose.evidence.hog.ranking import best_parses
from kinpose.grid import Floats, Grid, film, inside, intersection
from kinpose.logistic import Cues, Logistic, logit

PUPPETS = 8  # K of section 3.
SHARPNESS = 6.0  # Log odds for a unit of score.
NECK_STIFFNESS = 0.1  # Holds the neck to its root, or the window's best person would win every time.
COLOUR_DETAIL = 2  # Pixels along a cell.
FACE_SIGMA = 0.8  # In cells.


@dataclass(frozen=True)
class Close:
    """The mixture of parts alone, in a window round a root."""

    root: Root
    grid: Grid
    features: Floats
    responses: Floats
    pixels: Floats

    @classmethod
    def of(cls, photo: Image.Image, root: Root) -> "Close":
        reach = (1.8, 1.3, 3.2) if root.figure.layout is FULL_BODY else (1.6, 1.1, 1.8)
        grid = around(root.neck, root.cell, *(round(TORSO_CELLS * torsos) for torsos in reach))
        features = describe(photo, grid)
        responses = root.figure.mixture.responses(features)
        responses[0] -= NECK_STIFFNESS * (((grid.centres() - root.neck) / root.cell) ** 2).sum(axis=2)
        pixels = film(photo, grid.divided(COLOUR_DETAIL * grid.columns, COLOUR_DETAIL * grid.rows))
        return cls(root, grid, features, responses, pixels)

    def solve(self, count: int, gains: Floats | None = None) -> tuple[Messages, list[Parse]]:
        """The best poses, with (parts, rows, columns) gains added to the filters' responses."""
        responses = self.responses if gains is None else self.responses + gains[:, None]
        messages = Messages.of(self.root.figure.mixture, responses)
        row, column = np.unravel_index(messages.roots().argmax(), responses.shape[2:])
        return messages, list(islice(best_parses(messages, int(column), int(row)), count))

    def joints(self, parse: Parse) -> Floats:
        """(19, 2) in cells. A joint that is hidden, or that the model lacks, is NaN."""
        places = np.where(parse.types[:, None] == HIDDEN, np.nan, parse.cells)
        return shape.with_face(self.root.figure.layout.joints(places) + self.root.figure.nudges)

    def distances(self, parse: Parse) -> Floats:
        return shape.distances(self.joints(parse), (self.grid.rows, self.grid.columns))


@dataclass(frozen=True)
class Sharpened:
    """A `Close`, solved again with the person's own colours."""

    close: Close
    likeness: Likeness
    messages: Messages
    parses: list[Parse]

    @classmethod
    def of(cls, close: Close, colour_weight: float) -> "Sharpened":
        apart = close.distances(close.solve(1)[1][0])
        likeness = Likeness.of(close.pixels, apart)
        gains = np.einsum(
            "pj,jyx->pyx", colour_weight * close.root.figure.layout.blends, likeness.of_joints(apart) - 0.3
        )
        return cls(close, likeness, *close.solve(PUPPETS, gains.astype(np.float32)))

    def own_cues(self, parse: Parse, texture: Floats) -> Cues:
        close, apart = self.close, self.close.distances(parse).min(axis=0)
        near = np.exp(-(apart**2) / 8)
        return {
            "hog": shape.split_score(close.root.figure.mixture, parse, close.features) * 100,
            "apart": apart,
            "on_bone": np.exp(-(apart**2)),
            "colour": near * self.likeness.anywhere(),
            "texture": near * logit(1 - texture[0]),
        }

    def joint_maps(self) -> tuple[Floats, Floats]:
        """(19, rows, columns) from the max-marginals, and each joint's chance of not being hidden."""
        figure, (seen, unseen) = self.close.root.figure, self.messages.marginals()
        tops = seen.max(axis=(1, 2))
        maps, placed = np.zeros((len(JOINTS), *seen.shape[1:]), np.float32), np.zeros(len(JOINTS))
        for joint, part in figure.layout.part_of.items():
            maps[joint] = ndimage.shift(
                np.exp(SHARPNESS * (seen[part] - tops[part])), figure.nudges[joint, ::-1], order=1
            )
            placed[joint] = np.clip(expit(SHARPNESS * (tops[part] - unseen[part])), 0.02, 0.98)
        head = self.close.joints(self.parses[0])
        head[[HEAD_TOP, NECK]] = [ndimage.center_of_mass(maps[joint] + 1e-12)[::-1] for joint in (HEAD_TOP, NECK)]
        cells = self.close.grid.to_cells(self.close.grid.centres())
        maps[FACE] = np.exp(-((cells - shape.face_of(head)[:, None, None]) ** 2).sum(axis=3) / (2 * FACE_SIGMA**2))
        placed[FACE] = placed[NECK]
        maps += 1e-9
        return maps / maps.sum(axis=(1, 2), keepdims=True), placed

    def candidate(self, own: Logistic, texture: Floats, pixels: Grid, best_in_photo: float) -> Candidate:
        """`texture` is the whole photo's part map, on this window's grid."""
        close, root, grid, best = self.close, self.close.root, self.close.grid, self.parses[0]
        in_photo = inside(grid.centres(), pixels.box)
        puppets = [
            Puppet(
                xy=grid.to_photo(close.joints(parse)),
                regret=SHARPNESS * (best.score - parse.score),
                own=(own.chance(self.own_cues(parse, texture)) * in_photo).astype(np.float32),
            )
            for parse in self.parses
        ]
        maps, placed = self.joint_maps()
        mine, kinds = (
            np.mean([puppet.own for puppet in puppets], axis=0),
            shape.kinds(close.distances(best)) * texture[1:] ** 0.3,
        )
        parts = (1 - mine) * texture
        parts[1:] += mine * kinds / kinds.sum(axis=0)
        margin = 0.15 * TORSO_CELLS * root.cell
        box = np.r_[np.nanmin(puppets[0].xy, axis=0) - margin, np.nanmax(puppets[0].xy, axis=0) + margin]
        return Candidate(
            box=intersection(box, pixels.box),
            anchor=None if root.face is None else (root.face[:2] + root.face[2:]) / 2,
            detection=float(expit(3 * (root.sureness - best_in_photo))),
            quality=float(expit(3 * root.sureness)),
            grid=grid,
            joints=maps,
            shown=np.broadcast_to(np.float32(0.9), maps.shape),
            placed=placed,
            own=mine,
            front=np.full_like(mine, 0.5),
            parts=parts.astype(np.float32),
            colours=close.pixels.reshape(grid.rows, COLOUR_DETAIL, grid.columns, -1, 3)
            .mean(axis=(1, 3))
            .astype(np.uint8),
            puppets=puppets,
        )
