"""From ridge regression's sums to its coefficients, and the choice of alpha."""

from __future__ import annotations

import copy
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lightkern._interrupts import EIGEN_COST, interruptibly
from lightkern.kernels._ridge_sums import RidgeSums

_AUTO_ALPHAS = np.logspace(-10, 1, 45)  # times the trace of ΦᵀWΦ
_FREEDOM_COST = 1.4  # at 1, cross-validation now and then undersmooths badly


class Coefficients(NamedTuple):
    weights: NDArray[np.float64]  # targets × D
    intercepts: NDArray[np.float64]
    alpha: float


class RidgeSolution:
    """Solves on first use, so a run of `partial_fit` calls pays for one factorisation."""

    def __init__(self, sums: RidgeSums, alphas: NDArray[np.float64] | None) -> None:
        self.sums, self._alphas = copy.copy(sums), alphas
        self._coefficients: Coefficients | None = None

    def coefficients(self) -> Coefficients:
        if self._coefficients is None:
            if self.sums.n_rows == 0:
                raise ValueError("there is nothing to fit: every row so far has a sample_weight of zero")
            self._coefficients = interruptibly(self._solve, EIGEN_COST * self.sums.basis.n_components**3)
        return self._coefficients

    def _solve(self) -> Coefficients:
        from scipy.linalg import cho_solve

        sums, alphas, width = self.sums, self._alphas, self.sums.basis.n_components
        gram, cross = sums.products[:, :width], sums.products[:, width:]
        # The second term is the rounding of the features themselves, which is all that constant input leaves.
        trace = max(float(np.trace(gram)), 0.0)
        noise = sums.rounding * (trace + 1000 * sums.rounding * sums.weight)
        if alphas is not None and len(alphas) == 1 and alphas[0] > 10 * noise:
            alpha = float(alphas[0])
            penalised = gram.copy()
            penalised.flat[:: width + 1] += alpha
            weights = cho_solve((np.linalg.cholesky(penalised).T, False), cross, check_finite=False)
        else:
            eigenvalues, vectors = np.linalg.eigh(gram)
            first = np.searchsorted(eigenvalues, max(noise, -2 * eigenvalues[0]), side="right")
            eigenvalues, vectors = eigenvalues[first:], vectors[:, first:]
            rotated = vectors.T @ cross
            alphas = (trace or 1.0) * _AUTO_ALPHAS if alphas is None else alphas
            alpha = _best_alpha(alphas, eigenvalues, rotated, sums)
            weights = vectors @ (rotated / (eigenvalues + alpha)[:, None])
        return Coefficients(
            np.ascontiguousarray(weights.T), sums.mean[width:] - sums.mean[:width] @ weights, alpha
        )


def _best_alpha(
    alphas: NDArray[np.float64],
    eigenvalues: NDArray[np.float64],
    rotated: NDArray[np.float64],
    sums: RidgeSums,
) -> float:
    """Minimise generalised cross-validation, RSS / (n − c·df)² (Golub, Heath and Wahba 1979)."""
    alphas = np.sort(alphas)[::-1]  # a tie goes to the smoother fit
    total = sums.target_squares.sum()
    explained = np.square(rotated / np.sqrt(eigenvalues)[:, None]).sum(axis=1)
    shrinkage = alphas[:, None] / (eigenvalues + alphas[:, None])
    # Rounding must not pass for a perfect fit.
    residual = max(total - explained.sum(), 10 * sums.rounding * total) + shrinkage**2 @ explained
    freedom = sums.n_rows - 1 - _FREEDOM_COST * (1 - shrinkage).sum(axis=1)
    scores = np.divide(residual, freedom**2, out=np.full(len(alphas), np.inf), where=freedom >= 1)
    return float(alphas[np.argmin(scores)])
