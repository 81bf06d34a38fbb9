"""Masks from another model, and masks that run into the edge of their crop."""

from dataclasses import replace

import numpy as np
import pytest
from dolls import PIPELINES, Group, doll, scene_of
from scipy.ndimage import maximum_filter

import kinpose
from kinpose.core.candidate import ExternalMask
from kinpose.core.geometry import inside
from kinpose.evaluation.consistency import contradictions
from kinpose.evidence.mask_model import MAX_WINDOW, MIN_SIDE, windows

GROUP = Group([doll(140, 30, 200), doll(172, 15, 200)])


def test_an_external_mask_trims_a_fat_one_and_the_scene_still_agrees():
    def fat(candidate):
        parts = np.concatenate([candidate.parts[:1], maximum_filter(candidate.parts[1:], (1, 3, 3))])
        parts[0] = (1 - parts[1:].sum(axis=0)).clip(1e-3)
        return replace(candidate, mask=maximum_filter(candidate.mask, 3) * 0.8, parts=parts / parts.sum(axis=0))

    def exact(people):
        owners = [GROUP.pixels.read(GROUP.owners, person.xy[0]) for person in people]
        return [ExternalMask(GROUP.pixels, np.where(GROUP.owners == owner, 10.0, -10)) for owner in owners]

    evidence, errors = GROUP.evidence([fat(GROUP.candidate(n)) for n in (0, 1)]), []
    for model in (None, exact):
        scene = scene_of(replace(evidence, mask_model=model), PIPELINES["joint"])
        assert list(contradictions(scene)) == []
        errors.append((scene.person_image != GROUP.owners).sum())
    assert errors[1] < 0.4 * errors[0]


def test_a_mask_does_not_end_where_its_crop_does():
    group = Group([doll(150, 20, 200)])
    whole = group.candidate(0)
    rows = int(whole.grid.to_cells(np.array([0, 205.0]))[1])
    _, grid = whole.grid.within(whole.grid.box_of(np.s_[0:rows, 0 : whole.grid.columns]))
    maps = {
        name: getattr(whole, name)[..., :rows, :] for name in ("heatmaps", "visibility", "mask", "parts", "in_front")
    }
    scene = group.scene([replace(whole, grid=grid, colours=whole.colours[:rows], **maps)], "joint")
    beyond = (group.owners > 0) & ~inside(group.pixels.centres(), grid.box)
    assert beyond.sum() > 300
    assert (scene.person_image > 0)[beyond].mean() > 0.8


@pytest.mark.parametrize("seed", range(5))
def test_everybody_large_enough_is_in_one_window_at_a_good_size(seed):
    rng = np.random.default_rng(seed)
    corners, sides = rng.uniform(0, 900, (30, 2)), rng.uniform(10, 400, (30, 2))
    boxes = np.c_[corners, corners + sides]
    found = list(windows(boxes))
    assert sorted(n for _, members in found for n in members) == np.flatnonzero(sides.max(axis=1) >= MIN_SIDE).tolist()
    for window, members in found:
        assert inside(boxes[members].reshape(-1, 2), window).all()
        assert (window[2:] - window[:2]).max() <= MAX_WINDOW * sides[members].max(axis=1).min()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"masks": "sam3"}, "unknown masks"),
        ({"masks": "sam2", "method": "group"}, "needs the method"),
        ({"masks": "sam2", "evidence": "hog"}, "needs the evidence"),
    ],
)
def test_wrong_masks_are_explained(options, cause):
    with pytest.raises(kinpose.KinposeError, match=cause):
        kinpose.Estimator(**options)


def test_sam_outlines_a_real_person(estimator, astronaut, tmp_path):
    pytest.importorskip("transformers")
    with pytest.raises(kinpose.ModelError, match=r"could not be loaded as SAM 2\.1"):
        kinpose.Estimator(masks=f"sam2:{tmp_path}")
    try:
        sam = kinpose.Estimator(masks="sam2")
    except kinpose.ModelError as error:
        pytest.skip(f"the hub cannot be reached: {error}")
    theirs, ours = sam(astronaut), estimator(astronaut)
    assert (len(theirs), list(contradictions(theirs))) == (1, [])
    assert theirs.made_by.settings["masks"] == "facebook/sam2.1-hiera-tiny"
    assert 0.8 < (theirs.mask(1) & ours.mask(1)).sum() / (theirs.mask(1) | ours.mask(1)).sum() < 0.995
