"""Fitting how the errors of two joints go together, by which joints follow a dragged one."""

from collections.abc import Sequence

import numpy as np

from kinpose.core.geometry import Floats
from kinpose.core.skeleton import COCO_JOINTS, JOINTS, MIRROR, OKS_SIGMAS, Flag
from kinpose.datasets.coco import LabelledPerson

MIN_CORRELATION = 0.2
SHRINKAGE = 0.75  # Each drag is followed as if it were the only one, so they would overshoot together.


def fit_coupling(matches: Sequence[tuple[LabelledPerson, Floats]]) -> Floats:
    """Return (19, 19) shrunk correlations of errors, from labelled people and their estimated (19, 2) joints."""
    known, coco = np.zeros((len(matches), len(JOINTS))), len(COCO_JOINTS)
    errors = np.zeros((*known.shape, 2))
    for error, labelled, (person, xy) in zip(errors, known, matches, strict=True):
        labelled[:coco] = person.joints[:, 2] > Flag.ABSENT
        error[:coco] = (person.joints[:, :2] - xy[:coco]) / (2 * OKS_SIGMAS[:coco, None] * np.sqrt(person.area))
    errors *= known[..., None] / np.sqrt(1 + (errors**2).sum(axis=2, keepdims=True))  # Gross ones must not rule.
    variances = np.einsum("nj,nk->jk", (errors**2).sum(axis=2), known) + 1e-9
    correlations = np.einsum("nja,nka->jk", errors, errors) / np.sqrt(variances * variances.T)
    correlations = (correlations + correlations[np.ix_(MIRROR, MIRROR)]) / 2 * (1 - np.eye(len(JOINTS)))
    return np.where(correlations > MIN_CORRELATION, SHRINKAGE * correlations, 0).round(2)
