"""The two error rates of verification at every threshold, and the figures drawn from them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

TARGET_PRIOR = 0.05
_RESAMPLES = 200


@dataclass(frozen=True)
class ErrorCurve:
    """From accepting nothing to accepting all. Equal scores are accepted together."""

    false_accepts: np.ndarray
    misses: np.ndarray

    @property
    def eer(self) -> float:
        """Where the straight lines between the points cross equal errors."""
        return float(np.interp(0, self.false_accepts - self.misses, self.misses))

    @property
    def min_dcf(self) -> float:
        return float(np.min(detection_cost(self.false_accepts, self.misses)))


def detection_cost(false_accepts: np.ndarray | float, misses: np.ndarray | float) -> np.ndarray:
    """With equal costs, scaled so that rejecting everyone costs 1."""
    return np.add(misses, np.multiply(false_accepts, (1 - TARGET_PRIOR) / TARGET_PRIOR))


def _curve(counts: np.ndarray) -> ErrorCurve:
    """From the strangers and the owners that each step down in threshold lets in, in turn."""
    strangers, owners = (np.append(0, np.cumsum(each)) for each in counts.reshape(-1, 2).T)
    return ErrorCurve(strangers / max(strangers[-1], 1), 1 - owners / max(owners[-1], 1))


class RankedTrials:
    def __init__(self, scores: np.ndarray, is_target: np.ndarray) -> None:
        distinct, self._ranks = np.unique(-scores, return_inverse=True)
        self._is_target = is_target
        self._counts = np.bincount(2 * self._ranks + is_target, minlength=2 * len(distinct))

    def curve(self) -> ErrorCurve:
        return _curve(self._counts)

    def intervals(self, speakers: np.ndarray) -> tuple[tuple[float, float], tuple[float, float]]:
        """For EER and minDCF at 95%. A speaker's trials go together, so speakers are drawn."""
        rng, (names, index) = np.random.default_rng(0), np.unique(speakers, return_inverse=True)
        draws = rng.multinomial(len(names), np.full(len(names), 1 / len(names)), _RESAMPLES)
        # Between two owners' scores the curve is straight, so the strangers there are one step.
        has_owner = self._counts[1::2] > 0
        steps = np.cumsum(has_owner | np.append(False, has_owner[:-1]))
        by_speaker = sparse.csr_array(
            (np.ones(len(index)), (2 * steps[self._ranks] + self._is_target, index)),
            shape=(2 * steps[-1] + 2, len(names)),
        )
        figures = [(each.eer, each.min_dcf) for each in (_curve(by_speaker @ d) for d in draws)]
        (eer_low, dcf_low), (eer_high, dcf_high) = np.percentile(figures, [2.5, 97.5], 0).tolist()
        return (eer_low, eer_high), (dcf_low, dcf_high)
