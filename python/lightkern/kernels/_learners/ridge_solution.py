"""From ridge regression's sums to its coefficients, the choice of alpha, and its error bars."""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lightkern._pickling import part
from lightkern._resources import EIGEN_COST, interruptibly
from lightkern.kernels._learners.ridge_sums import RidgeSums

_AUTO_ALPHAS = np.logspace(-10, 1, 45)  # times the trace of ΦᵀWΦ
_FREEDOM_COST = 1.4  # at 1, cross-validation now and then undersmooths badly
# Away from the rows the fit can reach ±‖W‖. Once ‖W‖² is this many times the targets' variance, each further
# factor of e must be paid for by this much of −2 log evidence.
_TAME_SQUARED_NORM, _COST_OF_WILDNESS = 1000.0, 10.0


@part("ridge coefficients")
class Coefficients(NamedTuple):
    weights: NDArray[np.float64]  # targets × D
    intercepts: NDArray[np.float64]
    alpha: float


class Posterior(NamedTuple):
    """With φ a row's centred features, a new target's variance is noise · (floor + ‖root φ‖²)."""

    root: NDArray[np.float64]
    floor: float
    noise: NDArray[np.float64]  # of each target, in a row of weight 1


@part("ridge solution")
class RidgeSolution:
    """Solves on first use, so a run of `partial_fit` calls pays for one factorisation."""

    _auto_is_evidence = False  # the first pickles chose "auto" by cross-validation
    _posterior: Posterior | None = None

    def __init__(self, sums: RidgeSums, alphas: NDArray[np.float64] | None, auto_is_evidence: bool) -> None:
        self.sums, self._alphas, self._auto_is_evidence = copy.copy(sums), alphas, auto_is_evidence
        self._coefficients: Coefficients | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_posterior"}

    def coefficients(self) -> Coefficients:
        if self._coefficients is None:
            if self.sums.n_rows == 0:
                raise ValueError("there is nothing to fit: every row so far has a sample_weight of zero")
            self._coefficients = interruptibly(self._solve, EIGEN_COST * self.sums.basis.n_components**3)
        return self._coefficients

    def posterior(self) -> Posterior:
        if self._posterior is None:
            alpha, cost = self.coefficients().alpha, EIGEN_COST * self.sums.basis.n_components**3
            self._posterior = interruptibly(lambda: _Spectrum(self.sums).posterior(alpha), cost)
        return self._posterior

    def _solve(self) -> Coefficients:
        from scipy.linalg import cho_solve

        sums, alphas, width = self.sums, self._alphas, self.sums.basis.n_components
        if alphas is not None and len(alphas) == 1 and alphas[0] > 10 * _rounding_of_eigenvalues(sums):
            alpha = float(alphas[0])
            penalised, cross = sums.products[:, :width].copy(), sums.products[:, width:]
            penalised.flat[:: width + 1] += alpha
            weights = cho_solve((np.linalg.cholesky(penalised).T, False), cross, check_finite=False)
        else:
            spectrum = _Spectrum(sums)
            by_evidence = alphas is None and self._auto_is_evidence
            score = spectrum.evidence_loss if by_evidence else spectrum.cross_validation_loss
            alphas = np.sort(_auto_alphas(sums) if alphas is None else alphas)[::-1]
            alpha = float(alphas[np.argmin(score(alphas))])  # a tie goes to the smoother fit
            weights = spectrum.weights(alpha)
        return Coefficients(
            np.ascontiguousarray(weights.T), sums.mean[width:] - sums.mean[:width] @ weights, alpha
        )


def least_evidence_loss(sums: RidgeSums, alphas: NDArray[np.float64] | None) -> float:
    """Score the features of some sums at their best alpha. Scores on the same rows can be compared."""
    candidates = alphas if alphas is not None and alphas.all() else _auto_alphas(sums)
    cost = EIGEN_COST * sums.basis.n_components**3
    return interruptibly(lambda: float(_Spectrum(sums).evidence_loss(candidates).min()), cost)


def _trace(sums: RidgeSums) -> float:
    return max(float(np.trace(sums.products)), 0.0)


def _auto_alphas(sums: RidgeSums) -> NDArray[np.float64]:
    return (_trace(sums) or 1.0) * _AUTO_ALPHAS


def _rounding_of_eigenvalues(sums: RidgeSums) -> float:
    # The second term is the rounding of the features themselves, which is all that constant input leaves.
    return sums.rounding * (_trace(sums) + 1000 * sums.rounding * sums.weight)


class _Spectrum:
    """The problem in the eigenvectors of ΦᵀWΦ, where each further alpha costs O(D)."""

    def __init__(self, sums: RidgeSums) -> None:
        width = sums.basis.n_components
        eigenvalues, self._all_vectors = np.linalg.eigh(sums.products[:, :width])
        self._rounding = max(_rounding_of_eigenvalues(sums), -2 * eigenvalues[0])
        first = np.searchsorted(eigenvalues, self._rounding, side="right")
        self._sums, self._eigenvalues, self._vectors = sums, eigenvalues[first:], self._all_vectors[:, first:]
        self._rotated = self._vectors.T @ sums.products[:, width:]
        # Each target's sum of squares, along each eigenvector and along none.
        self._explained = np.square(self._rotated / np.sqrt(self._eigenvalues)[:, None])
        least = 10 * sums.rounding * sums.target_squares  # rounding must not pass for a perfect fit
        self._unexplained = np.maximum(sums.target_squares - self._explained.sum(axis=0), least)

    def weights(self, alpha: float) -> NDArray[np.float64]:
        return np.asarray(self._vectors @ (self._rotated / (self._eigenvalues + alpha)[:, None]))

    def cross_validation_loss(self, alphas: NDArray[np.float64]) -> NDArray[np.float64]:
        """RSS / (n − c·df)² (Golub, Heath and Wahba 1979)."""
        shrinkage = self._shrinkage(alphas)
        residual = self._unexplained.sum() + shrinkage**2 @ self._explained.sum(axis=1)
        freedom = self._sums.n_rows - 1 - _FREEDOM_COST * (1 - shrinkage).sum(axis=1)
        losses = np.full(len(alphas), np.inf)
        return np.asarray(np.divide(residual, freedom**2, out=losses, where=freedom >= 1))

    def evidence_loss(self, alphas: NDArray[np.float64]) -> NDArray[np.float64]:
        """−2 log marginal likelihood for each target, at the best noise level, and the cost of wildness.

        Cross-validation from sums takes every row's leverage for the mean one. So it cannot see a fit that
        swings wildly to pass through a few outlying rows, while the evidence charges for every swing.
        """
        sums, total = self._sums, self._sums.target_squares.sum()
        if total == 0:
            return np.zeros(len(alphas))
        shrinkage, explained = self._shrinkage(alphas), self._explained.sum(axis=1) / total
        penalised_residual = self._unexplained.sum() / total + shrinkage @ explained
        evidence = (sums.n_rows - 1) * np.log(penalised_residual) - np.log(shrinkage).sum(axis=1)
        squared_norm = (1 - shrinkage) ** 2 @ (explained * (sums.weight / self._eigenvalues))
        return np.asarray(evidence + _COST_OF_WILDNESS * np.log1p(squared_norm / _TAME_SQUARED_NORM))

    def posterior(self, alpha: float) -> Posterior:
        """That of the Gaussian process whose mean the fit is, with the noise that its residuals show."""
        sums, alpha = self._sums, max(alpha, self._rounding)
        shrinkage = self._shrinkage(np.array([alpha]))[0]
        freedom = max(sums.n_rows - 1 - len(shrinkage), 0) + shrinkage.sum()
        noise = (self._unexplained + shrinkage**2 @ self._explained) / (freedom or 1.0)
        eigenvalues = np.r_[np.zeros(len(self._all_vectors) - len(shrinkage)), self._eigenvalues]
        root = np.ascontiguousarray((self._all_vectors / np.sqrt(eigenvalues + alpha)).T)
        # A new row has the mean weight, and the intercept is uncertain too.
        return Posterior(root, (sums.n_rows + 1) / sums.weight, noise)

    def _shrinkage(self, alphas: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(alphas[:, None] / (self._eigenvalues + alphas[:, None]))
