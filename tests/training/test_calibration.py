from dataclasses import replace

import numpy as np
import pytest
from dolls import Group, doll, write_set

from kinpose import models
from kinpose._utils.files import sha256_of
from kinpose.core.logistic import Logistic
from kinpose.core.skeleton import HIPS, NECK, SHOULDERS
from kinpose.decode.calibration import Calibration
from kinpose.errors import LabelError
from kinpose.models.manifest import Model
from kinpose.pose.group.model import GroupModel
from kinpose.segment.crf.model import PixelModel
from kinpose.training.limb_prior import fit_limb_prior
from kinpose.training.regression import fit_logistic


def test_the_shipped_files_belong_together():
    sha256 = sha256_of(models.NETWORK)
    for kind in (Calibration, GroupModel, PixelModel):
        assert kind.of(Model.shipped("network")).model_sha256 == sha256
    assert sha256 in models.NETWORK.with_suffix(".md").read_text(encoding="utf-8")
    assert models.NETWORK.stat().st_size < 40e6


def test_logistic_regression_recovers_known_weights_and_skips_unknown_targets():
    rng, truth = np.random.default_rng(0), Logistic({"a": 2, "b": -0.5}, bias=1)
    cues = {name: rng.normal(size=5000) for name in "ab"}
    fitted = fit_logistic([(cues, truth.probability(cues)), (cues, np.full(5000, np.nan))], "anything")
    assert (fitted.weights["a"], fitted.weights["b"], fitted.bias) == pytest.approx((2, -0.5, 1), abs=0.02)
    with pytest.raises(LabelError, match="no example of anything"):
        fit_logistic([], "anything")


def test_the_limb_prior_is_blind_to_place_size_turn_and_facing():
    people = [doll(50, 9, 100), doll(0, 0, 300, turned_away=True), doll(5, 5, 50) @ [[0, 1], [-1, 0]]]
    upright = doll(0, 0, 1)
    expected = (upright - upright[NECK]) / (upright[HIPS[0], 1] - upright[SHOULDERS[0], 1])
    np.testing.assert_allclose(fit_limb_prior([(xy, np.ones(19, bool)) for xy in people]).template, expected, atol=1e-3)


def test_a_calibration_learns_to_tell_people_from_phantoms_and_survives_its_file(tmp_path):
    pytest.importorskip("pycocotools")
    from kinpose.datasets.coco import read_coco
    from kinpose.evaluation.parts import PartBenchmark
    from kinpose.training.independent import DecodedPhoto, fit

    def decode(group, **changes):
        evidence = group.evidence([replace(group.candidate(index), **changes) for index in group.seen])
        return DecodedPhoto.of(evidence)

    groups = [Group.random(seed) for seed in range(8)]
    folder, people = write_set(tmp_path, groups), [decode(group) for group in groups]
    phantoms = [decode(group, detection_score=0.2, quality=0.1) for group in groups]
    labelled = list(zip(read_coco(folder / "labels.json", folder), people, strict=True))
    fit(Model.shipped("network"), labelled, PartBenchmark(folder), people, phantoms).save(tmp_path / "fitted.json")
    fitted = Calibration.load(tmp_path / "fitted.json")
    assert all(found.poses(fitted) for found in people)
    assert not any(found.poses(fitted) for found in phantoms)
    assert min(fitted.in_front.weights["front"], fitted.visible.weights["shown"], fitted.placed.weights["placed"]) > 0
