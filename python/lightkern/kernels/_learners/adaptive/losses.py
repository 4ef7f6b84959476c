"""What the regressor and the classifier minimise. A class's target is its number."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import Doubles, FloatArray
from lightkern._pickling import part

_LEAST_CURVATURE = 1e-4  # bounds the pull of a row that is confidently wrong
_LARGEST_TARGET = 1e9  # a row outside the sample may be wilder than float32 can multiply
_ROWS_OF_AN_ABSENT_CLASS = 0.01


@part("squared loss")
class SquaredLoss(NamedTuple):
    """Half the squared error, in units of the target's standard deviation."""

    centre: float
    scale: float

    @classmethod
    def of(cls, y: Doubles, weights: Doubles) -> SquaredLoss:
        unit = float(np.abs(y).max()) or 1.0  # so that no square overflows
        centre = np.average(y / unit, weights=weights) if np.ptp(y / unit) else y[0] / unit
        deviation = np.sqrt(np.average((y / unit - centre) ** 2, weights=weights))
        return cls(float(centre * unit), float(deviation * unit))

    @np.errstate(over="ignore")
    def targets(self, y: Doubles) -> Doubles:
        return np.clip((y - self.centre) / (self.scale or 1.0), -_LARGEST_TARGET, _LARGEST_TARGET)

    def intercepts(self, targets: Doubles, weights: Doubles) -> Doubles:
        return np.zeros(1)

    def values(self, outputs: FloatArray, targets: Doubles) -> Doubles:
        return np.asarray((outputs[:, 0] - targets) ** 2 / 2)

    def newton_terms(self, outputs: FloatArray, targets: Doubles) -> tuple[Doubles, Doubles]:
        """The weights and the targets of the least-squares fit that makes one Newton step."""
        return np.ones(outputs.shape), np.asarray(targets[:, None] - outputs)


@part("log loss")
class LogLoss(NamedTuple):
    """Two classes have one output, the second's logit. More have one each, and a softmax."""

    n_classes: int

    def targets(self, y: Doubles) -> Doubles:
        return y

    def intercepts(self, targets: Doubles, weights: Doubles) -> Doubles:
        totals = np.bincount(targets.astype(np.intp), weights, self.n_classes)
        logits = np.log(np.where(totals > 0, totals, _ROWS_OF_AN_ABSENT_CLASS) / totals.sum())
        return np.asarray(np.diff(logits) if self.n_classes == 2 else logits)

    def log_probabilities(self, outputs: FloatArray) -> Doubles:
        from scipy.special import log_softmax

        if self.n_classes == 2:
            return np.asarray(-np.logaddexp(0, np.hstack([outputs, -outputs]), dtype=np.float64))
        return np.asarray(log_softmax(outputs.astype(np.float64), axis=-1))

    def values(self, outputs: FloatArray, targets: Doubles) -> Doubles:
        if self.n_classes == 2:
            margins = outputs[:, 0] * (2 * targets - 1)
            return np.asarray(np.log1p(np.exp(-np.abs(margins))) - np.minimum(margins, 0))
        return np.asarray(-self.log_probabilities(outputs)[np.arange(len(targets)), targets.astype(np.intp)])

    def newton_terms(self, outputs: FloatArray, targets: Doubles) -> tuple[Doubles, Doubles]:
        classes: NDArray[np.intp] = np.arange(self.n_classes)[-outputs.shape[1] :]
        probabilities = np.exp(self.log_probabilities(outputs)[:, classes])
        # Each class steps alone. Twice its curvature bounds the softmax's, so the steps do not overshoot.
        curvatures = (1 if self.n_classes == 2 else 2) * probabilities * (1 - probabilities)
        curvatures = np.maximum(curvatures, _LEAST_CURVATURE)
        return curvatures, ((targets[:, None] == classes) - probabilities) / curvatures


Loss = SquaredLoss | LogLoss
