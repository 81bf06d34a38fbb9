"""An estimator for photos of one group of dolls, so that tests of corrections lean on no network and run quickly."""

import threading
from dataclasses import replace

import numpy as np
from dolls import PIPELINES, Group, doll

from kinpose.core.skeleton import NOSE
from kinpose.editing.editor import Editor
from kinpose.io.photo import read_photo
from kinpose.scene import ImageInfo

# 1 stands before 2, and 2 before 3. 4 touches nobody.
FAMILY = Group([doll(70, 40, 190), doll(112, 25, 190), doll(154, 10, 190), doll(265, 30, 150)])


class DollEstimator:
    """It is its own source of evidence. While `free` is clear, it is busy, and whoever needs it waits."""

    def __init__(self, group=FAMILY, method="joint"):
        self.group, self.pipeline, self.scene = group, PIPELINES[method], group.scene(method=method)
        self.free = threading.Event()
        self.free.set()

    def estimate(self, photo):
        read = read_photo(photo)
        assert self.free.wait(60)
        return replace(self.scene, image=ImageInfo(read.path, read.sha256, *read.image.size), photo=read.image)

    def edit(self, scene):
        assert self.free.wait(60)
        return Editor(scene, self, self.pipeline, reproducible=False)

    def gather(self, photo, given):
        return self.group.evidence([self._nearest(person.anchor, person.box) for person in given])

    def prompt(self, photo, prompt):
        candidate = self._nearest(prompt.anchor, prompt.box)
        return (
            candidate if candidate.mask_at(prompt.anchor) else replace(candidate, mask=0 * candidate.mask, quality=0.01)
        )

    def _nearest(self, face, box):
        face = (box[:2] + box[2:]) / 2 if face is None else face
        return self.group.candidate(min(self.group.seen, key=lambda n: np.hypot(*self.group.dolls[n][NOSE] - face)))
