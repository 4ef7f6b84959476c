"""What the transformer and the learners share: from arguments and data to a basis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from lightkern._arrays import RandomSeed, estimator_input, make_generator, naming_non_finite
from lightkern._checks import check_count_or_auto, check_integer
from lightkern._resources import resolve_threads
from lightkern._warnings import warn
from lightkern.kernels._fourier.bandwidth import resolve_gamma, subsample
from lightkern.kernels._fourier.basis import FourierBasis, check_kernel, draw_basis

_CENTRE_ROWS = 101
_WEIGHTED_ROWS = 4096
_CHUNK_OUTPUTS = 1 << 22
_FEWEST_COMPONENTS = 1024
_SCALE_VALUES, _FEWEST_SCALE_ROWS, _MOST_SCALE_ROWS = 1_000_000, 10, 1000
_DOMINANT_VARIANCE = 50  # times that of all other columns together, which then make 1% of a distance


def resolve_width(n_components: object, n_columns: int, *, per_column: int, most: int) -> int:
    """Return a learner's number of features. Wide input needs more of them."""
    automatic = min(max(per_column * n_columns, _FEWEST_COMPONENTS), most)
    return check_count_or_auto("n_components", n_components) or automatic


@np.errstate(over="ignore", invalid="ignore")
def _typical_variances(x: Any) -> NDArray[np.float64]:
    """Each column's variance in some evenly spaced rows."""
    n_rows = int(np.clip(_SCALE_VALUES // x.shape[1], _FEWEST_SCALE_ROWS, _MOST_SCALE_ROWS))
    rows = x[:: max(1, x.shape[0] // n_rows)].astype(np.float64)
    if not isinstance(rows, np.ndarray):
        return np.asarray(np.ravel(rows.multiply(rows).mean(axis=0)) - np.ravel(rows.mean(axis=0)) ** 2)
    # A few wild values hide no other column from the kernel.
    rows = np.clip(rows, *np.quantile(rows, [0.02, 0.98], axis=0, method="nearest"))
    return np.asarray((rows - rows[0]).var(axis=0))


class FourierEstimator(BaseEstimator):  # type: ignore[misc]
    kernel: str
    gamma: float | str
    nu: float
    feature_map: str
    sampling: str
    random_state: RandomSeed
    n_threads: int | None
    _basis: FourierBasis

    def _fit_basis(
        self,
        x: Any,
        n_components: object,
        weights: NDArray[np.float64] | None = None,
        gamma: float | None = None,
    ) -> None:
        """Fix `gamma_`, unless it is given, and the features. Rows of weight zero take no part."""
        # Two streams, so that the frequencies do not depend on how many rows there are.
        seeds = make_generator(self.random_state).integers(2**63, size=2)
        for_rows, for_frequencies = map(np.random.default_rng, seeds)
        if weights is not None and weights.any() and not weights.all():
            x = x[subsample(np.flatnonzero(weights), for_rows, _WEIGHTED_ROWS).astype(np.intp)]
        gamma = resolve_gamma(gamma or self.gamma, x, check_kernel(self.kernel), for_rows)
        basis = draw_basis(
            x.shape[1],
            check_integer("n_components", n_components),
            gamma=gamma,
            rng=for_frequencies,
            kernel=self.kernel,
            nu=self.nu,
            feature_map=self.feature_map,
            sampling=self.sampling,
        )
        if isinstance(x, np.ndarray):
            # Angles stay small, and so keep their digits, when they are measured from the data's middle.
            sample = np.sort(subsample(x, for_rows, _CENTRE_ROWS), axis=0)
            basis = basis.centred_on(sample[len(sample) // 2].copy())
        self._basis, self.gamma_ = basis, gamma

    def _warn_of_a_dominant_column(self, x: Any) -> None:
        variances = _typical_variances(x)
        largest = int(np.argmax(variances))
        others = np.delete(variances, largest).sum()
        if x.shape[0] >= _FEWEST_SCALE_ROWS and 0 < others < variances[largest] / _DOMINANT_VARIANCE:
            name = getattr(self, "feature_names_in_", range(x.shape[1]))[largest]
            ratio = np.sqrt(variances[largest]) / np.sqrt(others)
            warn(
                f"column {name!r} of X has {ratio:.3g} times the scale of all the others together, so the "
                "kernel sees little else; standardise the columns, as StandardScaler does, or use "
                "FourierRegressor or FourierClassifier, which take any units"
            )

    def _checked_rows(self, X: Any) -> Any:
        """Check new rows against those of `fit`. The feature map itself finds NaN and infinity."""
        check_is_fitted(self)
        return estimator_input(self, X, reset=False, check_finite=False)

    def _project(
        self,
        X: Any,
        weights: NDArray[np.float64],
        intercepts: NDArray[np.float64],
        reduce: Callable[[NDArray[np.float64]], NDArray[np.float64]] = np.asarray,
    ) -> NDArray[np.float64]:
        """Return reduce(φ(X) @ weights.T + intercepts), holding the argument for few rows at a time."""
        x, n_threads = self._checked_rows(X), resolve_threads(self.n_threads)
        step = max(1, _CHUNK_OUTPUTS // len(weights))
        chunks = [x] if x.shape[0] <= step else (x[at : at + step] for at in range(0, x.shape[0], step))
        with naming_non_finite("X", x):
            return np.concatenate(
                [reduce(self._basis.rows(chunk).project(weights, n_threads) + intercepts) for chunk in chunks]
            )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_basis")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
