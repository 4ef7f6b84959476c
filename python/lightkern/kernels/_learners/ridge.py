"""Kernel ridge regression on streamed Fourier features."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from lightkern._arrays import RandomSeed, estimator_input, make_generator, regression_targets, row_weights
from lightkern._checks import check_flag, check_number, is_word
from lightkern._pickling import public
from lightkern._resources import resolve_threads
from lightkern.kernels._fourier.bandwidth import check_gamma, median_gamma
from lightkern.kernels._fourier.basis import check_kernel
from lightkern.kernels._learners.estimator import FourierEstimator, resolve_width
from lightkern.kernels._learners.ridge_solution import Coefficients, RidgeSolution, least_evidence_loss
from lightkern.kernels._learners.ridge_sums import RidgeSums

# gamma="auto" tries these multiples of the median rule's γ, in small fits.
_GAMMA_FACTORS = 4.0 ** np.arange(-2, 5)
_TRIAL_ROWS, _TRIAL_COMPONENTS = 4096, 512


@public
class FourierRidge(MultiOutputMixin, RegressorMixin, FourierEstimator):  # type: ignore[misc]
    """Kernel ridge regression in one pass over the rows and O(n_components²) memory.

    It minimises Σ weightᵢ ‖yᵢ − W φ(xᵢ) − b‖² + alpha ‖W‖², φ being `RandomFourierFeatures`.

    Parameters
    ----------
    n_components : int or "auto"
        The number of features. "auto" is 4 for each input column, from 1,024 to 4,096.
    alpha : float, list of floats or "auto"
        The penalty, one for all targets. "auto" takes the one with most evidence (marginal likelihood)
        from a wide grid, and generalised cross-validation picks from a list. Either costs one fit.
    gamma : float, "median", "scale" or "auto"
        As in `RandomFourierFeatures`. "auto" takes the multiple of the median's γ with most evidence.
    kernel, nu, feature_map, sampling, random_state, n_threads
        As in `RandomFourierFeatures`.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        W and b, without the targets' axis if `y` had none.
    alpha_, gamma_, n_components_ : number
        The values in use.

    Examples
    --------
    >>> import numpy as np, lightkern as lk
    >>> x = np.linspace(-3, 3, 200)[:, None]
    >>> ridge = lk.FourierRidge(128, random_state=0).fit(x, np.sin(x[:, 0]))
    >>> ridge.predict([[np.pi / 2]]).round(2)
    array([1.])
    """

    _auto_is_evidence = False  # in the first pickles, whose alpha="auto" stays cross-validation

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        alpha: float | Sequence[float] | NDArray[Any] | str = "auto",
        kernel: str = "gaussian",
        gamma: float | str = "median",
        nu: float = 1.5,
        feature_map: str = "cos_sin",
        sampling: str = "auto",
        random_state: RandomSeed = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.nu = nu
        self.feature_map = feature_map
        self.sampling = sampling
        self.random_state = random_state
        self.n_threads = n_threads
        self._auto_is_evidence = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> FourierRidge:
        """Fit afresh. `y` has one value for each row, or one column for each target."""
        return fit_from_sums(self, self._first_sums(X, y, sample_weight))

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> FourierRidge:
        """Add rows to those seen so far. The first call fixes γ and the features."""
        alphas = self._alphas()
        if self.__sklearn_is_fitted__():
            sums = copy.copy(self._solution.sums).update(X, y, sample_weight, resolve_threads(self.n_threads))
        else:
            sums = self._first_sums(X, y, sample_weight)
        self._solution: RidgeSolution = RidgeSolution(sums, alphas, self._auto_is_evidence)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return the predictions, shaped like `y`, as float64.

        With `return_std`, also return the standard deviation of a new target about each. It counts the
        noise, taken as the same in every row, and the fit's own error, which grows away from the data.
        """
        weights, intercepts, _ = self._coefficients()
        shape = (-1, *self._solution.sums.target_shape)
        predictions = self._project(X, weights, intercepts).reshape(shape)
        if not check_flag("return_std", return_std):
            return predictions
        root, floor, noise = self._solution.posterior()
        centre = root @ self._solution.sums.mean[: len(root)]
        leverages = self._project(X, root, -centre, lambda rotated: np.square(rotated).sum(axis=1))
        return predictions, np.sqrt(np.outer(floor + leverages, noise)).reshape(shape)

    @property
    def coef_(self) -> NDArray[np.float64]:
        return self._coefficients().weights.reshape(*self._solution.sums.target_shape, -1)

    @property
    def intercept_(self) -> NDArray[np.float64] | float:
        intercepts = self._coefficients().intercepts
        return intercepts if self._solution.sums.target_shape else float(intercepts[0])

    @property
    def alpha_(self) -> float:
        return self._coefficients().alpha

    def __sklearn_is_fitted__(self) -> bool:
        return "_solution" in vars(self)

    def _coefficients(self) -> Coefficients:
        check_is_fitted(self)
        return self._solution.coefficients()

    def _alphas(self) -> NDArray[np.float64] | None:
        if is_word(self.alpha, "auto"):
            return None
        candidates = np.array(self.alpha, object, ndmin=1)
        if candidates.size == 0:
            raise ValueError("alpha is an empty list; give at least one candidate, or 'auto'")
        other_forms = "a list of them, or 'auto'"
        return np.array(
            [check_number("alpha", alpha, at_least=0, or_else=other_forms) for alpha in candidates]
        )

    def _first_sums(self, X: Any, y: Any, sample_weight: Any) -> RidgeSums:
        x, targets = self._first_rows(X, y)
        weights, n_threads = row_weights(sample_weight, len(targets)), resolve_threads(self.n_threads)
        return self._empty_sums(x, targets, weights).add(x, targets, weights, n_threads)

    def _first_rows(self, X: Any, y: Any) -> tuple[Any, NDArray[np.float64]]:
        self._alphas()
        self.__dict__.pop("_solution", None)
        x = estimator_input(self, X, reset=True)
        return x, regression_targets(y, x.shape[0])

    def _empty_sums(
        self, x: Any, targets: NDArray[np.float64], weights: NDArray[np.float64] | None
    ) -> RidgeSums:
        self.n_components_ = resolve_width(self.n_components, x.shape[1], per_column=4, most=4096)
        RidgeSums.require_room(self.n_components_, targets[0].size)
        self._fit_basis(x, self.n_components_, weights, self._searched_gamma(x, targets, weights))
        self._warn_of_a_dominant_column(x)
        columns = FourierRidge()
        columns.__dict__.update({name: value for name, value in vars(self).items() if name.endswith("_in_")})
        return RidgeSums(self._basis, columns, targets.shape[1:])

    def _searched_gamma(
        self, x: Any, targets: NDArray[np.float64], weights: NDArray[np.float64] | None
    ) -> float | None:
        """Return the γ that "auto" stands for; None for any other argument."""
        if not is_word(self.gamma, "auto"):
            if not (is_word(self.gamma, "median") or is_word(self.gamma, "scale")):
                check_gamma(self.gamma, "'median', 'scale' or 'auto'")
            return None
        rng, n_threads = make_generator(self.random_state), resolve_threads(self.n_threads)
        weights = weights if weights is not None and weights.any() else np.ones(len(targets))
        rows = np.sort(rng.permutation(np.flatnonzero(weights))[:_TRIAL_ROWS])
        x, targets, weights = x[rows], targets[rows], weights[rows]
        trial = copy.copy(self).set_params(random_state=int(rng.integers(2**63)))

        def loss(gamma: float) -> float:
            trial._fit_basis(x, min(self.n_components_, _TRIAL_COMPONENTS), gamma=gamma)
            sums = RidgeSums(trial._basis, None, targets.shape[1:]).add(x, targets, weights, n_threads)
            return least_evidence_loss(sums, self._alphas())

        return float(min(median_gamma(x, check_kernel(self.kernel), rng) * _GAMMA_FACTORS, key=loss))


def start_sums(ridge: FourierRidge, X: Any, y: Any) -> RidgeSums:
    """Fix γ and the features from a sample, and return sums of no rows, for workers to fill."""
    return ridge._empty_sums(*ridge._first_rows(X, y), None)


def fit_from_sums(ridge: FourierRidge, sums: RidgeSums) -> FourierRidge:
    """Solve for the coefficients now, so that a failure leaves no half-fitted estimator."""
    solution = RidgeSolution(sums, ridge._alphas(), ridge._auto_is_evidence)
    solution.coefficients()
    ridge._solution = solution
    return ridge
