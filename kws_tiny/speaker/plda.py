"""Two-covariance PLDA (Ioffe 2006), in floating point. The device gets its gain as one matrix."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

_RIDGE = 1e-3
_PRIOR_TAKES, _PRIOR_SPEAKERS = 200, 16


def _speaker_covariances(
    vectors: np.ndarray, speakers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Within speakers, and between them."""
    _, index, counts = np.unique(speakers, return_inverse=True, return_counts=True)
    means = np.zeros((len(counts), vectors.shape[1]))
    np.add.at(means, index, vectors / counts[index, None])
    return np.cov((vectors - means[index]).T), np.cov(means.T)


def _towards_a_sphere(covariance: np.ndarray, share: float) -> np.ndarray:
    return (1 - share) * covariance + share * covariance.diagonal().mean() * np.eye(len(covariance))


def discriminant_axes(vectors: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    """A matrix after which the cosine weighs each direction much as PLDA does: by how much of its
    variance is between speakers. With few speakers or takes, it changes little."""
    within, between = _speaker_covariances(vectors, speakers)
    variances, axes = linalg.eigh(
        _towards_a_sphere(between, _PRIOR_SPEAKERS / (_PRIOR_SPEAKERS + len(set(speakers)))),
        _towards_a_sphere(within, _PRIOR_TAKES / (_PRIOR_TAKES + len(speakers))),
    )
    # Rotating back spreads the strongest directions over all outputs, which share one int8 scale.
    rotation, _ = linalg.polar(axes)
    return axes * np.sqrt(variances / (variances + 1)) @ rotation.T


def fit_plda(vectors: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    """Rows: the mean, the between-speaker variances, and the axes on which those within are 1."""
    within, between = _speaker_covariances(vectors, speakers)
    within += _RIDGE * vectors.var() * np.eye(len(within))
    variances, axes = linalg.eigh(between, within)
    return np.vstack([vectors.mean(axis=0), np.maximum(variances, 0), axes]).astype(np.float32)


def plda_scores(
    plda: np.ndarray,
    enrolment: np.ndarray,
    groups: Sequence[Sequence[int]],
    tests: np.ndarray,
    pairs: np.ndarray,
) -> np.ndarray:
    """Log-likelihood ratios, for each row of `pairs`: a group of `enrolment`, and a test."""
    variances = plda[1]
    enrolment, tests = ((each - plda[0]) @ plda[2:] for each in (enrolment, tests))
    takes = np.array([[len(group)] for group in groups])
    shrunk = variances / (takes * variances + 1)
    centres = shrunk * np.array([enrolment[list(group)].sum(axis=0) for group in groups])
    as_stranger = (tests**2 / (variances + 1) + np.log(variances + 1)).sum(axis=1)

    def ratios(group: np.ndarray, test: np.ndarray) -> np.ndarray:
        spread = shrunk[group] + 1
        as_owner = ((tests[test] - centres[group]) ** 2 / spread + np.log(spread)).sum(axis=1)
        return (as_stranger[test] - as_owner) / 2

    return np.concatenate(
        [ratios(*part.T) for part in np.array_split(pairs, len(pairs) // 9999 + 1)]
    )
