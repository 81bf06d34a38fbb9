"""A model's kind comes from its manifest or its content, and never from its name."""

import json
import shutil

import pytest

import kinpose
from kinpose import ModelError, models
from kinpose.core.logistic import Logistic
from kinpose.decode.calibration import Calibration
from kinpose.models.manifest import Manifest, Model


@pytest.fixture
def hog(tmp_path):
    return shutil.copy(models.HOG, tmp_path / "mine.onnx")


def write_manifest(model, **changes):
    document = {"kind": "hog", "fitted": {"independent": "numbers.json"}} | changes
    model.with_name(f"{model.name}.manifest.json").write_text(json.dumps(document))


@pytest.mark.parametrize(("kind", "name"), [("hog", "mine.onnx"), ("network", "mine.npz"), ("network", "mine")])
def test_a_model_without_a_manifest_is_told_by_its_content(tmp_path, kind, name):
    mine = shutil.copy(Model.shipped(kind).path, tmp_path / name)
    assert kinpose.Estimator(evidence=kind, model=mine).made_by() == kinpose.Estimator(evidence=kind).made_by()


def test_a_saved_manifest_is_read_back(hog):
    (manifest := Manifest.for_file(hog, "network", contract=3)).save_beside(hog)
    assert Model.open(hog).manifest == manifest


def test_the_manifest_names_the_fitted_files(hog):
    write_manifest(hog)
    own = Calibration.of(Model.shipped("hog")).replace(score=Logistic({}, bias=2.5))
    own.save(hog.with_name("numbers.json"))
    assert kinpose.Estimator("independent", "hog", model=hog).pipeline.calibration.score == own.score
    with pytest.raises(ModelError, match="names no file for 'group'"):
        kinpose.Estimator("group", "hog", model=hog)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": 2}, "newer kinpose"),
        ({"version": "new"}, "not a model's manifest"),
        ({"kind": "sonar"}, r"\$\.kind"),
        ({"skeleton": "halpe-26"}, r"\$\.skeleton"),
        ({"kind": "network", "contract": 99}, "version 99 of the contract"),
    ],
)
def test_a_wrong_manifest_is_explained(hog, changes, cause):
    write_manifest(hog, **changes)
    with pytest.raises(ModelError, match=cause):
        kinpose.Estimator(evidence="hog", model=hog)


def test_a_model_of_the_other_kind_is_explained():
    with pytest.raises(ModelError, match="gives the evidence 'hog', but 'network' was asked for"):
        kinpose.Estimator(model=models.HOG)


@pytest.mark.parametrize(
    ("old", "new", "field"),
    [('"first": ', '"first": "high", "was": ', "thresholds.first"), ('"limbs"', '"arms"', "limbs")],
)
def test_a_damaged_fitted_file_names_the_field(tmp_path, old, new, field):
    (tmp_path / "a.json").write_text(Model.shipped("network").fitted_path("independent").read_text().replace(old, new))
    with pytest.raises(ModelError, match=field):
        Calibration.load(tmp_path / "a.json")
